//! Where a connection or a datagram is going.

use socket2::SockAddr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use undo::handle::Handle;

/// A destination whose Unix path, if it has one, is judged and pinned.
#[expect(clippy::large_enum_variant, reason = "one to a call or a socket, never many")]
pub enum Peer {
    Internet(SocketAddr),
    /// The broker dials the pin, and `getpeername` shows what the step wrote.
    Unix {
        dial: SockAddr,
        shown: SockAddr,
        pinned: Option<Handle>,
        /// The inode of the socket there, if it is the step's own.
        own: Option<u64>,
    },
    Other(SockAddr),
}

/// Where the kernel would take a connection to this address.
pub fn as_dialled(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip if ip.is_unspecified() => SocketAddr::new(loopback_like(ip), address.port()),
        IpAddr::V4(v4) => SocketAddr::new(v4.into(), address.port()),
        IpAddr::V6(_) => address,
    }
}

pub fn loopback_like(ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() }
}

/// An IPv4 address as an IPv6 socket must write it, if `like` is IPv6.
pub fn in_family_of(like: SocketAddr, address: SocketAddr) -> SocketAddr {
    match (like, address.ip()) {
        (SocketAddr::V6(_), IpAddr::V4(v4)) => SocketAddr::new(v4.to_ipv6_mapped().into(), address.port()),
        _ => address,
    }
}
