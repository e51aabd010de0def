//! Where a step's datagrams go, and which may come back.

use super::connect::{DNS_PORT, as_dialled, in_family_of};
use super::message::{Incoming, MAX_DATAGRAM};
use super::stand_in::StandIn;
use super::{Held, Network, Peer, lock};
use crate::handle::errno;
use crate::sys::{self, Reply};
use crate::witness::call::Call;
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, SockaddrStorage, recv, recvfrom};
use policy::attempt::{Caller, Operation};
use policy::host::Destination;
use policy::network::NetworkRules;
use socket2::{SockAddr, Socket};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering;

const QUIC_PORT: u16 = 443;

impl Network {
    pub(super) fn stand_in(self: &Arc<Self>, real: Socket, nonblocking: bool) -> nix::Result<Arc<StandIn>> {
        let runtime = self.runtime()?;
        let _inside = runtime.enter();
        let stand_in = Arc::new(StandIn::new(real, nonblocking)?);
        runtime.spawn(self.guarded(self.clone().pump(stand_in.clone())));
        Ok(stand_in)
    }

    async fn pump(self: Arc<Self>, stand_in: Arc<StandIn>) {
        let mut step_may_write = true;
        loop {
            tokio::select! {
                Ok(mut ready) = stand_in.far.readable(), if step_may_write => {
                    // A socket that was shut down stays readable for ever.
                    step_may_write = !ready.ready().is_read_closed();
                    ready.clear_ready();
                    self.send_written(&stand_in);
                }
                Ok(mut ready) = stand_in.real.readable() => {
                    ready.clear_ready();
                    self.take_arrivals(&stand_in);
                }
                () = stand_in.closed.notified() => return self.send_written(&stand_in),
            }
        }
    }

    /// Sends what the step wrote without naming a destination.
    fn send_written(self: &Arc<Self>, stand_in: &Arc<StandIn>) {
        let connected = lock(&stand_in.connected);
        while let Ok(queued @ 1..) = sys::queued_bytes(stand_in.far.as_fd()) {
            let mut payload = vec![0; queued.min(MAX_DATAGRAM)];
            let Ok(length) = recv(stand_in.far.as_raw_fd(), &mut payload, MsgFlags::MSG_DONTWAIT) else { return };
            if let Some((peer, caller)) = &*connected {
                let _ = self.send_datagram(stand_in, peer, &payload[..length], &|| caller.clone());
            }
        }
    }

    fn take_arrivals(&self, stand_in: &StandIn) {
        let mut payload = vec![0; MAX_DATAGRAM];
        while let Ok((length, source)) = recvfrom::<SockaddrStorage>(stand_in.real.as_raw_fd(), &mut payload) {
            let internet = source.and_then(|from| {
                from.as_sockaddr_in()
                    .map(|v4| SocketAddr::from(*v4))
                    .or_else(|| from.as_sockaddr_in6().map(|v6| SocketAddr::from(*v6)))
            });
            match internet {
                Some(from) if self.referee.rules().network.allows_address(from) => {
                    self.reached_by_datagram(as_dialled(from)).received.fetch_add(length as u64, Ordering::Relaxed);
                    stand_in.deliver(&payload[..length], &from.into());
                }
                Some(from) if from.ip().to_canonical().is_loopback() => {
                    stand_in.deliver(&payload[..length], &from.into())
                }
                Some(_) => {}
                None => drop(SockAddr::unix("").map(|unnamed| stand_in.deliver(&payload[..length], &unnamed))),
            }
        }
    }

    pub(super) fn drain_datagrams(self: &Arc<Self>) {
        self.stand_ins().iter().for_each(|(_, stand_in)| self.send_written(stand_in));
    }

    fn stand_ins(&self) -> Vec<(u64, Arc<StandIn>)> {
        let table = lock(&self.sockets);
        table
            .held
            .iter()
            .filter_map(
                |(inode, held)| {
                    if let Held::Datagram(stand_in) = held { Some((*inode, stand_in.clone())) } else { None }
                },
            )
            .collect()
    }

    /// Sends nothing, so it is not judged: resolvers connect only to learn their source address.
    pub(super) fn connect_datagram(
        self: &Arc<Self>,
        call: &Call,
        inode: u64,
        stand_in: &Arc<StandIn>,
        peer: Peer,
    ) -> nix::Result<Reply> {
        self.send_written(stand_in);
        let real = stand_in.real.get_ref();
        let shown = match &peer {
            Peer::Internet(address) => match real.connect(&(*address).into()) {
                // The supervisor answers for a name server even if no route leads there.
                Err(error) if address.port() != DNS_PORT => return Err(errno(error)),
                _ => Some((*address).into()),
            },
            Peer::Unix { shown, .. } => Some(shown.clone()),
            Peer::Other(raw) if i32::from(raw.family()) == libc::AF_UNSPEC => {
                real.connect(raw).map(|()| None).map_err(errno)?
            }
            Peer::Other(_) => return Err(Errno::EAFNOSUPPORT),
        };
        *lock(&stand_in.connected) = shown.is_some().then(|| (peer, call.caller()));
        lock(&self.sockets).aliases.entry(inode).or_default().peer = shown;
        Ok(Reply::Value(0))
    }

    pub fn send_datagram(
        self: &Arc<Self>,
        from: &Arc<StandIn>,
        to: &Peer,
        payload: &[u8],
        caller: &dyn Fn() -> Caller,
    ) -> nix::Result<()> {
        let asked = match to {
            Peer::Internet(asked) => *asked,
            Peer::Unix { dial, pinned, .. } => return self.send_unix(from, dial, pinned.as_ref(), payload),
            Peer::Other(_) => return Err(Errno::EAFNOSUPPORT),
        };
        let (address, local) = (as_dialled(asked), from.bound()?);
        let own = address
            .ip()
            .is_loopback()
            .then(|| self.stand_ins().into_iter().find(|(_, other)| other.accepts(address)))
            .flatten();
        if let Some((_, to)) = own {
            let loopback = if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
            let source = SocketAddr::new(
                Some(local.ip().to_canonical()).filter(|ip| !ip.is_unspecified()).unwrap_or(loopback),
                local.port(),
            );
            to.deliver(payload, &in_family_of(to.bound()?, source).into());
            return Ok(());
        }
        let rules = self.referee.rules();
        if !rules.network.allows_address(address) {
            if address.port() == DNS_PORT {
                let (caller, network, from) = (caller(), self.clone(), from.clone());
                let (query, answer) = self.judge_query(payload, &caller)?;
                self.runtime()?.spawn(self.guarded(async move {
                    from.deliver(&network.answer_query(query, answer, &caller).await, &asked.into())
                }));
                return Ok(());
            }
            if address.port() == QUIC_PORT
                && self.names().of(address.ip()).iter().any(|name| rules.network.allows_host(name, QUIC_PORT))
            {
                self.referee.note(
                    Operation::Send,
                    &address,
                    "QUIC to an approved host; clients fall back to TCP",
                    || caller().program,
                );
                return Err(Errno::ECONNREFUSED);
            }
            self.referee.breach(
                caller(),
                NetworkRules::unlisted(Operation::Send, address, self.names().to_blame(address.ip()).as_ref()),
            )?;
        }
        from.real.get_ref().send_to(payload, &in_family_of(local, address).into()).map_err(errno)?;
        self.reached_by_datagram(address).sent.fetch_add(payload.len() as u64, Ordering::Relaxed);
        Ok(())
    }

    fn reached_by_datagram(&self, address: SocketAddr) -> Arc<super::Traffic> {
        self.reached(address.to_string(), &[Destination::address(address)])
    }

    fn send_unix(
        &self,
        from: &Arc<StandIn>,
        dial: &SockAddr,
        pinned: Option<&crate::handle::Handle>,
        payload: &[u8],
    ) -> nix::Result<()> {
        let by_file = pinned.and_then(|file| lock(&self.sockets).files.get(&file.identity()).map(|(inode, _)| *inode));
        let owner = by_file.or_else(|| self.abstract_owner(dial.as_abstract_namespace()?));
        let stand_ins = self.stand_ins();
        let Some((_, to)) = stand_ins.iter().find(|(inode, _)| Some(*inode) == owner) else {
            return from.real.get_ref().send_to(payload, dial).map(drop).map_err(errno);
        };
        let sender = stand_ins.iter().find(|(_, other)| Arc::ptr_eq(other, from));
        let source = sender.and_then(|(inode, _)| lock(&self.sockets).aliases.get(inode)?.local.clone());
        to.deliver(payload, &source.map_or_else(|| from.real.get_ref().local_addr().map_err(errno), Ok)?);
        Ok(())
    }

    /// Only a stand-in needs help, to say where a datagram came from.
    pub fn receive(&self, call: &Call, name: &str) -> nix::Result<Reply> {
        let Some(Held::Datagram(stand_in)) = self.held(call)?.1 else { return Ok(Reply::Continue) };
        let incoming = Incoming::read(call, name)?;
        if incoming.flags & libc::MSG_ERRQUEUE != 0 {
            return Err(Errno::EAGAIN);
        }
        let waits = incoming.flags & libc::MSG_DONTWAIT == 0 && !stand_in.near.nonblocking().map_err(errno)?;
        match stand_in.take(call, &incoming) {
            Err(Errno::EAGAIN) if waits => {}
            result => return result,
        }
        let (waiting, patience) =
            (call.clone(), stand_in.near.read_timeout().map_err(errno)?.unwrap_or(std::time::Duration::MAX));
        let next = async move {
            loop {
                let arrived = stand_in.arrived.notified();
                match stand_in.take(&waiting, &incoming) {
                    Err(Errno::EAGAIN) => arrived.await,
                    result => return result,
                }
            }
        };
        self.later(call, async move { tokio::time::timeout(patience, next).await.unwrap_or(Err(Errno::EAGAIN)) })
    }
}
