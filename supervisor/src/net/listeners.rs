//! Asks the kernel which socket would accept a connection to a local address.

use crate::handle::errno;
use nix::errno::Errno;
use socket2::{Domain, Socket, Type};
use std::io::Read;
use std::net::{IpAddr, SocketAddr};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const LOOPBACK_INTERFACE: u32 = 1;
/// A netlink header, then `inet_diag_msg` up to its inode.
const INODE_OFFSET: usize = 16 + 68;

/// The inode of the TCP listener at `address`, if there is one.
pub fn listener_at(address: SocketAddr) -> nix::Result<Option<u64>> {
    let mut ip = [0; 16];
    let family = match address.ip().to_canonical() {
        IpAddr::V4(v4) => (ip[..4].copy_from_slice(&v4.octets()), libc::AF_INET).1,
        IpAddr::V6(v6) => (ip.copy_from_slice(&v6.octets()), libc::AF_INET6).1,
    };
    let header: [&[u8]; 4] = [
        &72u32.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
    ];
    let query: [&[u8]; 2] = [&[family as u8, libc::IPPROTO_TCP as u8, 0, 0], &[0xFF; 4]];
    // With no remote address, the look-up that an arriving packet would get finds the listener.
    let socket_id: [&[u8]; 6] =
        [&address.port().to_be_bytes(), &[0; 2], &ip, &[0; 16], &LOOPBACK_INTERFACE.to_ne_bytes(), &[0xFF; 8]];

    let mut kernel = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, Some(libc::NETLINK_SOCK_DIAG.into()))
        .map_err(errno)?;
    kernel.send(&[header.concat(), query.concat(), socket_id.concat()].concat()).map_err(errno)?;
    let mut reply = [0; 512];
    let length = kernel.read(&mut reply).map_err(errno)?;
    let word = |at: usize| {
        reply[..length]
            .get(at..)
            .and_then(|rest| rest.first_chunk())
            .map(|bytes| u32::from_ne_bytes(*bytes))
            .ok_or(Errno::EPROTO)
    };
    match word(4)? as u16 {
        SOCK_DIAG_BY_FAMILY => word(INODE_OFFSET).map(|inode| Some(inode.into())),
        _ if word(16)? as i32 == -libc::ENOENT => Ok(None),
        _ => Err(Errno::EPROTO),
    }
}
