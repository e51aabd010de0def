//! Asks the kernel, over `NETLINK_SOCK_DIAG`, about sockets that the broker holds no copy of.

use netlink_packet_core::{NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_packet_sock_diag::unix::{ShowFlags, UnixRequest, UnixResponse};
use netlink_packet_sock_diag::{SockDiagMessage, unix};
use nix::errno::Errno;
use socket2::{Domain, Socket, Type};
use std::io::Read;
use std::net::SocketAddr;
use undo::handle::errno;

const LOOPBACK_IFINDEX: u32 = 1;
const NO_COOKIE: [u8; 8] = [0xFF; 8];

/// The inode of the TCP listener that would accept a connection to `address`, if there is one.
pub fn listener_at(address: SocketAddr) -> nix::Result<Option<u64>> {
    let ip = address.ip().to_canonical();
    let (family, any) = if ip.is_ipv4() { (AF_INET, SocketId::new_v4()) } else { (AF_INET6, SocketId::new_v6()) };
    // With no remote address and no NLM_F_DUMP, the look-up that an arriving packet would get finds the listener.
    let socket_id = SocketId {
        source_address: ip,
        source_port: address.port(),
        interface_id: LOOPBACK_IFINDEX,
        cookie: NO_COOKIE,
        ..any
    };
    let (extensions, states) = (ExtensionFlags::empty(), StateFlags::all());
    match ask(SockDiagMessage::InetRequest(InetRequest {
        family,
        protocol: IPPROTO_TCP,
        extensions,
        states,
        socket_id,
    }))? {
        Some(SockDiagMessage::InetResponse(found)) => Ok(Some(found.header.inode.into())),
        Some(_) => Err(Errno::EPROTO),
        None => Ok(None),
    }
}

/// `None` if no open Unix socket has this inode, or the kernel was built without `CONFIG_UNIX_DIAG`.
pub fn unix_socket(inode: u64) -> Option<Box<UnixResponse>> {
    let (state_flags, show_flags) = (unix::StateFlags::all(), ShowFlags::NAME | ShowFlags::VFS | ShowFlags::PEER);
    let request = UnixRequest { state_flags, inode: inode.try_into().ok()?, show_flags, cookie: NO_COOKIE };
    match ask(SockDiagMessage::UnixRequest(request)).ok()?? {
        SockDiagMessage::UnixResponse(found) => Some(found),
        _ => None,
    }
}

fn ask(query: SockDiagMessage) -> nix::Result<Option<SockDiagMessage>> {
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
        NetlinkPayload::InnerMessage(found) => Ok(Some(found)),
        NetlinkPayload::Error(error) if error.raw_code() == -libc::ENOENT => Ok(None),
        _ => Err(Errno::EPROTO),
    }
}
