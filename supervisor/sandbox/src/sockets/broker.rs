//! Makes a step's sockets, and sends each later call on one to its handler.

use super::datagrams::Datagrams;
use super::peer::Peer;
use super::streams::Streams;
use super::table::{Entries, Held, SocketTable};
use super::unix::UnixPeers;
use super::{options, server};
use crate::call::{Address, Call, Envelope, SocketCall};
use crate::enforcer::Enforcer;
use crate::files::Files;
use crate::process::Tree;
use crate::reply::{CallResult, Reply, SUCCESS, Safe};
use egress::{Egress, Usage};
use libc::{SOCK_CLOEXEC, SOCK_DGRAM, SOCK_NONBLOCK, SOCK_SEQPACKET};
use nix::errno::Errno;
use nix::sys::stat::fstat;
use policy::attempt::Operation;
use policy::network::traffic;
use socket2::{Domain, Socket, Type};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use undo::handle::errno;

const SOCK_TYPE_MASK: i32 = 0xF;

pub struct SocketBroker {
    enforcer: Arc<Enforcer>,
    table: Arc<SocketTable>,
    usage: Arc<Usage>,
    streams: Arc<Streams>,
    datagrams: Arc<Datagrams>,
}

impl SocketBroker {
    pub fn new(enforcer: Arc<Enforcer>, egress: Egress, tree: Tree) -> Self {
        let table = Arc::new(SocketTable::new(tree));
        Self {
            usage: egress.usage.clone(),
            streams: Arc::new(Streams::new(enforcer.clone(), table.clone(), egress.clone())),
            datagrams: Arc::new(Datagrams::new(enforcer.clone(), table.clone(), egress)),
            enforcer,
            table,
        }
    }

    pub fn serve(&self, files: &mut Files, call: &Call, request: SocketCall) -> CallResult {
        let table = &self.table;
        match request {
            SocketCall::Create { class, family, kind, protocol } => {
                self.enforcer.enforce(call, traffic::socket(class, [family, kind & SOCK_TYPE_MASK, protocol]))?;
                self.create(family, kind, protocol)
            }
            SocketCall::CreatePair { family, kind, result_at } => create_pair(call, family, kind, result_at),
            SocketCall::Connect { fd, to } => {
                let peer = self.peer(files, call, Operation::Connect, to)?;
                match table.find(call, fd)? {
                    (inode, Some(Held::Real(socket))) => self.streams.connect(call, inode, socket, peer),
                    (inode, Some(Held::Datagram(socket))) => {
                        self.datagrams.connect(call, inode, &socket, peer).and(SUCCESS)
                    }
                    (_, None) => Err(Errno::EISCONN),
                }
            }
            SocketCall::Bind { fd, to } => server::bind(table, files, call, fd, to),
            SocketCall::Listen { fd, backlog } => server::listen(table, &self.enforcer, call, fd, backlog),
            SocketCall::Send { fd, envelope } => self.send(files, call, fd, &envelope),
            SocketCall::Receive { fd, envelope } => match table.find(call, fd)?.1 {
                Some(Held::Datagram(socket)) => self.datagrams.receive(call, socket, envelope),
                _ => Ok(Reply::Continue(Safe::ReadsOwnSocket)),
            },
            SocketCall::GetName { fd, of_peer, result_at, length_at } => {
                write_result(call, options::name(table, call, fd, of_peer)?, result_at, length_at)
            }
            SocketCall::GetOption { fd, option, result_at, length_at } => {
                write_result(call, options::get(table, call, fd, option)?, result_at, length_at)
            }
            SocketCall::SetOption { fd, option, value_at } => {
                options::set(table, &self.enforcer, call, fd, option, value_at)
            }
        }
    }

    /// Judges what the step wrote just before it ended.
    pub fn send_last_datagrams(&self) {
        self.table.datagram_sockets().iter().for_each(|(_, socket)| self.datagrams.send_written(socket));
    }

    pub fn close_all(&self) {
        *self.table.lock() = Entries::default();
    }

    fn peer(&self, files: &Files, call: &Call, operation: Operation, address: Address) -> nix::Result<Peer> {
        UnixPeers { table: &self.table, enforcer: &self.enforcer, usage: &self.usage, files }
            .judge(call, operation, address)
    }

    fn create(&self, family: i32, kind: i32, protocol: i32) -> CallResult {
        self.table.sweep_if_due()?;
        let real = Socket::new(Domain::from(family), Type::from(kind), Some(protocol.into())).map_err(errno)?;
        let (theirs, held) = if kind & SOCK_TYPE_MASK == SOCK_DGRAM && family != libc::AF_NETLINK {
            let socket = self.datagrams.open(real, kind & SOCK_NONBLOCK != 0)?;
            (socket.near.try_clone(), Held::Datagram(socket))
        } else {
            (real.try_clone(), Held::Real(Arc::new(real)))
        };
        let theirs = theirs.map_err(errno)?;
        self.table.lock().held.insert(fstat(&theirs)?.st_ino, held);
        Ok(Reply::Descriptor { fd: theirs.into(), close_on_exec: kind & SOCK_CLOEXEC != 0 })
    }

    fn send(&self, files: &Files, call: &Call, fd: i32, envelope: &Envelope) -> CallResult {
        let address = envelope.address(call)?;
        if envelope.flags & libc::MSG_FASTOPEN != 0 {
            // It is refused anyway, but an address outside scope is still an attempt.
            if let Some(Address::Internet(address)) = address {
                self.streams.judge(call, address)?;
            }
            return self.enforcer.refuse(call, traffic::fast_open());
        }
        match (self.table.find(call, fd)?.1, address) {
            (Some(Held::Datagram(socket)), Some(address)) => {
                let (peer, payload) = (self.peer(files, call, Operation::Send, address)?, envelope.payload(call)?);
                self.datagrams.send(call, &socket, &peer, &payload)?;
                envelope.sent(call, payload.len())
            }
            (Some(Held::Datagram(socket)), None) if !socket.is_connected() => Err(Errno::EDESTADDRREQ),
            (_, Some(address @ (Address::Path(..) | Address::Abstract(..)))) => {
                self.peer(files, call, Operation::Send, address).and(Err(Errno::EISCONN))
            }
            _ => Ok(Reply::Continue(Safe::SocketIgnoresAddress)),
        }
    }
}

/// A Unix datagram socket can send to any path, so such a pair is made of `SOCK_SEQPACKET` sockets.
fn create_pair(call: &Call, family: i32, kind: i32, result_at: u64) -> CallResult {
    match (family, kind & SOCK_TYPE_MASK) {
        (libc::AF_UNIX, libc::SOCK_STREAM | SOCK_SEQPACKET) => return Ok(Reply::Continue(Safe::RequestInRegister)),
        (libc::AF_UNIX, SOCK_DGRAM | libc::SOCK_RAW) => {}
        _ => return Err(Errno::EOPNOTSUPP),
    }
    // A bad pointer must fail the call before it has any descriptor.
    call.write(result_at, &[0xFF; 8])?;
    let (one, other) =
        Socket::pair(Domain::UNIX, Type::from(SOCK_SEQPACKET | (kind & !SOCK_TYPE_MASK)), None).map_err(errno)?;
    let add =
        |socket: &Socket| call.listener.add(call.notification.id, socket.as_raw_fd(), kind & SOCK_CLOEXEC != 0, 0);
    match add(&one).and_then(|first| Ok([first, add(&other)?])) {
        Ok(numbers) => call.write(result_at, numbers.map(i32::to_ne_bytes).as_flattened()).and(SUCCESS),
        // The step's own RLIMIT_NOFILE, and no failure of the witness.
        Err(errno) => Ok(Reply::Error(errno)),
    }
}

/// With no result, the socket's own answer is right.
fn write_result(call: &Call, result: Option<Vec<u8>>, result_at: u64, length_at: u64) -> CallResult {
    match result {
        Some(bytes) => call.write_sized(result_at, length_at, &bytes).and(SUCCESS),
        None => Ok(Reply::Continue(Safe::ReadsOwnSocket)),
    }
}
