//! Judges a stream connection and makes it: directly, or through the relay.

use super::blocking::later;
use super::diagnostics::listener_at;
use super::peer::{Peer, as_dialled, in_family_of, loopback_like};
use super::pending::{DroppingListener, connect_without_waiting, join};
use super::table::SocketTable;
use crate::call::Call;
use crate::enforcer::Enforcer;
use crate::process::{self, Identity};
use crate::reply::{CallResult, SUCCESS};
use egress::Egress;
use nix::errno::Errno;
use policy::attempt::Caller;
use policy::network::Route;
use policy::network::traffic::{self, Connection, Listener};
use socket2::{SockAddr, Socket};
use std::net::{Shutdown, SocketAddr, UdpSocket};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use undo::handle::{Handle, errno};

pub struct Streams {
    enforcer: Arc<Enforcer>,
    table: Arc<SocketTable>,
    egress: Egress,
    dropping: LazyLock<nix::Result<DroppingListener>>,
}

/// A step's socket on its way to the relay.
struct Relayed {
    inode: u64,
    socket: Arc<Socket>,
    asked: SocketAddr,
    /// Absent for the name server.
    route: Option<Route>,
    /// Read now, since the relay may have to name a caller that has gone.
    caller: Caller,
}

impl Streams {
    pub fn new(enforcer: Arc<Enforcer>, table: Arc<SocketTable>, egress: Egress) -> Self {
        Self { enforcer, table, egress, dropping: LazyLock::new(|| DroppingListener::new().map_err(errno)) }
    }

    pub fn connect(self: &Arc<Self>, call: &Call, inode: u64, socket: Arc<Socket>, peer: Peer) -> CallResult {
        if let Some(alias) = self.table.lock().aliases.get_mut(&inode) {
            alias.error.take().or(alias.connecting.then_some(Errno::EALREADY)).map_or(Ok(()), Err)?;
        }
        let local = socket.local_addr().map_err(errno)?;
        match (peer, local.as_socket()) {
            (Peer::Internet(asked), Some(local)) if asked.is_ipv4() == local.is_ipv4() => {
                let route = match self.judge(call, asked)? {
                    Connection::OwnListener(address) => {
                        return self.connect_directly(
                            call,
                            inode,
                            socket,
                            in_family_of(local, address).into(),
                            None,
                            None,
                        );
                    }
                    Connection::NameServer => None,
                    Connection::Relayed(route) => Some(route),
                };
                let relayed = Relayed { inode, socket, asked, route, caller: call.caller() };
                match relayed.socket.nonblocking().map_err(errno)? {
                    true => self.clone().relay_nonblocking(relayed),
                    false => later(&self.enforcer, &self.egress.tasks, call, self.clone().relay_blocking(relayed)),
                }
            }
            (Peer::Unix { dial, shown, pinned, own }, None) if local.is_unix() => {
                self.table.lock().aliases.entry(inode).or_default().peer = Some(shown);
                self.connect_directly(call, inode, socket, dial, pinned, own)
            }
            (Peer::Other(raw), None) if !local.is_unix() => socket.connect(&raw).map_err(errno).and(SUCCESS),
            _ => Err(Errno::EAFNOSUPPORT),
        }
    }

    pub fn judge(&self, call: &Call, asked: SocketAddr) -> nix::Result<Connection> {
        let (address, rules) = (as_dialled(asked), self.enforcer.rules());
        let (remote, is_loopback) =
            (self.egress.resolver.remote(address, || call.caller().command_line), address.ip().is_loopback());
        let is_own = is_loopback && self.step_listens_at(address)?;
        let verdict = traffic::connect(&rules.network, &remote, is_own, || self.listener_for(address))?;
        self.enforcer.enforce_or(call, verdict, Connection::Relayed(remote.granted_route()))
    }

    fn step_listens_at(&self, address: SocketAddr) -> nix::Result<bool> {
        let listens = !self.table.lock().listeners.is_empty();
        Ok(listens && listener_at(address)?.is_some_and(|inode| self.table.lock().listeners.contains(&inode)))
    }

    fn listener_for(&self, address: SocketAddr) -> nix::Result<Listener> {
        if address.ip().is_loopback() {
            return Ok(listener_at(address)?.map_or(Listener::Nobody, |_| Listener::Other));
        }
        // The machine's own name often leads to an outer address, where the step's wildcard listener would be.
        let on_loopback = SocketAddr::new(loopback_like(address.ip()), address.port());
        let is_own = self.step_listens_at(on_loopback)? && UdpSocket::bind((address.ip(), 0)).is_ok();
        Ok(if is_own { Listener::Step(on_loopback) } else { Listener::Other })
    }

    fn connect_directly(
        &self,
        call: &Call,
        inode: u64,
        socket: Arc<Socket>,
        to: SockAddr,
        pinned: Option<Handle>,
        own_server: Option<u64>,
    ) -> CallResult {
        let ends = own_server.map(|server| process::status(call.thread()).map(|it| (it.tgid, server))).transpose()?;
        let (table, blocking) = (self.table.clone(), !socket.nonblocking().map_err(errno)?);
        let try_once = move || {
            let _keeps_the_path_valid = &pinned;
            let result = match connect_without_waiting(&socket, &to) {
                // On loopback the handshake is over by now, and asking again says so.
                Err(Errno::EINPROGRESS) if blocking => connect_without_waiting(&socket, &to),
                result => result,
            };
            let mut table = table.lock();
            if let (Ok(()), Some((pid, server))) = (result, ends) {
                table.aliases.entry(inode).or_default().peer_pid = table.ends.connected(inode, pid, server);
            }
            match result {
                Err(Errno::EALREADY | Errno::EAGAIN) if blocking => return None,
                // Our copy would keep the connection open after the step closes it.
                Ok(()) | Err(Errno::EINPROGRESS) => drop(table.held.remove(&inode)),
                Err(_) => drop(table.aliases.get_mut(&inode).map(|alias| alias.peer.take())),
            }
            Some(result.and(SUCCESS))
        };
        try_once().unwrap_or_else(|| {
            later(&self.enforcer, &self.egress.tasks, call, async move {
                loop {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    if let Some(reply) = try_once() {
                        return reply;
                    }
                }
            })
        })
    }

    /// The socket is left alone until the host has answered, so a failure leaves it as good as new.
    async fn relay_blocking(self: Arc<Self>, relayed: Relayed) -> CallResult {
        let (relay, tasks) = (self.egress.relay.clone(), &self.egress.tasks);
        let patience = relayed.socket.write_timeout().map_err(errno)?.unwrap_or(Duration::MAX);
        let dialled = tokio::time::timeout(patience, relay.dial(relayed.route.clone(), &relayed.caller)).await;
        let (upstream, upload) = (dialled.map_err(|_| Errno::ETIMEDOUT)?.map_err(errno)?, relay.upload());
        let near = join(&relayed.socket, self.hold(&relayed)?).await.map_err(errno)?;
        self.record(&relayed, Ok(()));
        let carry = async move { relay.carry(near, upstream, relayed.caller, upload).await };
        tasks.spawn(&tokio::runtime::Handle::current(), carry);
        SUCCESS
    }

    fn relay_nonblocking(self: Arc<Self>, relayed: Relayed) -> CallResult {
        let (tasks, relay) = (self.egress.tasks.clone(), self.egress.relay.clone());
        let (runtime, held_at) = (tasks.runtime().map_err(errno)?, self.hold(&relayed)?);
        self.record(&relayed, Err(Errno::EINPROGRESS));
        tasks.spawn(&runtime, async move {
            let joined = async {
                let upstream = relay.dial(relayed.route.clone(), &relayed.caller).await?;
                // The step wakes as soon as the two are joined, and may ask for its peer, send and exit at once.
                self.record(&relayed, Ok(()));
                Ok((upstream, relay.upload(), join(&relayed.socket, held_at).await?))
            };
            match joined.await.map_err(errno) {
                Ok((upstream, upload, near)) => {
                    // Our copy would keep the connection open after the step closes it.
                    drop(relayed.socket);
                    relay.carry(near, upstream, relayed.caller, upload).await;
                }
                Err(errno) => {
                    self.enforcer.end_if_exhausted(errno);
                    self.record(&relayed, Err(errno));
                    // Ends the attempt and wakes whoever polls the socket.
                    let _ = relayed.socket.shutdown(Shutdown::Both);
                }
            }
        });
        Err(Errno::EINPROGRESS)
    }

    fn hold(&self, relayed: &Relayed) -> nix::Result<SocketAddr> {
        self.dropping.as_ref().map_err(|errno| *errno)?.hold(&relayed.socket, relayed.asked)
    }

    /// Sets what `getpeername`, `SO_ERROR` and another `connect` will say.
    fn record(&self, relayed: &Relayed, state: nix::Result<()>) {
        let (mut table, connecting) = (self.table.lock(), state == Err(Errno::EINPROGRESS));
        let (alias, error) = (table.aliases.entry(relayed.inode).or_default(), state.err().filter(|_| !connecting));
        (alias.connecting, alias.error, alias.peer) =
            (connecting, error, error.is_none().then(|| relayed.asked.into()));
        if state.is_ok() {
            table.held.remove(&relayed.inode);
        }
    }
}
