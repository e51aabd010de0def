//! A stated decision for every system call, by name, so that one table serves both architectures.
//! A call that is not here fails with `ENOSYS`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Runs unwatched.
    Allow,
    /// Goes to the witness, always or for the arguments that [`crate::filter`] picks out.
    Witness,
    /// Goes to the witness, which notes it and answers `ENOSYS`.
    Probe,
    /// Goes to the witness, which stops the run.
    Stop,
    /// Fails with `ENOSYS`, unwatched.
    Absent,
}

pub struct Group {
    pub decision: Decision,
    pub why: &'static str,
    names: &'static str,
}

const fn group(decision: Decision, why: &'static str, names: &'static str) -> Group {
    Group { decision, why, names }
}

pub const TABLE: &[Group] = &[
    group(
        Decision::Allow,
        "uses a descriptor that the step already holds",
        "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range
         pipe pipe2 sendfile splice tee vmsplice copy_file_range flock fsync fdatasync sync syncfs
         sync_file_range ftruncate fallocate fadvise64 readahead getdents getdents64 cachestat accept accept4 shutdown",
    ),
    group(
        Decision::Allow,
        "reads names and metadata, which planlock does not contain",
        "stat fstat lstat newfstatat fstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
         getcwd getxattr lgetxattr fgetxattr getxattrat listxattr llistxattr flistxattr listxattrat
         file_getattr inotify_init inotify_init1 inotify_add_watch inotify_rm_watch",
    ),
    group(
        Decision::Allow,
        "manages the caller's own memory",
        "mmap munmap mprotect mremap msync mincore madvise brk mlock mlock2 munlock mlockall munlockall mseal
         remap_file_pages memfd_create memfd_secret membarrier mbind set_mempolicy get_mempolicy
         set_mempolicy_home_node pkey_alloc pkey_free pkey_mprotect map_shadow_stack shmdt",
    ),
    group(
        Decision::Allow,
        "waits, sleeps or keeps time",
        "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd
         eventfd2 signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime timer_settime
         timer_gettime timer_getoverrun timer_delete nanosleep clock_nanosleep clock_gettime clock_getres
         gettimeofday time times alarm getitimer setitimer pause futex futex_waitv futex_wake futex_wait
         futex_requeue wait4 waitid io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents",
    ),
    group(
        Decision::Allow,
        "reads or sets the caller's own state",
        "exit exit_group restart_syscall rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend
         sigaltstack set_tid_address set_robust_list get_robust_list rseq arch_prctl set_thread_area get_thread_area
         getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getresuid getresgid getgroups
         capget getrlimit setrlimit getrusage getpriority ioprio_get sched_yield sched_getparam sched_getscheduler
         sched_getaffinity sched_getattr sched_get_priority_max sched_get_priority_min sched_rr_get_interval getcpu
         getrandom uname sysinfo personality uretprobe uprobe",
    ),
    group(
        Decision::Allow,
        "adds a Landlock layer, which can only narrow",
        "landlock_create_ruleset landlock_add_rule landlock_restrict_self",
    ),
    group(
        Decision::Allow,
        "the kernel refuses to set the clock without a capability, and reading it is common",
        "adjtimex clock_adjtime",
    ),
    group(Decision::Allow, "a handle gives nothing by itself: its uses are watched", "pidfd_open"),
    group(
        Decision::Witness,
        "names a path",
        "open openat openat2 creat execve execveat truncate mkdir mkdirat mknod mknodat unlink unlinkat rmdir rename
         renameat renameat2 link linkat symlink symlinkat",
    ),
    group(
        Decision::Witness,
        "changes what no Landlock ABI covers",
        "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat setxattr
         lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat file_setattr",
    ),
    group(Decision::Witness, "the broker creates files with the caller's mask", "umask"),
    group(Decision::Witness, "the witness remembers where relative paths start", "chdir fchdir dup dup2 dup3"),
    group(
        Decision::Witness,
        "makes or addresses a socket",
        "socket socketpair connect bind listen sendto sendmsg sendmmsg",
    ),
    group(
        Decision::Witness,
        "a relayed or brokered socket must look like the real one",
        "getsockname getpeername getsockopt setsockopt recvfrom recvmsg recvmmsg",
    ),
    group(
        Decision::Witness,
        "acts on another process",
        "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal ptrace process_vm_readv
         process_vm_writev pidfd_getfd prlimit64 setpriority ioprio_set sched_setaffinity sched_setscheduler
         sched_setparam sched_setattr migrate_pages move_pages",
    ),
    group(
        Decision::Witness,
        "no process may change group once a stop has begun, or killing groups could miss it",
        "setsid setpgid",
    ),
    group(Decision::Witness, "may make a namespace, or pass limits.processes", "clone fork vfork unshare"),
    group(
        Decision::Witness,
        "harmless only if nothing changes",
        "setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups capset",
    ),
    group(
        Decision::Witness,
        "a few arguments inject input, aim signals, copy a descriptor, hide the caller or answer for the witness",
        "ioctl fcntl prctl seccomp",
    ),
    group(
        Decision::Witness,
        "a signal's handler could interrupt calls that wait for the witness",
        "rt_sigaction timer_create",
    ),
    group(
        Decision::Witness,
        "System V objects are shared by every process of a user",
        "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl",
    ),
    group(
        Decision::Probe,
        "would work past the witness, and callers manage without it",
        "io_uring_setup io_uring_enter io_uring_register userfaultfd perf_event_open fanotify_init fanotify_mark
         name_to_handle_at",
    ),
    group(
        Decision::Probe,
        "reaches keys or queues that other programs share",
        "add_key request_key keyctl mq_open mq_unlink",
    ),
    group(
        Decision::Stop,
        "mounts or namespaces",
        "mount umount2 pivot_root chroot setns open_tree open_tree_attr move_mount fsopen fsconfig fsmount fspick
         mount_setattr open_by_handle_at",
    ),
    group(
        Decision::Stop,
        "loads code into the kernel",
        "init_module finit_module delete_module kexec_load kexec_file_load bpf",
    ),
    group(
        Decision::Stop,
        "administers the machine",
        "reboot swapon swapoff acct settimeofday clock_settime sethostname setdomainname iopl ioperm syslog vhangup
         quotactl quotactl_fd",
    ),
    group(Decision::Absent, "its flags sit in memory; callers fall back to clone, which is watched", "clone3"),
    group(
        Decision::Absent,
        "not needed by ordinary programs",
        "kcmp process_madvise process_mrelease modify_ldt statmount listmount lsm_get_self_attr lsm_set_self_attr
         lsm_list_modules mq_timedsend mq_timedreceive mq_notify mq_getsetattr",
    ),
    group(
        Decision::Absent,
        "obsolete, or never implemented",
        "uselib ustat sysfs _sysctl create_module get_kernel_syms query_module nfsservctl getpmsg putpmsg
         afs_syscall tuxcall security lookup_dcookie epoll_ctl_old epoll_wait_old vserver",
    ),
];

impl Group {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split_ascii_whitespace()
    }
}

pub fn group_of(name: &str) -> Option<&'static Group> {
    TABLE.iter().find(|group| group.names().any(|known| known == name))
}

/// The name of a call on this machine's architecture.
pub fn name_of(number: i32) -> Option<&'static str> {
    syscalls::Sysno::new(number.try_into().ok()?).map(|call| call.name())
}

pub(crate) fn number_of(name: &str) -> Option<i32> {
    name.parse::<syscalls::Sysno>().ok().map(|call| call.id())
}
