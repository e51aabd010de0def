//! Asks the kernel, over `NETLINK_SOCK_DIAG`, which socket would accept a connection to a local address.

use netlink_packet_core::{NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use nix::errno::Errno;
use socket2::{Domain, Socket, Type};
use std::io::Read;
use std::net::SocketAddr;
use undo::handle::errno;

const LOOPBACK_IFINDEX: u32 = 1;
const INET_DIAG_NOCOOKIE: [u8; 8] = [0xFF; 8];

/// The inode of the TCP listener at `address`, if there is one.
pub fn listener_at(address: SocketAddr) -> nix::Result<Option<u64>> {
    let ip = address.ip().to_canonical();
    let (family, any) = if ip.is_ipv4() { (AF_INET, SocketId::new_v4()) } else { (AF_INET6, SocketId::new_v6()) };
    // With no remote address and no NLM_F_DUMP, the look-up that an arriving packet would get finds the listener.
    let socket_id = SocketId {
        source_address: ip,
        source_port: address.port(),
        interface_id: LOOPBACK_IFINDEX,
        cookie: INET_DIAG_NOCOOKIE,
        ..any
    };
    let (extensions, states) = (ExtensionFlags::empty(), StateFlags::all());
    let query =
        SockDiagMessage::InetRequest(InetRequest { family, protocol: IPPROTO_TCP, extensions, states, socket_id });
    let mut request = NetlinkMessage::new(NetlinkHeader::default(), query.into());
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = [0; 1024];
    request.serialize(&mut bytes[..request.buffer_len()]);

    let protocol = Some(libc::NETLINK_SOCK_DIAG.into());
    let mut kernel = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, protocol).map_err(errno)?;
    kernel.send(&bytes[..request.buffer_len()]).map_err(errno)?;
    let length = kernel.read(&mut bytes).map_err(errno)?;
    match NetlinkMessage::deserialize(&bytes[..length]).map_err(|_| Errno::EPROTO)?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) => Ok(Some(found.header.inode.into())),
        NetlinkPayload::Error(error) if error.raw_code() == -libc::ENOENT => Ok(None),
        _ => Err(Errno::EPROTO),
    }
}
