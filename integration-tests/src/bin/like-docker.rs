//! Runs its arguments with the capabilities of a default Docker container, and without the calls that one refuses.

use caps::{CapSet, Capability, Capability::*, CapsHashSet};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Command;
use syscalls::Sysno;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const CAPABILITIES: [Capability; 14] = [
    CAP_AUDIT_WRITE,
    CAP_CHOWN,
    CAP_DAC_OVERRIDE,
    CAP_FOWNER,
    CAP_FSETID,
    CAP_KILL,
    CAP_MKNOD,
    CAP_NET_BIND_SERVICE,
    CAP_NET_RAW,
    CAP_SETFCAP,
    CAP_SETGID,
    CAP_SETPCAP,
    CAP_SETUID,
    CAP_SYS_CHROOT,
];

const REFUSED: &str = "unshare setns mount umount2 pivot_root open_tree move_mount fsopen fsconfig fsmount fspick
    mount_setattr open_by_handle_at pidfd_getfd kcmp process_madvise bpf perf_event_open userfaultfd fanotify_init
    add_key request_key keyctl io_uring_setup io_uring_enter io_uring_register mbind get_mempolicy set_mempolicy
    set_mempolicy_home_node migrate_pages move_pages init_module finit_module delete_module kexec_load kexec_file_load
    reboot swapon swapoff acct settimeofday clock_settime sethostname setdomainname syslog vhangup quotactl
    quotactl_fd lookup_dcookie";

const NAMESPACES: [i32; 7] = [
    libc::CLONE_NEWNS,
    libc::CLONE_NEWCGROUP,
    libc::CLONE_NEWUTS,
    libc::CLONE_NEWIPC,
    libc::CLONE_NEWUSER,
    libc::CLONE_NEWPID,
    libc::CLONE_NEWNET,
];

fn main() -> Result {
    let mut arguments = std::env::args_os().skip(1);
    let program = arguments.next().ok_or("usage: like-docker PROGRAM [ARGUMENT]...")?;
    if nix::unistd::geteuid().is_root() {
        drop_capabilities()?;
    }

    let mut refused = BTreeMap::new();
    for name in REFUSED.split_whitespace() {
        refused.insert(name.parse::<Sysno>().map_err(|()| name)?, Vec::new());
    }
    let with_flag = |flag: u64| {
        SeccompRule::new(vec![SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag), flag)?])
    };
    for flag in NAMESPACES {
        refused.entry(Sysno::clone).or_default().push(with_flag(flag as u64)?);
    }
    refuse(refused, libc::EPERM)?;
    // On ENOSYS, and on no other error, the C library falls back to clone.
    refuse([(Sysno::clone3, Vec::new())].into(), libc::ENOSYS)?;

    Err(Command::new(program).args(arguments).exec().into())
}

/// At `exec`, root gets its bounding set and its inheritable set.
fn drop_capabilities() -> Result {
    for extra in caps::read(None, CapSet::Bounding)?.difference(&CapsHashSet::from(CAPABILITIES)) {
        caps::drop(None, CapSet::Bounding, *extra)?;
    }
    Ok(caps::clear(None, CapSet::Inheritable)?)
}

fn refuse(calls: BTreeMap<Sysno, Vec<SeccompRule>>, errno: i32) -> Result {
    let calls = calls.into_iter().map(|(call, rules)| (call.id().into(), rules)).collect();
    let (refusal, arch) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH.try_into()?);
    let mut program: BpfProgram = SeccompFilter::new(calls, SeccompAction::Allow, refusal, arch)?.try_into()?;
    // seccompiler kills a process at its first 32-bit call, which Docker allows.
    for kill in
        program.iter_mut().filter(|op| (op.code.into(), op.k) == (libc::BPF_RET, libc::SECCOMP_RET_KILL_PROCESS))
    {
        kill.k = libc::SECCOMP_RET_ALLOW;
    }
    Ok(seccompiler::apply_filter(&program)?)
}
