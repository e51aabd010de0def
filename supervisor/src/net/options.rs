//! Socket names and options, where the broker's socket would give the game away or an option could reroute it.

use super::{Held, Network, lock};
use crate::handle::errno;
use crate::sys::{self, Reply};
use crate::witness::call::Call;
use libc::{IPPROTO_IP as IP, IPPROTO_IPV6 as IPV6, IPPROTO_TCP as TCP, SOL_SOCKET};
use nix::errno::Errno;
use policy::attempt::Operation;
use std::os::fd::AsFd;

/// Source routes send packets through hosts of the caller's choice, and deferred connects skip the gate.
const REROUTING: [(i32, i32); 7] = [
    (IP, libc::IP_OPTIONS),
    (IPV6, libc::IPV6_RTHDR),
    (IPV6, libc::IPV6_2292RTHDR),
    (IPV6, libc::IPV6_2292PKTOPTIONS),
    (IPV6, libc::IPV6_ADDRFORM),
    (TCP, libc::TCP_FASTOPEN_CONNECT),
    (TCP, libc::TCP_ULP),
];
/// Integer options that a datagram stand-in passes to its real socket. It accepts and ignores the others.
const PASSED_ON: [(i32, i32); 5] = [
    (IPV6, libc::IPV6_V6ONLY),
    (IP, libc::IP_TOS),
    (IP, libc::IP_TTL),
    (IPV6, libc::IPV6_TCLASS),
    (IPV6, libc::IPV6_UNICAST_HOPS),
];

impl Network {
    pub fn name_of(&self, call: &Call, peer: bool) -> nix::Result<Reply> {
        let (inode, held) = self.held(call)?;
        let alias = lock(&self.sockets).aliases.get(&inode).cloned().unwrap_or_default();
        let address = match (if peer { alias.peer } else { alias.local }, held) {
            _ if peer && (alias.connecting || alias.error.is_some()) => return Err(Errno::ENOTCONN),
            (Some(address), _) => address,
            (None, Some(Held::Datagram(_))) if peer => return Err(Errno::ENOTCONN),
            (None, Some(held @ Held::Datagram(_))) => held.socket().local_addr().map_err(errno)?,
            (None, _) => return Ok(Reply::Continue),
        };
        call.write_sized(call.arg(1), call.arg(2), sys::address_bytes(&address)).map(|()| Reply::Value(0))
    }

    pub fn get_option(&self, call: &Call) -> nix::Result<Reply> {
        let (inode, held) = self.held(call)?;
        let (level, name) = (call.int(1), call.int(2));
        let identity = level == SOL_SOCKET && [libc::SO_TYPE, libc::SO_DOMAIN, libc::SO_PROTOCOL].contains(&name);
        let value = match held {
            Some(held @ Held::Datagram(_)) if identity || level != SOL_SOCKET => {
                sys::socket_option(held.socket().as_fd(), level, name)?
            }
            Some(Held::Datagram(_)) if name == libc::SO_REUSEPORT => {
                lock(&self.sockets).aliases.get(&inode).is_some_and(|alias| alias.reuse_port).into()
            }
            _ if (level, name) != (SOL_SOCKET, libc::SO_ERROR) => return Ok(Reply::Continue),
            _ => match lock(&self.sockets).aliases.get_mut(&inode).and_then(|alias| alias.error.take()) {
                Some(error) => error as i32,
                None => return Ok(Reply::Continue),
            },
        };
        call.write_sized(call.arg(3), call.arg(4), &value.to_ne_bytes()).map(|()| Reply::Value(0))
    }

    pub fn set_option(&self, call: &Call) -> nix::Result<Reply> {
        let option = (call.int(1), call.int(2));
        if REROUTING.contains(&option) {
            let target = format!("socket option {} at level {}", option.1, option.0);
            self.referee.note(Operation::Socket, &target, "could reroute a connection", || call.caller().program);
            return Err(Errno::ENOPROTOOPT);
        }
        let (inode, held) = self.held(call)?;
        match held {
            Some(held @ Held::Datagram(_)) if PASSED_ON.contains(&option) => sys::set_socket_option(
                held.socket().as_fd(),
                option.0,
                option.1,
                &call.int_at(call.arg(3))?.to_ne_bytes(),
            )
            .map(|()| Reply::Value(0)),
            Some(Held::Datagram(_)) if option.0 != SOL_SOCKET => Ok(Reply::Value(0)),
            Some(Held::Datagram(_)) if option.1 == libc::SO_REUSEPORT => {
                let wanted = call.int_at(call.arg(3))? != 0;
                lock(&self.sockets).aliases.entry(inode).or_default().reuse_port = wanted;
                Ok(Reply::Value(0))
            }
            // The level and the name sit in registers.
            _ => Ok(Reply::Continue),
        }
    }
}
