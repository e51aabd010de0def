//! Socket names and options, where the broker's addresses would show or an option could reroute a connection.

use super::table::{Entries, Held, SocketTable};
use crate::call::Call;
use crate::enforcer::Enforcer;
use crate::reply::{CallResult, Reply, SUCCESS, Safe};
use crate::sys;
use libc::{IPPROTO_IP as IP, IPPROTO_IPV6 as IPV6, IPPROTO_TCP as TCP, SOL_SOCKET};
use nix::errno::Errno;
use nix::unistd::{getegid, geteuid};
use policy::network::traffic;
use std::os::fd::AsFd;
use undo::handle::errno;

/// Source routes send packets through hosts of the caller's choice, and a deferred connect would skip the relay.
const REROUTING: [(i32, i32); 7] = [
    (IP, libc::IP_OPTIONS),
    (IPV6, libc::IPV6_RTHDR),
    (IPV6, libc::IPV6_2292RTHDR),
    (IPV6, libc::IPV6_2292PKTOPTIONS),
    (IPV6, libc::IPV6_ADDRFORM),
    (TCP, libc::TCP_FASTOPEN_CONNECT),
    (TCP, libc::TCP_ULP),
];
/// Integer options that are passed to a datagram socket's real one. The others are accepted and ignored.
const PASSED_ON: [(i32, i32); 5] = [
    (IPV6, libc::IPV6_V6ONLY),
    (IP, libc::IP_TOS),
    (IP, libc::IP_TTL),
    (IPV6, libc::IPV6_TCLASS),
    (IPV6, libc::IPV6_UNICAST_HOPS),
];

/// `None` if the socket's own answer is right.
pub fn name(table: &SocketTable, call: &Call, fd: i32, of_peer: bool) -> nix::Result<Option<Vec<u8>>> {
    let (inode, held) = table.find(call, fd)?;
    let alias = table.lock().aliases.get(&inode).cloned().unwrap_or_default();
    let address = match (if of_peer { alias.peer } else { alias.local }, held) {
        _ if of_peer && (alias.connecting || alias.error.is_some()) => return Err(Errno::ENOTCONN),
        (None, Some(Held::Datagram(_))) if of_peer => return Err(Errno::ENOTCONN),
        (None, Some(held @ Held::Datagram(_))) => Some(held.socket().local_addr().map_err(errno)?),
        (None, None) if !of_peer => table.lock().ends.path_of(inode),
        (address, _) => address,
    };
    Ok(address.map(|address| sys::address_bytes(&address).to_vec()))
}

/// `None` if the socket's own answer is right.
pub fn get(table: &SocketTable, call: &Call, fd: i32, (level, name): (i32, i32)) -> nix::Result<Option<Vec<u8>>> {
    let (inode, held) = table.find(call, fd)?;
    if (level, name) == (SOL_SOCKET, libc::SO_PEERCRED) {
        return Ok(peer_credentials(&mut table.lock(), inode));
    }
    let is_identity = [libc::SO_TYPE, libc::SO_DOMAIN, libc::SO_PROTOCOL].contains(&name);
    let value = match held {
        Some(held @ Held::Datagram(_)) if is_identity || level != SOL_SOCKET => {
            Some(sys::socket_option(held.socket().as_fd(), level, name)?)
        }
        Some(Held::Datagram(_)) if name == libc::SO_REUSEPORT => {
            Some(table.lock().aliases.get(&inode).is_some_and(|alias| alias.reuse_port).into())
        }
        _ if (level, name) == (SOL_SOCKET, libc::SO_ERROR) => {
            table.lock().aliases.get_mut(&inode).and_then(|alias| alias.error.take()).map(|errno| errno as i32)
        }
        _ => None,
    };
    Ok(value.map(|value| value.to_ne_bytes().to_vec()))
}

/// A `struct ucred`. All of a step's processes have planlock's own ids.
fn peer_credentials(table: &mut Entries, inode: u64) -> Option<Vec<u8>> {
    let known = table.aliases.get(&inode).and_then(|alias| alias.peer_pid);
    let pid = known.or_else(|| table.ends.take_client_of(inode))?;
    table.aliases.entry(inode).or_default().peer_pid = Some(pid);
    Some([pid as u32, geteuid().as_raw(), getegid().as_raw()].map(u32::to_ne_bytes).concat())
}

pub fn set(
    table: &SocketTable,
    enforcer: &Enforcer,
    call: &Call,
    fd: i32,
    option: (i32, i32),
    value_at: u64,
) -> CallResult {
    let (level, name) = option;
    enforcer.enforce(call, traffic::set_option(level, name, REROUTING.contains(&option)))?;
    match table.find(call, fd)? {
        (_, Some(held @ Held::Datagram(_))) if PASSED_ON.contains(&option) => {
            sys::set_socket_option(held.socket().as_fd(), level, name, &call.int_at(value_at)?.to_ne_bytes())
                .and(SUCCESS)
        }
        (_, Some(Held::Datagram(_))) if level != SOL_SOCKET => SUCCESS,
        (inode, Some(Held::Datagram(_))) if name == libc::SO_REUSEPORT => {
            let wanted = call.int_at(value_at)? != 0;
            table.lock().aliases.entry(inode).or_default().reuse_port = wanted;
            SUCCESS
        }
        _ => Ok(Reply::Continue(Safe::RequestInRegister)),
    }
}
