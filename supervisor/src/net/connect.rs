//! Judges a stream connection and chooses its way: straight, through the relay, or to the name server.

use super::relay::Route;
use super::{Held, Network, Peer, listener_at, lock};
use crate::handle::errno;
use crate::sys::Reply;
use crate::witness::call::Call;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use policy::attempt::Operation;
use policy::host::HostName;
use policy::network::NetworkRules;
use socket2::{Domain, SockAddr, Socket, Type};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpStream;

pub const DNS_PORT: u16 = 53;

enum Way {
    OwnListener(SocketAddr),
    Relay(Route),
}

/// Where the kernel would take a connection to this address.
pub fn as_dialled(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        IpAddr::V4(v4) => {
            SocketAddr::new(if v4.is_unspecified() { Ipv4Addr::LOCALHOST } else { v4 }.into(), address.port())
        }
        IpAddr::V6(v6) if v6.is_unspecified() => SocketAddr::new(Ipv6Addr::LOCALHOST.into(), address.port()),
        IpAddr::V6(_) => address,
    }
}

/// An IPv4 address as an IPv6 socket must write it, if `like` is IPv6.
pub fn in_family_of(like: SocketAddr, address: SocketAddr) -> SocketAddr {
    match (like, address.ip()) {
        (SocketAddr::V6(_), IpAddr::V4(v4)) => SocketAddr::new(v4.to_ipv6_mapped().into(), address.port()),
        _ => address,
    }
}

impl Network {
    pub fn connect(self: &Arc<Self>, call: &Call, peer: Peer) -> nix::Result<Reply> {
        let (inode, held) = self.held(call)?;
        let socket = match held {
            Some(Held::Datagram(stand_in)) => return self.connect_datagram(call, inode, &stand_in, peer),
            Some(Held::Real(socket)) => socket,
            None => return Err(Errno::EISCONN),
        };
        if let Some(alias) = lock(&self.sockets).aliases.get_mut(&inode) {
            alias.error.take().or(alias.connecting.then_some(Errno::EALREADY)).map_or(Ok(()), Err)?;
        }
        let local = socket.local_addr().map_err(errno)?;
        match (peer, local.as_socket()) {
            (Peer::Internet(asked), Some(local)) if asked.is_ipv4() == local.is_ipv4() => {
                match self.way_to(call, as_dialled(asked))? {
                    Way::OwnListener(address) => {
                        self.connect_straight(call, inode, socket, in_family_of(local, address).into(), None)
                    }
                    Way::Relay(route) => self.connect_through_gate(call, inode, socket, asked, route),
                }
            }
            (Peer::Unix { dial, shown, pinned }, None) if local.is_unix() => {
                lock(&self.sockets).aliases.entry(inode).or_default().peer = Some(shown);
                self.connect_straight(call, inode, socket, dial, pinned)
            }
            (Peer::Other(raw), None) if !local.is_unix() => {
                socket.connect(&raw).map(|()| Reply::Value(0)).map_err(errno)
            }
            _ => Err(Errno::EAFNOSUPPORT),
        }
    }

    /// For a call that will be refused anyway, but must still count as an attempt.
    pub fn judge_only(&self, call: &Call, address: SocketAddr) -> nix::Result<()> {
        self.way_to(call, as_dialled(address)).map(drop)
    }

    fn way_to(&self, call: &Call, address: SocketAddr) -> nix::Result<Way> {
        let own_listener_at = |address| -> nix::Result<bool> {
            // Asking the kernel is slow, and most steps never listen.
            let listens = !lock(&self.sockets).listeners.is_empty();
            Ok(listens && listener_at(address)?.is_some_and(|inode| lock(&self.sockets).listeners.contains(&inode)))
        };
        let is_loopback = address.ip().is_loopback();
        if is_loopback && own_listener_at(address)? {
            return Ok(Way::OwnListener(address));
        }
        let rules = self.referee.rules();
        let address_is_listed = rules.network.allows_address(address);
        let known = self.names().of(address.ip());
        let names: Vec<HostName> = known
            .iter()
            .filter(|name| name.as_str() != "localhost" && rules.network.allows_host(name, address.port()))
            .cloned()
            .collect();
        if address_is_listed || !names.is_empty() {
            return Ok(Way::Relay(Route::Host { address, names, address_is_listed }));
        }
        if address.port() == DNS_PORT {
            return Ok(Way::Relay(Route::NameServer));
        }
        // Tests poll for a server that is still starting.
        if is_loopback && listener_at(address)?.is_none() {
            self.referee.note(Operation::Connect, &address, "nothing listens there", || call.caller().program);
            return Err(Errno::ECONNREFUSED);
        }
        // The machine's own name often leads to an outer address, where the step's wildcard listener would be.
        let on_loopback = as_dialled(SocketAddr::new(
            if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() },
            address.port(),
        ));
        if !is_loopback && own_listener_at(on_loopback)? && UdpSocket::bind((address.ip(), 0)).is_ok() {
            return Ok(Way::OwnListener(on_loopback));
        }
        let name = self.names().to_blame(address.ip());
        self.referee.breach(call.caller(), NetworkRules::unlisted(Operation::Connect, address, name.as_ref()))?;
        Ok(Way::Relay(Route::Host { address, address_is_listed: name.is_none(), names: name.into_iter().collect() }))
    }

    fn connect_straight(
        self: &Arc<Self>,
        call: &Call,
        inode: u64,
        socket: Arc<Socket>,
        address: SockAddr,
        pinned: Option<crate::handle::Handle>,
    ) -> nix::Result<Reply> {
        let (network, blocking) = (self.clone(), !socket.nonblocking().map_err(errno)?);
        let try_once = move || {
            let _keeps_the_path_valid = &pinned;
            let result = match connect_without_waiting(&socket, &address) {
                // On loopback the handshake is over by now, and asking again says so.
                Err(Errno::EINPROGRESS) if blocking => connect_without_waiting(&socket, &address),
                result => result,
            };
            let mut table = lock(&network.sockets);
            match result {
                Err(Errno::EALREADY | Errno::EAGAIN) if blocking => return None,
                // Our copy would keep the connection open after the step closes it.
                Ok(()) | Err(Errno::EINPROGRESS) => drop(table.held.remove(&inode)),
                Err(_) => drop(table.aliases.get_mut(&inode).map(|alias| alias.peer.take())),
            }
            Some(result.map(|()| Reply::Value(0)))
        };
        try_once().unwrap_or_else(|| {
            self.later(call, async move {
                loop {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    if let Some(reply) = try_once() {
                        return reply;
                    }
                }
            })
        })
    }
}

pub fn connect_without_waiting(socket: &Socket, address: &SockAddr) -> nix::Result<()> {
    let was = OFlag::from_bits_retain(fcntl(socket, FcntlArg::F_GETFL)?);
    let set = |flags| if was.contains(OFlag::O_NONBLOCK) { Ok(0) } else { fcntl(socket, FcntlArg::F_SETFL(flags)) };
    set(was | OFlag::O_NONBLOCK)?;
    let result = socket.connect(address).map_err(errno);
    set(was).and(result)
}

/// Connects a socket of the relay's own. A handshake that is over at once needs no turn of the runtime.
pub async fn establish(socket: Socket, address: SocketAddr) -> io::Result<TcpStream> {
    match socket.connect(&address.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
        _ => {}
    }
    let stream = TcpStream::from_std(socket.into())?;
    if stream.peer_addr().is_err() {
        stream.writable().await?;
        stream.take_error()?.map_or(Ok(()), Err)?;
    }
    Ok(stream)
}

pub fn relay_socket(address: SocketAddr) -> io::Result<Socket> {
    Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)
}
