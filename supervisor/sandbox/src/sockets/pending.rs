//! Holds a step's connect "in progress" until the real host has answered.
//!
//! The step's socket dials a loopback listener that drops every packet, so it waits as it would for a far host.
//! If the host accepts, the relay dials back from that very address, and TCP's simultaneous open joins the two
//! at once. If the host refuses, the step's connect is ended with the same error.

use super::peer::in_family_of;
use egress::tcp;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use socket2::{Domain, SockAddr, Socket, Type};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, Ordering};
use tokio::net::TcpStream;
use undo::handle::errno;

pub struct DroppingListener {
    _listener: Socket,
    port: u16,
    opened: AtomicU32,
}

impl DroppingListener {
    pub fn new() -> std::io::Result<Self> {
        let listener = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        // IP_MINTTL of 255 drops every packet with a lower TTL, and the default is 64. SO_ATTACH_FILTER would do the
        // same, but newer kernels ask for a capability to put it on a TCP socket.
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
    pub fn hold(&self, socket: &Socket, asked: SocketAddr) -> nix::Result<SocketAddr> {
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

/// Dials the step's socket from the address that it is held at. Returns the relay's end of their connection.
pub async fn join(socket: &Socket, held_at: SocketAddr) -> std::io::Result<TcpStream> {
    let theirs = socket.local_addr()?.as_socket().ok_or(Errno::EAFNOSUPPORT)?;
    let ours = tcp::socket_for(held_at)?;
    ours.set_reuse_port(true)?;
    ours.bind(&held_at.into())?;
    tcp::connect(ours, SocketAddr::new(theirs.ip().to_canonical(), theirs.port())).await
}

pub fn connect_without_waiting(socket: &Socket, address: &SockAddr) -> nix::Result<()> {
    let was = OFlag::from_bits_retain(fcntl(socket, FcntlArg::F_GETFL)?);
    let set = |flags| if was.contains(OFlag::O_NONBLOCK) { Ok(0) } else { fcntl(socket, FcntlArg::F_SETFL(flags)) };
    set(was | OFlag::O_NONBLOCK)?;
    let result = socket.connect(address).map_err(errno);
    set(was).and(result)
}
