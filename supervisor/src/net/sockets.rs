//! The sockets that the broker holds for a step: making, binding and listening.

use super::address::{Address, abstract_name};
use super::stand_in::StandIn;
use super::{Network, listener_at, lock};
use crate::handle::{Handle, errno, if_reachable};
use crate::process::if_alive;
use crate::sys::Reply;
use crate::witness::call::Call;
use nix::errno::Errno;
use nix::sys::stat::{fstat, stat};
use policy::attempt::{Breach, Operation};
use socket2::{Domain, SockAddr, Socket, Type};
use std::collections::{HashMap, HashSet};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const FIRST_SWEEP: usize = 64;

#[derive(Clone)]
pub enum Held {
    /// TCP, a Unix stream or netlink: the step has the real socket.
    Real(Arc<Socket>),
    Datagram(Arc<StandIn>),
}

/// What a socket should say about itself where the broker used other addresses.
#[derive(Clone, Default)]
pub struct Alias {
    pub local: Option<SockAddr>,
    pub peer: Option<SockAddr>,
    /// How a connect that is no longer in progress ended.
    pub error: Option<Errno>,
    pub connecting: bool,
    /// A datagram stand-in only remembers `SO_REUSEPORT`, which would share another program's port.
    pub reuse_port: bool,
}

/// Everything is keyed by the inode of the step's socket.
#[derive(Default)]
pub struct Table {
    pub held: HashMap<u64, Held>,
    pub aliases: HashMap<u64, Alias>,
    pub listeners: HashSet<u64>,
    pub files: HashMap<(u64, u64), (u64, Handle)>,
    abstract_names: HashMap<PathBuf, u64>,
    /// Unseen at the last sweep. A socket is dropped only at the second, since a process can fork past one scan.
    missing: HashSet<u64>,
    kept_at_last_sweep: usize,
}

impl Held {
    pub fn socket(&self) -> &Socket {
        match self {
            Self::Real(socket) => socket,
            Self::Datagram(stand_in) => stand_in.real.get_ref(),
        }
    }

    pub fn is_unix(&self) -> bool {
        self.socket().domain().is_ok_and(|domain| domain == Domain::UNIX)
    }
}

impl Network {
    pub fn socket(self: &Arc<Self>, call: &Call) -> nix::Result<Reply> {
        let (domain, flags) = (Domain::from(call.int(0)), call.int(1));
        let crowded = {
            let table = lock(&self.sockets);
            table.held.len() + table.aliases.len() + table.listeners.len() >= FIRST_SWEEP + 2 * table.kept_at_last_sweep
        };
        if crowded {
            self.sweep()?;
        }
        let real = Socket::new(domain, Type::from(flags), Some(call.int(2).into())).map_err(errno)?;
        let (held, theirs) = if flags & 0xF == libc::SOCK_DGRAM && domain != libc::AF_NETLINK.into() {
            let stand_in = self.stand_in(real, flags & libc::SOCK_NONBLOCK != 0)?;
            (Held::Datagram(stand_in.clone()), stand_in.near.try_clone())
        } else {
            let copy = real.try_clone();
            (Held::Real(Arc::new(real)), copy)
        };
        let theirs = theirs.map_err(errno)?;
        lock(&self.sockets).held.insert(fstat(&theirs)?.st_ino, held);
        Ok(Reply::Descriptor { fd: theirs.into(), close_on_exec: flags & libc::SOCK_CLOEXEC != 0 })
    }

    /// A Unix datagram socket can send to any path, so such a pair is made of sequenced-packet sockets.
    pub fn socket_pair(&self, call: &Call) -> nix::Result<Reply> {
        let flags = call.int(1);
        match (call.int(0), flags & 0xF) {
            (libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_SEQPACKET) => Ok(Reply::Continue),
            (libc::AF_UNIX, libc::SOCK_DGRAM | libc::SOCK_RAW) => {
                call.write(call.arg(3), &[0xFF; 8])?;
                let (one, other) = Socket::pair(Domain::UNIX, Type::from(libc::SOCK_SEQPACKET | (flags & !0xF)), None)
                    .map_err(errno)?;
                let add = |socket: &Socket| {
                    call.listener.add(call.notification.id, socket.as_raw_fd(), flags & libc::SOCK_CLOEXEC != 0, 0)
                };
                let numbers = match add(&one).and_then(|first| Ok([first, add(&other)?])) {
                    Ok(numbers) => numbers.map(i32::to_ne_bytes),
                    // The step's own limit, and no failure of the witness.
                    Err(errno) => return Ok(Reply::Error(errno)),
                };
                call.write(call.arg(3), numbers.as_flattened()).map(|()| Reply::Value(0))
            }
            _ => Err(Errno::EOPNOTSUPP),
        }
    }

    /// The inode of the socket in the call's first argument, and the broker's copy if it still has one.
    pub fn held(&self, call: &Call) -> nix::Result<(u64, Option<Held>)> {
        let about = stat(format!("/proc/{}/fd/{}", call.thread(), call.int(0)).as_str()).map_err(|_| Errno::EBADF)?;
        if about.st_mode & libc::S_IFMT != libc::S_IFSOCK {
            return Err(Errno::ENOTSOCK);
        }
        Ok((about.st_ino, lock(&self.sockets).held.get(&about.st_ino).cloned()))
    }

    pub fn bind(&self, inode: u64, held: &Held, address: &Address) -> nix::Result<()> {
        let raw = match address {
            Address::Internet(address) => (*address).into(),
            Address::Abstract(raw, _) | Address::Other(raw) => raw.clone(),
            Address::Path(..) => return Err(Errno::EAFNOSUPPORT),
        };
        match held.socket().bind(&raw).map_err(errno) {
            // Our copy may be all that keeps a closed socket on that port.
            Err(Errno::EADDRINUSE) => {
                self.sweep()?;
                self.sweep()?;
                held.socket().bind(&raw).map_err(errno)?;
            }
            result => result?,
        }
        let mut table = lock(&self.sockets);
        if let Some(name) = held.socket().local_addr().map_err(errno)?.as_abstract_namespace() {
            table.abstract_names.insert(abstract_name(name), inode);
        }
        if i32::from(raw.family()) == libc::AF_NETLINK {
            table.held.remove(&inode);
        }
        Ok(())
    }

    pub fn bound_file(&self, inode: u64, file: Handle, shown: SockAddr) {
        let mut table = lock(&self.sockets);
        table.files.insert(file.identity(), (inode, file));
        table.aliases.entry(inode).or_default().local = Some(shown);
    }

    pub fn owns_socket_file(&self, file: &Handle) -> bool {
        lock(&self.sockets).files.contains_key(&file.identity())
    }

    pub fn owns_abstract(&self, name: &Path) -> bool {
        lock(&self.sockets).abstract_names.contains_key(name)
    }

    pub(super) fn abstract_owner(&self, name: &[u8]) -> Option<u64> {
        lock(&self.sockets).abstract_names.get(&abstract_name(name)).copied()
    }

    pub fn listen(&self, call: &Call) -> nix::Result<Reply> {
        let (inode, held) = self.held(call)?;
        let Some(held) = held else {
            return if lock(&self.sockets).listeners.contains(&inode) {
                Ok(Reply::Value(0))
            } else {
                Err(Errno::EINVAL)
            };
        };
        let Held::Real(socket) = held else { return Err(Errno::EOPNOTSUPP) };
        if let Some(local) = socket.local_addr().map_err(errno)?.as_socket() {
            let ip = local.ip().to_canonical();
            if !ip.is_loopback() && !ip.is_unspecified() {
                let _ = self
                    .referee
                    .breach(call.caller(), Breach::new(Operation::Listen, local, "a step may listen on loopback only"));
                return Err(Errno::EACCES);
            }
            // SO_REUSEPORT would share another program's port.
            if listener_at(super::connect::as_dialled(local))?
                .is_some_and(|other| !lock(&self.sockets).listeners.contains(&other))
                && socket.reuse_port().map_err(errno)?
            {
                return Err(Errno::EADDRINUSE);
            }
            // A wildcard stays a wildcard to the program, but only loopback reaches it.
            if ip.is_unspecified() && socket.device().map_err(errno)?.as_deref() != Some(b"lo") {
                socket.bind_device(Some(b"lo")).map_err(errno)?;
            }
        }
        socket.listen(call.int(1)).map_err(errno)?;
        let mut table = lock(&self.sockets);
        table.listeners.insert(inode);
        table.held.remove(&inode);
        Ok(Reply::Value(0))
    }

    /// Forgets sockets that no process of the step has open any more.
    fn sweep(&self) -> nix::Result<()> {
        let mut descriptors = Vec::new();
        for pid in self.tree.members()? {
            let listed = if_alive(if_reachable(std::fs::read_dir(format!("/proc/{pid}/fd")).map_err(errno)))?;
            descriptors.extend(listed.flatten().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
        let inode = |target: PathBuf| target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok();
        let open: HashSet<u64> = descriptors.iter().filter_map(|link| inode(std::fs::read_link(link).ok()?)).collect();

        let table = &mut *lock(&self.sockets);
        let known = table.held.keys().chain(table.aliases.keys()).chain(&table.listeners).copied();
        let missing: HashSet<u64> = known.filter(|inode| !open.contains(inode)).collect();
        let stays = |inode: &u64| !(missing.contains(inode) && table.missing.contains(inode));
        for (_, held) in table.held.extract_if(|inode, _| !stays(inode)) {
            if let Held::Datagram(stand_in) = held {
                stand_in.close();
            }
        }
        table.aliases.retain(|inode, _| stays(inode));
        table.listeners.retain(stays);
        table.abstract_names.retain(|_, inode| stays(inode));
        // A socket file that is still there stays the step's own; connecting to it is refused by the kernel.
        table.files.retain(|_, (_, file)| fstat(&file.fd).is_ok_and(|now| now.st_nlink > 0));
        table.kept_at_last_sweep = open.len();
        table.missing = missing;
        Ok(())
    }
}
