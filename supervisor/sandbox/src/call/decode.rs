//! Registers and memory to a [`Syscall`]. No other file knows a call's name or the order of its arguments.
//!
//! Paths, addresses and structures are copied here, once, so the step cannot change what the broker acts on.

use super::address::Address;
use super::message::Envelope;
use super::syscall::{Attribute, FileCall, IpcCall, Open, PathArg, PrivilegeCall, ProcessCall, SocketCall, Syscall};
use super::waiting::Call;
use crate::sys::{IpcKind, Notification};
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, SOCK_DGRAM, SOCK_STREAM};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::time::TimeSpec;
use policy::network::traffic::SocketClass;
use policy::privilege::Request;
use sandbox_profiles::calls::{self, Decision};
use sandbox_profiles::filter::{
    ATTRIBUTE_IOCTLS, COPYING_FCNTLS, F_SETOWN_EX, F_SETSIG, NAMESPACE_FLAGS, NATIVE_ARCH, OWNER_IOCTLS,
    TERMINAL_IOCTLS, WRITING_FLAGS, X32_BIT,
};

const XATTR_SIZE_MAX: u64 = 64 << 10;
const NGROUPS_MAX: i32 = 65536;
const LINUX_CAPABILITY_VERSION_1: i32 = 0x1998_0330;
/// Only `unshare` and `clone3` take it: for `clone` that bit belongs to the exit signal.
const CLONE_NEWTIME: u32 = 0x80;
const PTRACE_TRACEME: u64 = 0;
const PTRACE_ATTACH: u64 = 16;
const PTRACE_SEIZE: u64 = 0x4206;
const SOCK_PACKET: i32 = 10;
const SOCK_TYPE_MASK: i32 = 0xF;

/// `Err` is what the call gets: it is malformed, or its memory cannot be read.
pub fn decode(call: &Call) -> nix::Result<Syscall> {
    let (number, arch) = (call.notification.number, call.notification.arch);
    if arch != NATIVE_ARCH || number as u32 >= X32_BIT {
        return Ok(privilege(Request::CompatCall(number as u32 & !X32_BIT)));
    }
    let arguments = Arguments { call, name: calls::name_of(number).ok_or(Errno::ENOSYS)?, raw: call.notification.args };
    let families = [Arguments::file, Arguments::attribute, Arguments::socket, Arguments::process, Arguments::other];
    families.iter().find_map(|family| family(&arguments).transpose()).unwrap_or_else(|| by_table(arguments.name))
}

/// An open that only reads, with its path still in the caller's memory.
#[derive(Clone, Copy)]
pub struct ReadOnlyOpen {
    pub folder: i32,
    pub path_at: u64,
    pub flags: OFlag,
}

impl ReadOnlyOpen {
    pub fn of(call: &Call) -> Option<Self> {
        let Notification { number, arch, args, .. } = call.notification;
        let (folder, path_at, flags) = match calls::name_of(number).filter(|_| arch == NATIVE_ARCH)? {
            "openat" => (args[0] as i32, args[1], args[2] as u32),
            "open" => (libc::AT_FDCWD, args[0], args[1] as u32),
            _ => return None,
        };
        let only_reads: bool = flags & (WRITING_FLAGS | libc::O_PATH as u32) == 0;
        only_reads.then_some(Self { folder, path_at, flags: OFlag::from_bits_retain(flags as i32) })
    }
}

fn by_table(call: &'static str) -> nix::Result<Syscall> {
    let group = calls::group_of(call).ok_or(Errno::ENOSYS)?;
    Ok(privilege(match group.decision {
        Decision::Stop => Request::Forbidden { call, why: group.why },
        _ => Request::Unavailable { call, why: group.why },
    }))
}

fn privilege(request: Request) -> Syscall {
    Syscall::Privilege(PrivilegeCall::Other(request))
}

/// `None` for a call of another family.
type Decoded = nix::Result<Option<Syscall>>;

struct Arguments<'a> {
    call: &'a Call,
    name: &'static str,
    raw: [u64; 6],
}

impl Arguments<'_> {
    /// The kernel ignores the upper half of an `int` argument, so checks must too.
    fn int(&self, index: usize) -> i32 {
        self.raw[index] as i32
    }

    fn unsigned(&self, index: usize) -> u32 {
        self.raw[index] as u32
    }

    fn path(&self, index: usize) -> nix::Result<PathArg> {
        self.call.path(self.raw[index]).map(PathArg::from_cwd)
    }

    /// A descriptor, and the path that follows it.
    fn path_at(&self, index: usize) -> nix::Result<PathArg> {
        Ok(PathArg { folder: self.int(index), path: self.call.path(self.raw[index + 1])? })
    }

    /// The file that the first argument has open, with the flag that says so.
    fn open_file(&self) -> nix::Result<(PathArg, i32)> {
        let file = PathArg { folder: self.int(0), path: Default::default() };
        if file.folder < 0 { Err(Errno::EBADF) } else { Ok((file, AT_EMPTY_PATH)) }
    }

    fn file(&self) -> Decoded {
        let open = |at: PathArg, flags: i32, mode: u32| Open { at, flags: OFlag::from_bits_retain(flags), mode };
        let link_target = || self.call.path(self.raw[0]);
        Ok(Some(Syscall::File(match self.name {
            "openat" => FileCall::Open(open(self.path_at(0)?, self.int(2), self.unsigned(3))),
            "open" => FileCall::Open(open(self.path(0)?, self.int(1), self.unsigned(2))),
            "creat" => {
                FileCall::Open(open(self.path(0)?, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, self.unsigned(1)))
            }
            "openat2" => {
                let (at, [flags, mode, resolve]) = (self.path_at(0)?, self.call.words(self.raw[2])?);
                FileCall::OpenHow { open: open(at, flags as i32, mode as u32), resolve }
            }
            "execve" => FileCall::Execute(self.path(0)?),
            "execveat" => FileCall::Execute(self.path_at(0)?),
            "mkdir" => FileCall::MakeFolder { at: self.path(0)?, mode: self.unsigned(1) },
            "mkdirat" => FileCall::MakeFolder { at: self.path_at(0)?, mode: self.unsigned(2) },
            "mknod" => FileCall::MakeNode { at: self.path(0)?, mode: self.unsigned(1) },
            "mknodat" => FileCall::MakeNode { at: self.path_at(0)?, mode: self.unsigned(2) },
            "symlink" => FileCall::MakeSymlink { at: self.path(1)?, target: link_target()? },
            "symlinkat" => FileCall::MakeSymlink { at: self.path_at(1)?, target: link_target()? },
            "unlink" => FileCall::Remove { at: self.path(0)?, flags: 0 },
            "rmdir" => FileCall::Remove { at: self.path(0)?, flags: libc::AT_REMOVEDIR },
            "unlinkat" => FileCall::Remove { at: self.path_at(0)?, flags: self.int(2) },
            "rename" => FileCall::Rename { from: self.path(0)?, to: self.path(1)?, flags: 0 },
            "renameat" => FileCall::Rename { from: self.path_at(0)?, to: self.path_at(2)?, flags: 0 },
            "renameat2" => FileCall::Rename { from: self.path_at(0)?, to: self.path_at(2)?, flags: self.unsigned(4) },
            "link" => FileCall::Link { from: self.path(0)?, to: self.path(1)?, flags: 0 },
            "linkat" => FileCall::Link { from: self.path_at(0)?, to: self.path_at(2)?, flags: self.int(4) },
            "umask" => FileCall::SetUmask,
            "chdir" | "fchdir" | "dup" | "dup2" | "dup3" => FileCall::MoveStart,
            "fcntl" if COPYING_FCNTLS.contains(&self.unsigned(1)) => FileCall::MoveStart,
            _ => return Ok(None),
        })))
    }

    fn attribute(&self) -> Decoded {
        let by_path = |flags: i32| self.path(0).map(|at| (at, flags));
        let at = |flags: i32| if self.raw[1] == 0 { self.open_file() } else { self.path_at(0).map(|at| (at, flags)) };
        let id = |index: usize| Some(self.unsigned(index)).filter(|id| *id != u32::MAX);
        let owner = |index: usize| Attribute::Owner { user: id(index), group: id(index + 1) };
        let ((at, flags), attribute) = match self.name {
            "truncate" => (by_path(0)?, Attribute::Length(self.raw[1] as i64)),
            "chmod" => (by_path(0)?, Attribute::Mode(self.unsigned(1))),
            "fchmod" => (self.open_file()?, Attribute::Mode(self.unsigned(1))),
            "fchmodat" => (at(0)?, Attribute::Mode(self.unsigned(2))),
            "fchmodat2" => (at(self.int(3))?, Attribute::Mode(self.unsigned(2))),
            "chown" => (by_path(0)?, owner(1)),
            "lchown" => (by_path(AT_SYMLINK_NOFOLLOW)?, owner(1)),
            "fchown" => (self.open_file()?, owner(1)),
            "fchownat" => (at(self.int(4))?, owner(2)),
            "utime" => (by_path(0)?, self.times(1, None)?),
            "utimes" => (by_path(0)?, self.times(1, Some(1000))?),
            "futimesat" => (at(0)?, self.times(2, Some(1000))?),
            "utimensat" => (at(self.int(3))?, self.times(2, Some(1))?),
            "setxattr" | "removexattr" => (by_path(0)?, self.extended()?),
            "lsetxattr" | "lremovexattr" => (by_path(AT_SYMLINK_NOFOLLOW)?, self.extended()?),
            "fsetxattr" | "fremovexattr" => (self.open_file()?, self.extended()?),
            "setxattrat" | "removexattrat" => (at(self.int(2))?, Attribute::Unsupported(Errno::ENOSYS)),
            "file_setattr" => (at(self.int(4))?, Attribute::Unsupported(Errno::ENOSYS)),
            "ioctl" if ATTRIBUTE_IOCTLS.contains(&self.unsigned(1)) => {
                (self.open_file()?, Attribute::Unsupported(Errno::EOPNOTSUPP))
            }
            _ => return Ok(None),
        };
        Ok(Some(Syscall::File(FileCall::SetAttribute { at, flags, attribute })))
    }

    /// `fraction` is the nanoseconds in a unit of each time's second field. A `utimbuf` has no such field.
    fn times(&self, index: usize, fraction: Option<u64>) -> nix::Result<Attribute> {
        let time = |seconds: u64, nanoseconds: u64| TimeSpec::new(seconds as i64, nanoseconds as i64);
        let [accessed, modified] = match (self.raw[index], fraction) {
            (0, _) => [TimeSpec::UTIME_NOW; 2],
            (at, None) => self.call.words(at)?.map(|seconds| time(seconds, 0)),
            (at, Some(unit)) => {
                let [a, a_part, m, m_part] = self.call.words(at)?;
                [time(a, a_part.saturating_mul(unit)), time(m, m_part.saturating_mul(unit))]
            }
        };
        Ok(Attribute::Times { accessed, modified })
    }

    fn extended(&self) -> nix::Result<Attribute> {
        let (name, sets) = (self.call.path(self.raw[1])?, self.name.ends_with("setxattr"));
        if sets && self.raw[3] > XATTR_SIZE_MAX {
            return Err(Errno::E2BIG);
        }
        let value = sets.then(|| self.call.bytes(self.raw[2], self.raw[3] as usize)).transpose()?;
        Ok(Attribute::Extended { name, value, flags: self.int(4) })
    }

    fn socket(&self) -> Decoded {
        let (call, raw, [fd, second, third]) = (self.call, self.raw, [0, 1, 2].map(|index| self.int(index)));
        let envelope = || match self.name {
            "sendto" | "recvfrom" => Ok(Envelope::of_buffer(raw)),
            "sendmsg" | "recvmsg" => Envelope::of_message(call, raw[1], third),
            _ => Envelope::of_messages(call, raw[1], third, self.int(3)),
        };
        Ok(Some(Syscall::Socket(match self.name {
            "socket" => {
                let (family, kind, protocol) = (fd, second, third);
                SocketCall::Create {
                    class: socket_class(family, kind & SOCK_TYPE_MASK, protocol),
                    family,
                    kind,
                    protocol,
                }
            }
            "socketpair" => SocketCall::CreatePair { family: fd, kind: second, result_at: raw[3] },
            "connect" => SocketCall::Connect { fd, to: Address::read(call, raw[1], third)? },
            "bind" => SocketCall::Bind { fd, to: Address::read(call, raw[1], third)? },
            "listen" => SocketCall::Listen { fd, backlog: second },
            "sendto" | "sendmsg" | "sendmmsg" => SocketCall::Send { fd, envelope: envelope()? },
            "recvfrom" | "recvmsg" | "recvmmsg" => SocketCall::Receive { fd, envelope: envelope()? },
            "getsockname" => SocketCall::GetName { fd, of_peer: false, result_at: raw[1], length_at: raw[2] },
            "getpeername" => SocketCall::GetName { fd, of_peer: true, result_at: raw[1], length_at: raw[2] },
            "getsockopt" => SocketCall::GetOption { fd, option: (second, third), result_at: raw[3], length_at: raw[4] },
            "setsockopt" => SocketCall::SetOption { fd, option: (second, third), value_at: raw[3] },
            _ => return Ok(None),
        })))
    }

    fn process(&self) -> Decoded {
        let [first, second, third] = [0, 1, 2].map(|index| self.int(index));
        let priority = |which: i32| match which {
            0 => Ok(ProcessCall::Control { pid: second }),
            1 => Ok(ProcessCall::SetGroupPriority { group: second }),
            2 => Ok(ProcessCall::SetUserPriority),
            _ => Err(Errno::EINVAL),
        };
        Ok(Some(Syscall::Process(match self.name {
            "kill" => ProcessCall::Signal { target: first, number: second },
            "tkill" | "rt_sigqueueinfo" if first > 0 => ProcessCall::Signal { target: first, number: second },
            "tgkill" | "rt_tgsigqueueinfo" if second > 0 => ProcessCall::Signal { target: second, number: third },
            "tkill" | "rt_sigqueueinfo" | "tgkill" | "rt_tgsigqueueinfo" => return Err(Errno::EINVAL),
            "pidfd_send_signal" => ProcessCall::SignalByPidfd { fd: first, number: second, flags: self.unsigned(3) },
            // `struct f_owner_ex` is a type and then an id.
            "fcntl" if second as u32 == F_SETOWN_EX => {
                ProcessCall::AimSigio { target: self.call.int_at(self.raw[2].wrapping_add(4))? }
            }
            "fcntl" if second as u32 == F_SETSIG => ProcessCall::ChooseSignal { number: third },
            "fcntl" => ProcessCall::Signal { target: third, number: libc::SIGIO },
            "ioctl" if OWNER_IOCTLS.contains(&(second as u32)) => {
                ProcessCall::AimSigio { target: self.call.int_at(self.raw[2])? }
            }
            "ptrace" => match self.raw[0] {
                PTRACE_TRACEME => ProcessCall::TraceMe,
                PTRACE_ATTACH | PTRACE_SEIZE => ProcessCall::Attach { thread: second },
                _ => ProcessCall::ControlTracee,
            },
            "pidfd_getfd" => ProcessCall::TakeDescriptor { pidfd: first },
            "process_vm_readv" | "process_vm_writev" | "prlimit64" | "sched_setaffinity" | "sched_setscheduler"
            | "sched_setparam" | "sched_setattr" | "migrate_pages" | "move_pages" => {
                ProcessCall::Control { pid: first }
            }
            // PRIO_PROCESS is 0, and IOPRIO_WHO_PROCESS is 1.
            "setpriority" => priority(first)?,
            "ioprio_set" => priority(first.wrapping_sub(1))?,
            "setpgid" => ProcessCall::JoinGroup { group: second },
            "setsid" => ProcessCall::JoinGroup { group: 0 },
            "clone" if first as u32 & NAMESPACE_FLAGS == 0 => ProcessCall::Fork,
            "fork" | "vfork" => ProcessCall::Fork,
            "unshare" if first as u32 & (NAMESPACE_FLAGS | CLONE_NEWTIME) == 0 => ProcessCall::Unshare,
            "rt_sigaction" => ProcessCall::HandleSignal { action_at: self.raw[1] },
            "timer_create" => ProcessCall::MakeTimer { event_at: self.raw[1] },
            _ => return Ok(None),
        })))
    }

    /// Privileges and System V objects.
    fn other(&self) -> Decoded {
        let (call, first) = (self.name, self.int(0));
        let ids = |count: usize| (0..count).map(|index| self.unsigned(index)).filter(|id| *id != u32::MAX).collect();
        let user = |count: usize| Syscall::Privilege(PrivilegeCall::SetUser { call, wanted: ids(count) });
        let group = |count: usize| Syscall::Privilege(PrivilegeCall::SetGroup { call, wanted: ids(count) });
        let get = |kind: IpcKind, size: u64, flags: i32| Syscall::Ipc(IpcCall::Get { kind, key: first, size, flags });
        let uses = |kind: IpcKind| Syscall::Ipc(IpcCall::Use { kind, id: first });
        Ok(Some(match call {
            "setuid" | "setfsuid" => user(1),
            "setreuid" => user(2),
            "setresuid" => user(3),
            "setgid" | "setfsgid" => group(1),
            "setregid" => group(2),
            "setresgid" => group(3),
            "setgroups" => {
                let bytes = self.call.bytes(self.raw[1], first.clamp(0, NGROUPS_MAX) as usize * 4)?;
                let groups = bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes);
                Syscall::Privilege(PrivilegeCall::SetGroups(groups.collect()))
            }
            "capset" => {
                let length = if self.call.int_at(self.raw[0])? == LINUX_CAPABILITY_VERSION_1 { 12 } else { 24 };
                let any = self.call.bytes(self.raw[1], length)?.iter().any(|byte| *byte != 0);
                privilege(Request::Capabilities { any })
            }
            // The filter sends no other ioctl here but those of btrfs, which make and remove folders past Landlock.
            "ioctl" => {
                let index = TERMINAL_IOCTLS.iter().position(|known| *known == self.unsigned(1));
                let request = ["TIOCSTI", "TIOCLINUX", "TIOCCONS", "TIOCSETD"][index.ok_or(Errno::EOPNOTSUPP)?];
                privilege(Request::TerminalControl { request })
            }
            // The filter sends only PR_SET_DUMPABLE, and only a `seccomp` that asks for a listener.
            "prctl" if self.raw[1] == 0 => privilege(Request::Undumpable),
            "prctl" => Syscall::Privilege(PrivilegeCall::StayDumpable),
            "seccomp" => privilege(Request::SeccompListener),
            "clone" | "unshare" => privilege(Request::Namespace { call }),
            "shmget" => get(IpcKind::Memory, self.raw[1], self.int(2)),
            "semget" => get(IpcKind::Semaphores, self.raw[1], self.int(2)),
            "msgget" => get(IpcKind::Queue, 0, self.int(1)),
            "shmat" | "shmctl" => uses(IpcKind::Memory),
            "semop" | "semtimedop" | "semctl" => uses(IpcKind::Semaphores),
            "msgsnd" | "msgrcv" | "msgctl" => uses(IpcKind::Queue),
            _ => return Ok(None),
        }))
    }
}

fn socket_class(family: i32, kind: i32, protocol: i32) -> SocketClass {
    match (family, kind, protocol) {
        (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP)
        | (AF_INET | AF_INET6, SOCK_DGRAM, 0 | libc::IPPROTO_UDP)
        | (AF_UNIX, SOCK_STREAM | libc::SOCK_SEQPACKET | SOCK_DGRAM, _)
        | (AF_NETLINK, _, libc::NETLINK_ROUTE) => SocketClass::Ordinary,
        (AF_INET | AF_INET6, libc::SOCK_RAW | SOCK_PACKET, _)
        | (AF_INET | AF_INET6, SOCK_DGRAM, libc::IPPROTO_ICMP | libc::IPPROTO_ICMPV6)
        | (libc::AF_PACKET | libc::AF_XDP, ..) => SocketClass::Raw,
        (AF_INET | AF_INET6 | AF_UNIX | AF_NETLINK, ..) => SocketClass::OtherProtocol,
        _ => SocketClass::OtherFamily,
    }
}
