//! Socket calls: copies their arguments once, resolves Unix paths, and hands them to the network broker.

use super::call::Call;
use super::entries::{DONE, pin};
use super::resolve::Named;
use super::{Outcome, Witness};
use crate::handle::{errno, pinned_path};
use crate::net::{Address, Held, Peer, message};
use crate::sys::Reply;
use nix::errno::Errno;
use policy::attempt::Operation;
use policy::files::ProbeKind;
use socket2::SockAddr;
use std::path::{Path, PathBuf};

impl Witness {
    pub(super) fn socket_call(&mut self, call: &Call, name: &str) -> Option<Outcome> {
        let network = &self.network;
        Some(match name {
            "socket" => self.socket(call),
            "socketpair" => network.socket_pair(call),
            "connect" => self.connect(call),
            "bind" => self.bind(call),
            "listen" => network.listen(call),
            "sendto" | "sendmsg" | "sendmmsg" => self.send(call, name),
            "recvfrom" | "recvmsg" | "recvmmsg" => network.receive(call, name),
            "getsockname" | "getpeername" => network.name_of(call, name == "getpeername"),
            "getsockopt" => network.get_option(call),
            "setsockopt" => network.set_option(call),
            _ => return None,
        })
    }

    fn socket(&self, call: &Call) -> Outcome {
        let (family, kind, protocol) = (call.int(0), call.int(1) & 0xF, call.int(2));
        let described = format!("a socket of family {family}, type {kind}, protocol {protocol}");
        let absent = |errno| {
            self.noted(call, Operation::Socket, &described, "only TCP, UDP and Unix sockets exist in a step", errno)
        };
        match (family, kind, protocol) {
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP)
            | (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP)
            | (libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_SEQPACKET | libc::SOCK_DGRAM, _)
            // Lists interfaces and routes; changing one needs a capability.
            | (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => self.network.socket(call),
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_RAW | 10, _)
            | (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM, libc::IPPROTO_ICMP | libc::IPPROTO_ICMPV6)
            | (libc::AF_PACKET | libc::AF_XDP, ..) => self.forbid(call, Operation::Socket, "a raw socket", "raw packets are out of every scope"),
            (libc::AF_INET | libc::AF_INET6 | libc::AF_UNIX | libc::AF_NETLINK, ..) => absent(Errno::EPROTONOSUPPORT),
            _ => absent(Errno::EAFNOSUPPORT),
        }
    }

    fn connect(&mut self, call: &Call) -> Outcome {
        let address = Address::read(call, call.arg(1), call.int(2))?;
        let peer = self.peer(call, Operation::Connect, address)?;
        self.network.connect(call, peer)
    }

    /// Judges a Unix destination, and pins it. Internet addresses are judged by the network broker.
    fn peer(&self, call: &Call, operation: Operation, address: Address) -> nix::Result<Peer> {
        let rules = self.referee.rules();
        let judge = |name: &Path| {
            let verdict = rules.network.unix(operation, name);
            verdict
                .or_else(|breach| self.referee.breach(call.caller(), breach))
                .map(|()| self.network.reached_unix(name))
        };
        match address {
            Address::Internet(address) => Ok(Peer::Internet(address)),
            Address::Other(raw) => Ok(Peer::Other(raw)),
            Address::Abstract(raw, name) => {
                if !self.network.owns_abstract(&name) {
                    if !crate::net::abstract_socket_exists(&name) {
                        return self.noted(
                            call,
                            operation,
                            format!("unix:{}", name.display()),
                            "nothing listens there",
                            Errno::ECONNREFUSED,
                        );
                    }
                    judge(&name)?;
                }
                Ok(Peer::Unix { dial: raw.clone(), shown: raw, pinned: None })
            }
            Address::Path(raw, path) => {
                let place = self.locate_name(call, Operation::Connect, &Named::new(libc::AT_FDCWD, path), true)?;
                let Some(found) = place.found else {
                    return self.harmless(call, operation, &place.path, Errno::ENOENT);
                };
                if found.kind() != libc::S_IFSOCK {
                    return Err(Errno::ECONNREFUSED);
                }
                let private = rules.private_tmp.parent().is_some_and(|private| place.path.starts_with(private));
                if !self.network.owns_socket_file(&found) {
                    // Left by an earlier step, whose listener is dead, or moved in from a granted folder.
                    if private {
                        return Err(Errno::ECONNREFUSED);
                    }
                    let probe = rules.files.probe(ProbeKind::Connect, &place.path);
                    if let Some(rule) = probe.filter(|_| rules.network.unix(operation, &place.path).is_err()) {
                        return self.noted(
                            call,
                            operation,
                            format!("unix:{}", place.path.display()),
                            &rule,
                            Errno::ENOENT,
                        );
                    }
                    judge(&place.path)?;
                }
                Ok(Peer::Unix {
                    dial: SockAddr::unix(found.pinned_path()).map_err(errno)?,
                    shown: raw,
                    pinned: Some(found),
                })
            }
        }
    }

    fn bind(&mut self, call: &Call) -> Outcome {
        let address = Address::read(call, call.arg(1), call.int(2))?;
        let (inode, held) = self.network.held(call)?;
        let held = held.ok_or(Errno::EINVAL)?;
        match address {
            Address::Path(raw, path) if held.is_unix() => self.bind_path(call, inode, &held, raw, path),
            other => self.network.bind(inode, &held, &other).and(DONE),
        }
    }

    fn bind_path(&mut self, call: &Call, inode: u64, held: &Held, shown: SockAddr, path: PathBuf) -> Outcome {
        let named = Named::new(libc::AT_FDCWD, path);
        let place = self
            .vacancy(call, Operation::Create, &named)
            .map_err(|errno| if errno == Errno::EEXIST { Errno::EADDRINUSE } else { errno })?;
        self.permit(call, self.change(Operation::Create, &place))?;
        let entry = place.entry.as_ref().ok_or(Errno::EADDRINUSE)?;
        // Through the pinned folder, so that no link swapped in can move the socket elsewhere.
        let pinned = SockAddr::unix(pinned_path(&entry.0).join(&entry.1)).map_err(|_| Errno::ENAMETOOLONG)?;
        held.socket().bind(&pinned).map_err(errno)?;
        self.network.bound_file(inode, pin(entry)?, shown);
        DONE
    }

    fn send(&mut self, call: &Call, name: &str) -> Outcome {
        let outgoing = message::Outgoing::read(call, name)?;
        if outgoing.flags & libc::MSG_FASTOPEN != 0 {
            if let Some(Address::Internet(address)) = outgoing.address(call)? {
                self.network.judge_only(call, address)?;
            }
            return self.noted(
                call,
                Operation::Connect,
                "TCP Fast Open",
                "clients fall back to connect",
                Errno::EOPNOTSUPP,
            );
        }
        // No socket in a step takes its destination from a message, so the kernel would ignore a changed one.
        let Some(address) = outgoing.address(call)? else {
            return match self.network.held(call)?.1 {
                Some(Held::Datagram(stand_in)) if !stand_in.is_connected() => Err(Errno::EDESTADDRREQ),
                _ => Ok(Reply::Continue),
            };
        };
        let Some(Held::Datagram(stand_in)) = self.network.held(call)?.1 else {
            return if matches!(address, Address::Path(..) | Address::Abstract(..)) {
                self.peer(call, Operation::Send, address).and(Err(Errno::EISCONN))
            } else {
                Ok(Reply::Continue)
            };
        };
        let (peer, payload) = (self.peer(call, Operation::Send, address)?, outgoing.payload(call)?);
        self.network.send_datagram(&stand_in, &peer, &payload, &|| call.caller())?;
        outgoing.sent(call, payload.len())
    }
}
