//! The system-call table as one seccomp program.
//!
//! The program is a binary search over ranges of numbers. The kernel runs it for every number when it is
//! installed, to cache the calls that are always allowed, so a chain of comparisons would slow every start.

use crate::calls::{Decision, TABLE, number_of};
use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};

/// What `seccomp_data.arch` holds for a call through the native entry point.
#[cfg(target_arch = "x86_64")]
pub const NATIVE_ARCH: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
pub const NATIVE_ARCH: u32 = 0xC000_00B7;
pub const X32_BIT: u32 = 0x4000_0000;

pub const NAMESPACE_FLAGS: u32 = (libc::CLONE_NEWNS
    | libc::CLONE_NEWCGROUP
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUSER
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET) as u32;
pub const WRITING_FLAGS: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;
pub const F_SETOWN_EX: u32 = 15;

/// TIOCSTI, TIOCLINUX, TIOCCONS and TIOCSETD.
pub const TERMINAL_IOCTLS: [u32; 4] = [0x5412, 0x541C, 0x541D, 0x5423];
/// FIOSETOWN and SIOCSPGRP, which aim SIGIO at a process.
pub const OWNER_IOCTLS: [u32; 2] = [0x8901, 0x8902];
/// These change a file through a read-only descriptor: FS_IOC_SETFLAGS (both widths), FS_IOC_FSSETXATTR,
/// FS_IOC_SETVERSION and its ext4 twin, FS_IOC_ENABLE_VERITY and FS_IOC_SET_ENCRYPTION_POLICY.
pub const ATTRIBUTE_IOCTLS: [u32; 7] =
    [0x4008_6602, 0x4004_6602, 0x401C_5820, 0x4008_7602, 0x4008_6604, 0x4080_6685, 0x800C_6613];
/// The ioctl family of btrfs, whose subvolume calls make and remove folders past Landlock.
pub const BTRFS_IOCTLS: u32 = 0x9400;
/// FICLONE and FICLONERANGE are of that family, but only copy into a descriptor that is open for writing.
const CLONE_IOCTLS: [u32; 2] = [0x4004_9409, 0x4020_940D];

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const NOTIFY: u32 = libc::SECCOMP_RET_USER_NOTIF;
const ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;

pub type Program = Vec<libc::sock_filter>;

#[derive(Clone, Copy, Debug)]
pub struct Watch {
    pub reads: bool,
    pub forks: bool,
}

#[derive(Clone, PartialEq)]
enum Action {
    Always(u32),
    /// Goes to the witness if all the tests of any one case hold, and is allowed otherwise.
    NotifyIf(Vec<Vec<Test>>),
}

/// A test of the 32 bits at an offset in `seccomp_data`.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    Equals(u32, u32),
    Differs(u32, u32),
    MaskedEquals(u32, u32, u32),
    AnyBit(u32, u32),
}

/// What a program that planlock starts for itself may do, besides reading and computing.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    /// Make and remove names, where Landlock lets it.
    pub writes: bool,
    pub forks: bool,
    /// Only where Landlock keeps signals behind the wall.
    pub signals: bool,
}

pub fn program(watch: Watch) -> Program {
    compile(|name| watched(name, watch))
}

/// Nobody listens here, so what a step's witness would judge is refused: sockets, signals and ids among them.
pub fn tool_program(tool: Tool) -> Program {
    let opens = |argument: u32| {
        let (flags, access) = (16 + 8 * argument, libc::O_ACCMODE as u32);
        let truncates = libc::O_TRUNC as u32;
        // Landlock asks for no right with access mode 3, nor for O_RDONLY | O_TRUNC before ABI 3.
        Action::NotifyIf(vec![
            vec![Test::MaskedEquals(flags, access, access)],
            vec![Test::MaskedEquals(flags, access | truncates, truncates)],
        ])
    };
    let mut program = compile(|name| match name {
        "open" => opens(1),
        "openat" => opens(2),
        "openat2" => Action::Always(ABSENT),
        "execve" | "execveat" | "chdir" | "fchdir" | "umask" | "rt_sigaction" | "socketpair" | "recvfrom" => {
            Action::Always(ALLOW)
        }
        "creat" | "mkdir" | "mkdirat" | "unlink" | "unlinkat" | "rmdir" | "rename" | "renameat" | "renameat2"
        | "link" | "linkat" | "symlink" | "symlinkat"
            if tool.writes =>
        {
            Action::Always(ALLOW)
        }
        "kill" | "tgkill" if tool.signals => Action::Always(ALLOW),
        // No Landlock ABI covers these, and filters treat a failure as fatal, so they succeed and do nothing.
        "chmod" | "fchmod" | "fchmodat" | "fchmodat2" | "utimensat" => Action::Always(libc::SECCOMP_RET_ERRNO),
        _ => watched(name, Watch { reads: true, forks: !tool.forks }),
    });
    let notifying = program.iter_mut().filter(|code| code.code == BPF_RET as u16 && code.k == NOTIFY);
    notifying.for_each(|code| code.k = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
    program
}

/// `special` decides each call that the table neither allows nor removes.
fn compile(special: impl Fn(&str) -> Action) -> Program {
    let mut by_number: Vec<Action> = Vec::new();
    for group in TABLE {
        for (name, number) in group.names().filter_map(|name| Some((name, number_of(name)? as usize))) {
            by_number.resize(by_number.len().max(number + 2), Action::Always(ABSENT));
            by_number[number] = match group.decision {
                Decision::Allow => Action::Always(ALLOW),
                Decision::Absent => Action::Always(ABSENT),
                _ => special(name),
            };
        }
    }
    let mut ranges: Vec<(u32, Action)> = (0..).zip(by_number).collect();
    ranges.dedup_by(|next, first| next.1 == first.1);
    // 32-bit and x32 numbers mean other things; the witness stops them. A tracer cancels a call by making it -1.
    ranges.extend([(X32_BIT, Action::Always(NOTIFY)), (u32::MAX, Action::Always(ABSENT))]);
    let entry = [load(4), jump(BPF_JEQ, NATIVE_ARCH, 1, 0), statement(BPF_RET, NOTIFY), load(0)];
    [entry.to_vec(), search(&ranges)].concat()
}

fn watched(name: &str, watch: Watch) -> Action {
    // Both architectures are little-endian, and the kernel ignores the upper half of an `int`.
    let low = |argument: u32| 16 + 8 * argument;
    let equals = |argument, value: i32| vec![Test::Equals(low(argument), value as u32)];
    let any_bit = |argument, bits: u32| vec![Test::AnyBit(low(argument), bits)];
    let not_null = |argument| [low(argument), low(argument) + 4].map(|half| vec![Test::AnyBit(half, u32::MAX)]);
    let and_not_null = |first: Vec<Test>, argument| not_null(argument).map(|half| [first.clone(), half].concat());
    Action::NotifyIf(match name {
        "open" if !watch.reads => vec![any_bit(1, WRITING_FLAGS)],
        "openat" if !watch.reads => vec![any_bit(2, WRITING_FLAGS)],
        "fork" | "vfork" if !watch.forks => return Action::Always(ALLOW),
        "clone" => {
            let new_process = watch.forks.then(|| vec![Test::MaskedEquals(low(0), libc::CLONE_THREAD as u32, 0)]);
            [any_bit(0, NAMESPACE_FLAGS)].into_iter().chain(new_process).collect()
        }
        "sendto" => not_null(4).into_iter().chain([any_bit(3, libc::MSG_FASTOPEN as u32)]).collect(),
        "recvfrom" => not_null(4).into(),
        "ioctl" => {
            let listed = TERMINAL_IOCTLS.iter().chain(&OWNER_IOCTLS).chain(&ATTRIBUTE_IOCTLS);
            let mut btrfs = vec![Test::MaskedEquals(low(1), 0xFF00, BTRFS_IOCTLS)];
            btrfs.extend(CLONE_IOCTLS.map(|request| Test::Differs(low(1), request)));
            listed.map(|request| equals(1, *request as i32)).chain([btrfs]).collect()
        }
        "fcntl" => vec![equals(1, libc::F_SETOWN), equals(1, F_SETOWN_EX as i32)],
        "prctl" => vec![equals(0, libc::PR_SET_DUMPABLE)],
        "seccomp" => vec![any_bit(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32)],
        "rt_sigaction" => and_not_null(equals(0, libc::SIGCHLD), 1).into(),
        "prlimit64" => and_not_null(any_bit(0, u32::MAX), 2).into(),
        "sched_setaffinity" | "sched_setscheduler" | "sched_setparam" | "sched_setattr" | "migrate_pages"
        | "move_pages" => vec![any_bit(0, u32::MAX)],
        _ => return Action::Always(NOTIFY),
    })
}

/// Each range starts at its number and ends where the next starts.
fn search(ranges: &[(u32, Action)]) -> Program {
    let (below, above) = match ranges {
        [(_, Action::Always(action))] => return vec![statement(BPF_RET, *action)],
        [(_, Action::NotifyIf(cases))] => {
            return cases.iter().flat_map(|tests| notify_if(tests)).chain([statement(BPF_RET, ALLOW)]).collect();
        }
        _ => ranges.split_at(ranges.len() / 2),
    };
    let (pivot, lower) = (above[0].0, search(below));
    let branch = match u8::try_from(lower.len()) {
        Ok(length) => vec![jump(BPF_JGE, pivot, length, 0)],
        Err(_) => vec![jump(BPF_JGE, pivot, 0, 1), statement(BPF_JMP | BPF_JA, lower.len() as u32)],
    };
    [branch, lower, search(above)].concat()
}

/// Falls through if a test fails.
fn notify_if(tests: &[Test]) -> Program {
    tests.iter().rev().fold(vec![statement(BPF_RET, NOTIFY)], |rest, test| {
        let past = rest.len() as u8;
        let code = match *test {
            Test::Equals(at, value) => vec![load(at), jump(BPF_JEQ, value, 0, past)],
            Test::Differs(at, value) => vec![load(at), jump(BPF_JEQ, value, past, 0)],
            Test::AnyBit(at, bits) => vec![load(at), jump(BPF_JSET, bits, 0, past)],
            Test::MaskedEquals(at, mask, value) => {
                vec![load(at), statement(BPF_ALU | BPF_AND, mask), jump(BPF_JEQ, value, 0, past)]
            }
        };
        [code, rest].concat()
    })
}

fn load(offset: u32) -> libc::sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn statement(code: u32, k: u32) -> libc::sock_filter {
    libc::sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> libc::sock_filter {
    libc::sock_filter { jt, jf, ..statement(BPF_JMP | test, k) }
}
