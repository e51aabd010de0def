//! The system-call table as seccomp programs.

use crate::calls::{Decision, TABLE, number_of};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen as Width, SeccompCmpOp as Is, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch, sock_filter,
};
use std::collections::BTreeMap;

#[cfg(target_arch = "x86_64")]
const ARCH: (TargetArch, u32) = (TargetArch::x86_64, 0xC000_003E);
#[cfg(target_arch = "aarch64")]
const ARCH: (TargetArch, u32) = (TargetArch::aarch64, 0xC000_00B7);

/// What `seccomp_data.arch` holds for a call through the native entry point.
pub const NATIVE_ARCH: u32 = ARCH.1;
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

pub type Program = BpfProgram;

#[derive(Clone, Copy, Debug)]
pub struct Watch {
    pub reads: bool,
    pub forks: bool,
}

/// Both programs, in the order that they are installed.
pub struct Filters {
    pub allow_list: BpfProgram,
    pub listener: BpfProgram,
}

impl Filters {
    pub fn new(watch: Watch) -> Result<Self, BackendError> {
        let (mut known, mut witnessed) = (BTreeMap::new(), BTreeMap::new());
        for group in TABLE.iter().filter(|group| group.decision != Decision::Absent) {
            for (name, number) in group.names().filter_map(|name| Some((name, i64::from(number_of(name)?)))) {
                known.insert(number, Vec::new());
                if group.decision != Decision::Allow && (watch.forks || !matches!(name, "fork" | "vfork")) {
                    witnessed.insert(number, watched_arguments(name, watch)?);
                }
            }
        }
        let absent = SeccompAction::Errno(libc::ENOSYS as u32);
        let allow_list: BpfProgram = SeccompFilter::new(known, absent, SeccompAction::Allow, ARCH.0)?.try_into()?;

        // seccompiler has no notify action, so another stands in for it.
        let placeholder = SeccompAction::Trace(0);
        let mut listener: BpfProgram =
            SeccompFilter::new(witnessed, SeccompAction::Allow, placeholder.clone(), ARCH.0)?.try_into()?;
        let placeholder = instruction(libc::BPF_RET, placeholder.into(), 0, 0);
        listener.iter_mut().filter(|op| **op == placeholder).for_each(|op| op.k = libc::SECCOMP_RET_USER_NOTIF);

        Ok(Self {
            // The listener sees foreign calls and never continues one; an errno here would hide them from it.
            allow_list: [on_foreign_call(libc::SECCOMP_RET_ALLOW), allow_list].concat(),
            listener: [on_foreign_call(libc::SECCOMP_RET_USER_NOTIF), listener].concat(),
        })
    }
}

/// The cases in which a call goes to the witness. None listed means always.
fn watched_arguments(name: &str, watch: Watch) -> Result<Vec<SeccompRule>, BackendError> {
    let word = |index: u8, is: Is, value: u32| SeccompCondition::new(index, Width::Dword, is, value.into());
    let equals = |index: u8, value: u32| vec![word(index, Is::Eq, value)];
    let not_null = |index: u8| SeccompCondition::new(index, Width::Qword, Is::Ne, 0);
    let any_bit = |index: u8, bits: u32| {
        let each = (0..32).map(|shift| 1u32 << shift).filter(move |bit| bits & bit != 0);
        each.map(move |bit| vec![word(index, Is::MaskedEq(bit.into()), bit)]).collect::<Vec<_>>()
    };
    let cases = match name {
        "open" if !watch.reads => any_bit(1, WRITING_FLAGS),
        "openat" if !watch.reads => any_bit(2, WRITING_FLAGS),
        "clone" => {
            let new_process = watch.forks.then(|| vec![word(0, Is::MaskedEq(libc::CLONE_THREAD as u64), 0)]);
            any_bit(0, NAMESPACE_FLAGS).into_iter().chain(new_process).collect()
        }
        "sendto" => [vec![vec![not_null(4)]], any_bit(3, libc::MSG_FASTOPEN as u32)].into_iter().flatten().collect(),
        "recvfrom" => vec![vec![not_null(4)]],
        "ioctl" => {
            let listed = TERMINAL_IOCTLS.iter().chain(&OWNER_IOCTLS).chain(&ATTRIBUTE_IOCTLS);
            listed
                .map(|request| equals(1, *request))
                .chain([vec![word(1, Is::MaskedEq(0xFF00), BTRFS_IOCTLS)]])
                .collect()
        }
        "fcntl" => vec![equals(1, libc::F_SETOWN as u32), equals(1, F_SETOWN_EX)],
        "prctl" => vec![equals(0, libc::PR_SET_DUMPABLE as u32)],
        "seccomp" => any_bit(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32),
        "rt_sigaction" => vec![vec![word(0, Is::Eq, libc::SIGCHLD as u32), not_null(1)]],
        "prlimit64" => vec![vec![word(0, Is::Ne, 0), not_null(2)]],
        "sched_setaffinity" | "sched_setscheduler" | "sched_setparam" | "sched_setattr" | "migrate_pages"
        | "move_pages" => {
            vec![vec![word(0, Is::Ne, 0)]]
        }
        _ => Vec::new(),
    };
    cases.into_iter().map(|case| SeccompRule::new(case.into_iter().collect::<Result<_, _>>()?)).collect()
}

/// Returns `action` for a 32-bit or x32 call, whose numbers mean other things, and falls through otherwise.
fn on_foreign_call(action: u32) -> BpfProgram {
    let load = libc::BPF_LD | libc::BPF_W | libc::BPF_ABS;
    vec![
        instruction(load, 4, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, NATIVE_ARCH, 0, 3),
        instruction(load, 0, 0, 0),
        // A tracer cancels a call by setting its number to -1.
        instruction(libc::BPF_JMP | libc::BPF_JEQ, u32::MAX, 2, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE, X32_BIT, 0, 1),
        instruction(libc::BPF_RET, action, 0, 0),
    ]
}

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}
