//! Every system call has one stated decision, and the seccomp program carries it out.

use libc::{SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_USER_NOTIF as NOTIFY};
use sandbox_profiles::calls::{Decision, TABLE, group_of, name_of};
use sandbox_profiles::filter::{
    F_SETSIG, NAMESPACE_FLAGS, NATIVE_ARCH, Program, Tool, WATCHES_STARTS, Watch, X32_BIT, program, tool_program,
};
use std::collections::BTreeSet;
use syscalls::{Sysno, aarch64, x86_64};

const ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
const EVERYTHING: Watch = Watch { reads: true, forks: true };
const LEAST: Watch = Watch { reads: false, forks: false };

/// Both architectures' calls, found by number as the witness finds them.
fn known_names() -> BTreeSet<&'static str> {
    let x86_64 = (0..1024).filter_map(x86_64::Sysno::new).map(|call| call.name());
    // The crate lists the time64 calls, 403 to 423, which only 32-bit kernels have.
    let aarch64 = (0..403).chain(424..1024).filter_map(aarch64::Sysno::new).map(|call| call.name());
    x86_64.chain(aarch64).collect()
}

#[test]
fn every_call_of_both_architectures_has_a_decision() {
    let undecided: Vec<&str> = known_names().into_iter().filter(|name| group_of(name).is_none()).collect();
    assert_eq!(undecided, [""; 0]);
}

#[test]
fn every_name_is_a_real_call_and_in_one_group() {
    let (known, mut seen) = (known_names(), BTreeSet::new());
    for name in TABLE.iter().flat_map(|group| group.names()) {
        assert!(known.contains(name), "{name} exists on neither architecture");
        assert!(seen.insert(name), "{name} is listed twice");
    }
}

#[test]
fn every_call_in_the_kernels_headers_has_a_decision() {
    let macros = std::process::Command::new("cc")
        .args(["-E", "-dM", "-include", "asm/unistd.h", "-x", "c", "/dev/null"])
        .output();
    // Rust links with cc, and the C library brings these headers, so whoever built this test has both.
    let macros = macros.unwrap();
    let macros = String::from_utf8(macros.stdout).unwrap();
    let defined = macros.lines().filter_map(|line| line.strip_prefix("#define __NR_")?.split_once(' '));
    let calls: Vec<_> = defined.filter(|(name, _)| !["syscalls", "arch_specific_syscall"].contains(name)).collect();
    assert!(calls.len() > 250, "{macros}");
    for (name, number) in calls {
        assert!(group_of(name).is_some(), "{name} has no decision");
        if let Ok(number) = number.parse() {
            assert_eq!(name_of(number).and_then(group_of).map(|group| group.why), group_of(name).map(|it| it.why));
        }
    }
}

/// What the kernel does with a call under this program.
fn action(filter: &Program, arch: u32, number: u32, arguments: [u64; 6]) -> u32 {
    let halves = arguments.into_iter().flat_map(|argument| [argument as u32, (argument >> 32) as u32]);
    let data: Vec<u32> = [number, arch, 0, 0].into_iter().chain(halves).collect();
    let (mut next, mut value) = (0, 0);
    loop {
        let op = &filter[next];
        let branch = |taken: bool| usize::from(if taken { op.jt } else { op.jf });
        next += 1;
        match u32::from(op.code) {
            libc::BPF_RET => return op.k,
            code if code == libc::BPF_LD | libc::BPF_W | libc::BPF_ABS => value = data[op.k as usize / 4],
            code if code == libc::BPF_ALU | libc::BPF_AND => value &= op.k,
            code if code == libc::BPF_JMP | libc::BPF_JA => next += op.k as usize,
            code if code == libc::BPF_JMP | libc::BPF_JEQ => next += branch(value == op.k),
            code if code == libc::BPF_JMP | libc::BPF_JGT => next += branch(value > op.k),
            code if code == libc::BPF_JMP | libc::BPF_JGE => next += branch(value >= op.k),
            code if code == libc::BPF_JMP | libc::BPF_JSET => next += branch(value & op.k != 0),
            code => panic!("unknown instruction {code:#x}"),
        }
    }
}

/// Calls that are witnessed for some arguments only, under `LEAST`: arguments that are, and arguments that are not.
fn by_argument() -> Vec<(&'static str, [u64; 6], [u64; 6])> {
    let at = |index: usize, value: i32| std::array::from_fn(|own| if own == index { value as u64 } else { 0 });
    let mut cases = vec![
        ("clone", at(0, libc::CLONE_NEWUSER), at(0, libc::SIGCHLD)),
        ("clone", at(0, libc::CLONE_NEWNET | libc::CLONE_THREAD), at(0, libc::CLONE_THREAD)),
        ("sendto", [0, 0, 0, 0, 1 << 32, 0], at(3, libc::MSG_NOSIGNAL)),
        ("sendto", at(3, libc::MSG_FASTOPEN), at(1, 1)),
        ("recvfrom", at(4, 1), at(1, 1)),
        // The kernel ignores the upper half of a request.
        ("ioctl", [0, 1 << 32 | 0x5412, 0, 0, 0, 0], at(1, libc::TIOCGWINSZ as i32)),
        // BTRFS_IOC_SUBVOL_CREATE, and FICLONE.
        ("ioctl", at(1, 0x5000_940E), at(1, 0x4004_9409)),
        ("fcntl", at(1, libc::F_SETOWN), at(1, libc::F_GETFL)),
        ("prctl", at(0, libc::PR_SET_DUMPABLE), at(0, libc::PR_SET_NAME)),
        ("seccomp", at(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32), at(0, 1)),
        ("rt_sigaction", [libc::SIGCHLD as u64, 1, 0, 0, 0, 0], [libc::SIGINT as u64, 1, 0, 0, 0, 0]),
        ("rt_sigaction", [libc::SIGUSR1 as u64, 1, 0, 0, 0, 0], [libc::SIGRTMIN() as u64, 1, 0, 0, 0, 0]),
        ("fcntl", at(1, F_SETSIG as i32), at(1, libc::F_SETFD)),
        ("prlimit64", [1, 0, 1, 0, 0, 0], at(2, 1)),
    ];
    for flag in [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC] {
        cases.push(("open", at(1, flag), at(1, libc::O_CLOEXEC)));
        cases.push(("openat", at(2, flag), at(2, libc::O_CLOEXEC)));
    }
    let on_a_process = "sched_setaffinity sched_setscheduler sched_setparam sched_setattr migrate_pages move_pages";
    cases.extend(on_a_process.split(' ').map(|name| (name, at(0, 1), at(0, 0))));
    cases
}

#[test]
fn the_program_carries_out_each_decision() {
    let cases = by_argument();
    for watch in [EVERYTHING, LEAST] {
        let filter = program(watch);
        for number in 0..1024 {
            let name = name_of(number).unwrap_or("an unknown call");
            let expected = match group_of(name).map(|group| group.decision) {
                None | Some(Decision::Absent) => ABSENT,
                Some(Decision::Allow) => ALLOW,
                Some(_) if matches!(name, "fork" | "vfork") && !watch.forks => ALLOW,
                Some(_) if matches!(name, "chdir" | "fchdir") && !WATCHES_STARTS => ALLOW,
                Some(_) if matches!(name, "dup2" | "dup3") => ALLOW,
                Some(_) if name == "dup" && !(WATCHES_STARTS && watch.reads) => ALLOW,
                Some(Decision::Witness | Decision::Probe | Decision::Stop) => NOTIFY,
            };
            let arguments = cases.iter().find(|case| case.0 == name).map_or([0; 6], |case| case.1);
            assert_eq!(action(&filter, NATIVE_ARCH, number as u32, arguments), expected, "{name}, {watch:?}");
        }
    }
}

#[test]
fn arguments_decide_which_calls_are_witnessed() {
    let [least, everything] = [LEAST, EVERYTHING].map(program);
    for (name, witnessed, unwatched) in by_argument() {
        let Ok(call) = name.parse::<Sysno>() else { continue };
        let under = |filter, arguments| action(filter, NATIVE_ARCH, call.id() as u32, arguments);
        assert_eq!((under(&least, witnessed), under(&least, unwatched)), (NOTIFY, ALLOW), "{name}");
        let reads_or_forks = name.starts_with("open") || (name == "clone" && unwatched[0] == libc::SIGCHLD as u64);
        assert_eq!(under(&everything, unwatched), if reads_or_forks { NOTIFY } else { ALLOW }, "{name}");
    }
}

#[test]
fn a_copy_is_witnessed_if_it_can_land_on_a_low_descriptor() {
    let [least, everything] = [LEAST, EVERYTHING].map(program);
    for number in 0..12 {
        let exactly = [Sysno::dup3].into_iter().chain("dup2".parse()).map(|call| (call, [number, 0], number >= 3));
        let at_least = [libc::F_DUPFD, libc::F_DUPFD_CLOEXEC].map(|how| (Sysno::fcntl, [how as u64, number], true));
        for (call, [second, third], can_reach) in exactly.chain(at_least) {
            let under = |filter| action(filter, NATIVE_ARCH, call.id() as u32, [1, second, third, 0, 0, 0]);
            let expected = if WATCHES_STARTS && can_reach && number < 10 { NOTIFY } else { ALLOW };
            assert_eq!((under(&everything), under(&least)), (expected, ALLOW), "{call} {second} {third}");
        }
    }
}

#[test]
fn every_32_bit_and_x32_call_goes_to_the_witness() {
    let (i386, arm) = (0x4000_0003, 0x4000_0028);
    for filter in [EVERYTHING, LEAST].map(program) {
        for number in 0..1024 {
            for (arch, number) in [(i386, number), (arm, number), (NATIVE_ARCH, number | X32_BIT)] {
                assert_eq!(action(&filter, arch, number, [0; 6]), NOTIFY, "{number:#x} on {arch:#x}");
            }
        }
        assert_eq!(action(&filter, NATIVE_ARCH, u32::MAX, [0; 6]), ABSENT, "a call that a tracer cancelled");
    }
}

#[test]
fn each_namespace_flag_alone_is_witnessed() {
    let filter = program(LEAST);
    for flag in (0..32).map(|bit| 1u32 << bit) {
        let expected = if flag & NAMESPACE_FLAGS == 0 { ALLOW } else { NOTIFY };
        let arguments = [flag.into(), 0, 0, 0, 0, 0];
        assert_eq!(action(&filter, NATIVE_ARCH, Sysno::clone.id() as u32, arguments), expected, "{flag:#x}");
    }
}

#[test]
fn a_tool_is_refused_what_a_step_would_be_asked_about() {
    let refused = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
    for bits in 0..8 {
        let tool = Tool { writes: bits & 1 != 0, forks: bits & 2 != 0, signals: bits & 4 != 0 };
        let filter = tool_program(tool);
        let with =
            |call: Sysno, third: i32| action(&filter, NATIVE_ARCH, call.id() as u32, [0, 0, third as u64, 0, 0, 0]);
        let allowed_if = |holds: bool| if holds { ALLOW } else { refused };
        assert_eq!([Sysno::socket, Sysno::setuid, Sysno::chdir].map(|call| with(call, 0)), [refused, refused, ALLOW]);
        let by_kind = [Sysno::mkdirat, Sysno::clone, Sysno::kill].map(|call| with(call, 0));
        assert_eq!(by_kind, [tool.writes, tool.forks, tool.signals].map(allowed_if), "{tool:?}");
        let opens = [libc::O_RDONLY, libc::O_TRUNC, libc::O_ACCMODE].map(|flags| with(Sysno::openat, flags));
        assert_eq!(opens, [ALLOW, refused, refused]);
    }
}
