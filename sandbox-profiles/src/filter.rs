//! The system-call table as one seccomp program.
//!
//! seccompiler compiles each call's rules. Two things are planlock's own: the notify action, which seccompiler lacks,
//! and a binary search that leads to each call's program. The kernel runs a filter for every call number when it is
//! installed, to cache those that are always allowed, so seccompiler's one chain of comparisons would slow every start.

use crate::calls::{Decision, TABLE, number_of};
use libc::{BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule};
use std::ops::Range;
use std::sync::OnceLock;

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
pub const F_SETSIG: u32 = 10;
/// These choose which process a descriptor signals, and with what.
pub const SIGNAL_FCNTLS: [u32; 3] = [libc::F_SETOWN as u32, F_SETOWN_EX, F_SETSIG];
pub const COPYING_FCNTLS: [u32; 2] = [libc::F_DUPFD as u32, libc::F_DUPFD_CLOEXEC as u32];
/// Whether a step's `chdir` is watched, and with its reads each copy of a descriptor to one of [`LOW_DESCRIPTORS`].
/// Elsewhere the tracer could not keep a signal from failing those calls.
pub const WATCHES_STARTS: bool = cfg!(target_arch = "x86_64");
/// A shell makes several copies for each redirection, nearly all below or above these.
pub const LOW_DESCRIPTORS: Range<i32> = 3..10;

/// The kernel's. The C library keeps the first two for itself.
const FIRST_REAL_TIME_SIGNAL: i32 = 32;
/// These end or stop a program, or come from its own instruction or call.
pub const UNWATCHED_SIGNALS: [i32; 16] = {
    use libc::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV,
        SIGSYS, SIGPIPE, SIGXFSZ,
    ]
};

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

/// Stands for `SECCOMP_RET_USER_NOTIF` until the program is compiled.
const NOTIFY: SeccompAction = SeccompAction::Trace(0);
const ALLOW: SeccompAction = SeccompAction::Allow;
const ABSENT: SeccompAction = SeccompAction::Errno(libc::ENOSYS as u32);
/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const FIXED: &str = "the rules are fixed, and tests compile them all";

pub type Program = Vec<libc::sock_filter>;

#[derive(Clone, Copy, Debug)]
pub struct Watch {
    pub reads: bool,
    pub forks: bool,
}

#[derive(Clone, PartialEq)]
enum Action {
    Always(SeccompAction),
    /// Goes to the witness if all the conditions of any one case hold, and is allowed otherwise.
    NotifyIf(Vec<Vec<SeccompCondition>>),
    /// The other way round.
    AllowIf(Vec<Vec<SeccompCondition>>),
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

/// Whether setting a handler for this signal is watched. `posix_spawn` resets all 33 real-time signals for each
/// program, so the calls that send one or ask for one are watched instead.
pub fn watches_handler(signal: i32) -> bool {
    signal < FIRST_REAL_TIME_SIGNAL && !UNWATCHED_SIGNALS.contains(&signal)
}

pub fn program(watch: Watch) -> Program {
    compile(|name| watched_with_starts(name, watch), |_| ABSENT, libc::SECCOMP_RET_USER_NOTIF)
}

/// The same, compiled once for all steps.
pub fn shared_program(watch: Watch) -> &'static Program {
    static PROGRAMS: [[OnceLock<Program>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
    PROGRAMS[usize::from(watch.reads)][usize::from(watch.forks)].get_or_init(|| program(watch))
}

/// For an audit, which refuses nothing. It sees what a step's witness would, and the flags of `clone3`.
pub fn observing_program() -> Program {
    let watch = Watch { reads: true, forks: false };
    let action = |name: &str| if name == "umask" { Action::Always(ALLOW) } else { watched(name, watch) };
    compile(action, |name| if name == "clone3" { NOTIFY } else { ALLOW }, libc::SECCOMP_RET_USER_NOTIF)
}

/// Nobody listens here, so what a step's witness would judge is refused: sockets, signals and ids among them.
pub fn tool_program(tool: Tool) -> Program {
    let opens = |flags: u8| {
        let (access, truncates) = (libc::O_ACCMODE as u32, libc::O_TRUNC as u32);
        // Landlock asks for no right with access mode 3, nor for O_RDONLY | O_TRUNC before ABI 3.
        Action::NotifyIf(vec![vec![masked(flags, access, access)], vec![masked(flags, access | truncates, truncates)]])
    };
    let action = |name: &str| match name {
        "open" => opens(1),
        "openat" => opens(2),
        "openat2" => Action::Always(ABSENT),
        "execve" | "execveat" | "umask" | "rt_sigaction" | "timer_create" | "socketpair" | "recvfrom" => {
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
        "chmod" | "fchmod" | "fchmodat" | "fchmodat2" | "utimensat" => Action::Always(SeccompAction::Errno(0)),
        _ => watched(name, Watch { reads: true, forks: !tool.forks }),
    };
    compile(action, |_| ABSENT, SeccompAction::Errno(libc::EPERM as u32).into())
}

/// `special` decides each call that the table neither allows nor removes, and `absent` those that it removes or lacks.
/// `notify` is what becomes of [`NOTIFY`].
fn compile(special: impl Fn(&str) -> Action, absent: fn(&str) -> SeccompAction, notify: u32) -> Program {
    let mut by_number: Vec<Action> = Vec::new();
    for group in TABLE {
        for (name, number) in group.names().filter_map(|name| Some((name, number_of(name)? as usize))) {
            by_number.resize(by_number.len().max(number + 2), Action::Always(absent("")));
            by_number[number] = match group.decision {
                Decision::Allow => Action::Always(ALLOW),
                Decision::Absent => Action::Always(absent(name)),
                _ => special(name),
            };
        }
    }
    let mut ranges: Vec<(u32, Action)> = (0..).zip(by_number).collect();
    ranges.dedup_by(|next, first| matches!(first.1, Action::Always(_)) && next.1 == first.1);
    // 32-bit and x32 numbers mean other things; the witness stops them. A tracer cancels a call by making it -1.
    ranges.extend([(X32_BIT, Action::Always(NOTIFY)), (u32::MAX, Action::Always(ABSENT))]);
    let entry = [load(ARCH), jump(BPF_JEQ, NATIVE_ARCH, 1, 0), statement(BPF_RET, NOTIFY.into()), load(NUMBER)];
    let mut program = [entry.to_vec(), search(&ranges)].concat();
    let notifying = program.iter_mut().filter(|code| code.code == BPF_RET as u16 && code.k == u32::from(NOTIFY));
    notifying.for_each(|code| code.k = notify);
    program
}

/// Adds the calls that change where a relative path starts, which only a step's witness remembers.
fn watched_with_starts(name: &str, watch: Watch) -> Action {
    let below_end = |argument: u8| int(argument, SeccompCmpOp::Lt, LOW_DESCRIPTORS.end as u32);
    match (name, watched(name, watch)) {
        (_, usual) if !WATCHES_STARTS => usual,
        ("chdir" | "fchdir", _) => Action::Always(NOTIFY),
        (_, usual) if !watch.reads => usual,
        ("dup", _) => Action::Always(NOTIFY),
        ("dup2" | "dup3", _) => {
            Action::NotifyIf(vec![vec![int(1, SeccompCmpOp::Ge, LOW_DESCRIPTORS.start as u32), below_end(1)]])
        }
        ("fcntl", Action::NotifyIf(mut cases)) => {
            cases.extend(COPYING_FCNTLS.map(|command| vec![int(1, SeccompCmpOp::Eq, command), below_end(2)]));
            Action::NotifyIf(cases)
        }
        (_, usual) => usual,
    }
}

fn watched(name: &str, watch: Watch) -> Action {
    let none_of = |argument: u8, bits: u32| Action::AllowIf(vec![vec![masked(argument, bits, 0)]]);
    let has = |argument: u8, bit: u32| masked(argument, bit, bit);
    let equals = |argument: u8, value: u32| int(argument, SeccompCmpOp::Eq, value);
    let differs = |argument: u8, value: u32| int(argument, SeccompCmpOp::Ne, value);
    let not_null = |argument: u8| SeccompCondition::new(argument, Qword, SeccompCmpOp::Ne, 0).expect(FIXED);
    Action::NotifyIf(match name {
        "open" if !watch.reads => return none_of(1, WRITING_FLAGS),
        "openat" if !watch.reads => return none_of(2, WRITING_FLAGS),
        "chdir" | "fchdir" | "dup" | "dup2" | "dup3" => return Action::Always(ALLOW),
        "fork" | "vfork" if !watch.forks => return Action::Always(ALLOW),
        "clone" => {
            let thread: u32 = if watch.forks { libc::CLONE_THREAD as u32 } else { 0 };
            return Action::AllowIf(vec![vec![masked(0, NAMESPACE_FLAGS | thread, thread)]]);
        }
        "sendto" => vec![vec![not_null(4)], vec![has(3, libc::MSG_FASTOPEN as u32)]],
        "recvfrom" => vec![vec![not_null(4)]],
        "ioctl" => {
            let listed = TERMINAL_IOCTLS.iter().chain(&OWNER_IOCTLS).chain(&ATTRIBUTE_IOCTLS);
            let mut btrfs = vec![masked(1, 0xFF00, BTRFS_IOCTLS)];
            btrfs.extend(CLONE_IOCTLS.map(|request| differs(1, request)));
            listed.map(|request| vec![equals(1, *request)]).chain([btrfs]).collect()
        }
        "fcntl" => SIGNAL_FCNTLS.map(|command| vec![equals(1, command)]).into(),
        "prctl" => vec![vec![equals(0, libc::PR_SET_DUMPABLE as u32)]],
        "seccomp" => vec![vec![has(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32)]],
        "rt_sigaction" => {
            let others = UNWATCHED_SIGNALS.iter().map(|signal| differs(0, *signal as u32));
            vec![others.chain([int(0, SeccompCmpOp::Lt, FIRST_REAL_TIME_SIGNAL as u32), not_null(1)]).collect()]
        }
        "prlimit64" => vec![vec![differs(0, 0), not_null(2)]],
        "sched_setaffinity" | "sched_setscheduler" | "sched_setparam" | "sched_setattr" | "migrate_pages"
        | "move_pages" => vec![vec![differs(0, 0)]],
        _ => return Action::Always(NOTIFY),
    })
}

/// The kernel ignores the upper half of an `int` argument, so the filter must too.
fn int(argument: u8, comparison: SeccompCmpOp, value: u32) -> SeccompCondition {
    SeccompCondition::new(argument, Dword, comparison, value.into()).expect(FIXED)
}

fn masked(argument: u8, mask: u32, value: u32) -> SeccompCondition {
    int(argument, SeccompCmpOp::MaskedEq(mask.into()), value)
}

/// One call's rules, by seccompiler. The search has checked the architecture and loaded the number already.
fn rules(
    number: u32,
    cases: &[Vec<SeccompCondition>],
    [then, otherwise]: [SeccompAction; 2],
) -> Result<Program, seccompiler::BackendError> {
    let rules = cases.iter().cloned().map(SeccompRule::new).collect::<Result<_, _>>()?;
    let filter =
        SeccompFilter::new([(number.into(), rules)].into(), otherwise, then, std::env::consts::ARCH.try_into()?)?;
    let compiled = BpfProgram::try_from(filter)?
        .into_iter()
        .skip_while(|code| code.code != (BPF_JMP | BPF_JEQ) as u16 || code.k != number);
    Ok(compiled.map(|seccompiler::sock_filter { code, jt, jf, k }| libc::sock_filter { code, jt, jf, k }).collect())
}

/// Each range starts at its number and ends where the next starts.
fn search(ranges: &[(u32, Action)]) -> Program {
    let (below, above) = match ranges {
        [(_, Action::Always(action))] => return vec![statement(BPF_RET, action.clone().into())],
        [(number, Action::NotifyIf(cases))] => return rules(*number, cases, [NOTIFY, ALLOW]).expect(FIXED),
        [(number, Action::AllowIf(cases))] => return rules(*number, cases, [ALLOW, NOTIFY]).expect(FIXED),
        _ => ranges.split_at(ranges.len() / 2),
    };
    let (pivot, lower) = (above[0].0, search(below));
    let branch = match u8::try_from(lower.len()) {
        Ok(length) => vec![jump(BPF_JGE, pivot, length, 0)],
        Err(_) => vec![jump(BPF_JGE, pivot, 0, 1), statement(BPF_JMP | BPF_JA, lower.len() as u32)],
    };
    [branch, lower, search(above)].concat()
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
