//! Holds a step's connect "in progress" until the real host has answered.
//!
//! The step's socket dials a loopback listener that drops every packet, so it waits as it would for a far host.
//! If the host accepts, the relay dials back from that very address, and TCP's simultaneous open joins the two
//! at once. If the host refuses, the step's connect is ended with the same error.

use super::connect::{connect_without_waiting, establish, in_family_of, relay_socket};
use super::relay::Route;
use super::{Network, lock, start};
use crate::handle::errno;
use crate::sys::Reply;
use crate::witness::call::Call;
use nix::errno::Errno;
use socket2::{Domain, Socket, Type};
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use tokio::net::TcpStream;

pub struct Gate {
    _listener: Socket,
    port: u16,
    opened: AtomicU32,
}

impl Gate {
    fn new() -> std::io::Result<Self> {
        let listener = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        // No packet arrives with this much life left. A socket filter would need a capability on newer kernels.
        crate::sys::set_socket_option(listener.as_fd(), libc::IPPROTO_IP, libc::IP_MINTTL, &255i32.to_ne_bytes())?;
        listener.bind_device(Some(b"lo"))?;
        listener.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)).into())?;
        // Set after binding, so that the kernel picks a port that nobody else shares.
        listener.set_reuse_port(true)?;
        listener.listen(1)?;
        let port = listener.local_addr()?.as_socket().map_or(0, |address| address.port());
        Ok(Self { _listener: listener, port, opened: AtomicU32::new(0) })
    }

    /// Each connection gets its own loopback address, so none meets another's TIME_WAIT.
    fn next_address(&self) -> SocketAddr {
        let number = self.opened.fetch_add(1, Ordering::Relaxed) % (1 << 22);
        (Ipv4Addr::from_bits(0x7F80_0000 + number), self.port).into()
    }

    /// Starts the step's socket on its way, and returns the address that it dials.
    fn hold(&self, socket: &Socket, asked: SocketAddr) -> nix::Result<SocketAddr> {
        if asked.is_ipv6() && socket.only_v6().map_err(errno)? {
            socket.set_only_v6(false).map_err(errno)?;
        }
        let address = self.next_address();
        match connect_without_waiting(socket, &in_family_of(asked, address).into()) {
            Err(Errno::EINPROGRESS) => Ok(address),
            other => Err(other.err().unwrap_or(Errno::EISCONN)),
        }
    }
}

async fn release(socket: &Socket, held_at: SocketAddr) -> std::io::Result<TcpStream> {
    let theirs = socket.local_addr()?.as_socket().ok_or(Errno::EAFNOSUPPORT)?;
    let ours = relay_socket(held_at)?;
    ours.set_reuse_port(true)?;
    ours.bind(&held_at.into())?;
    establish(ours, SocketAddr::new(theirs.ip().to_canonical(), theirs.port())).await
}

impl Network {
    pub(super) fn connect_through_gate(
        self: &Arc<Self>,
        call: &Call,
        inode: u64,
        socket: Arc<Socket>,
        asked: SocketAddr,
        route: Route,
    ) -> nix::Result<Reply> {
        let (network, caller) = (self.clone(), self.last_caller.of(call));
        let hold = move |network: &Network, socket: &Socket| {
            network
                .gate
                .get_or_init(|| Gate::new().map_err(errno))
                .as_ref()
                .map_err(|error| *error)?
                .hold(socket, asked)
        };
        let record = move |network: &Network, connecting: bool, error: Option<Errno>| {
            let mut table = lock(&network.sockets);
            let alias = table.aliases.entry(inode).or_default();
            (alias.connecting, alias.error, alias.peer) = (connecting, error, error.is_none().then(|| asked.into()));
            if !connecting && error.is_none() {
                table.held.remove(&inode);
            }
        };

        // A blocking socket is left alone until the host has answered, so a failure leaves it as good as new.
        if !socket.nonblocking().map_err(errno)? {
            let patience = socket.write_timeout().map_err(errno)?.unwrap_or(std::time::Duration::MAX);
            return self.later(call, async move {
                let far = tokio::time::timeout(patience, network.dial(&route))
                    .await
                    .map_err(|_| Errno::ETIMEDOUT)?
                    .map_err(errno)?;
                let near = release(&socket, hold(&network, &socket)?).await.map_err(errno)?;
                record(&network, false, None);
                network.relay(near, far, route, caller);
                Ok(Reply::Value(0))
            });
        }

        let (runtime, held_at) = (self.runtime()?, hold(self, &socket)?);
        record(self, true, None);
        let mut join = Box::pin(async move {
            let joined = async {
                let far = network.dial(&route).await?;
                // The step wakes as soon as the two are joined, and may ask for its peer, send and exit at once.
                record(&network, false, None);
                Ok((far, network.uploads.clone(), release(&socket, held_at).await?))
            };
            match joined.await {
                Ok((far, _upload, near)) => network.relay(near, far, route, caller),
                Err(error) => {
                    let errno = errno(error);
                    network.referee.end_if_starved(errno);
                    record(&network, false, Some(errno));
                    // Ends the attempt and wakes whoever polls the socket.
                    let _ = socket.shutdown(Shutdown::Both);
                }
            }
        });
        if start(&runtime, join.as_mut()).is_pending() {
            runtime.spawn(self.guarded(join));
        }
        Err(Errno::EINPROGRESS)
    }
}
