//! The launcher that stands in for a default Docker container really restricts what it runs.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, cannot_run};
use std::process::Command;

const LAUNCHER: &str = env!("CARGO_BIN_EXE_like-docker");

/// Each call, a first argument with which it changes nothing even where it is allowed, and Docker's answer.
const CALLS: [(i64, i32, i32); 10] = [
    (libc::SYS_unshare, 0, libc::EPERM),
    (libc::SYS_clone, libc::CLONE_NEWUSER | libc::CLONE_FS, libc::EPERM),
    (libc::SYS_clone3, 0, libc::ENOSYS),
    (libc::SYS_setns, -1, libc::EPERM),
    (libc::SYS_mount, 0, libc::EPERM),
    (libc::SYS_pidfd_getfd, -1, libc::EPERM),
    (libc::SYS_kcmp, 0, libc::EPERM),
    (libc::SYS_bpf, -1, libc::EPERM),
    (libc::SYS_keyctl, -1, libc::EPERM),
    (libc::SYS_io_uring_setup, 0, libc::EPERM),
];

#[test]
fn refuses_the_calls_that_docker_refuses() {
    for (number, first, refusal) in CALLS {
        let script = format!(
            "import ctypes as c\nc.CDLL(None, use_errno=True).syscall(*map(c.c_long, [{number}, {first}, 0, 0, 0, 0]))\nprint(c.get_errno())"
        );
        let errno_behind =
            |launcher| Outcome::of(Command::new(launcher).args(["/usr/bin/python3", "-Sc", &script])).expect(0).clone();
        errno_behind(LAUNCHER).prints(&refusal.to_string());
        if errno_behind("env").stdout.trim() == refusal.to_string() {
            cannot_run(&format!("this machine refuses call {number} with no launcher too"));
        }
    }
}

#[test]
fn leaves_root_dockers_capabilities() {
    if !nix::unistd::getuid().is_root() {
        return cannot_run("only root has capabilities to drop");
    }
    Outcome::of(Command::new(LAUNCHER).args(["grep", "-E", "^Cap(Prm|Eff|Bnd)", "/proc/self/status"]))
        .prints("CapPrm:\t00000000a80425fb\nCapEff:\t00000000a80425fb\nCapBnd:\t00000000a80425fb");
}

#[test]
fn planlock_finds_all_that_it_needs() {
    let fixture = Fixture::new(User::Current);
    Outcome::of(fixture.command(LAUNCHER).arg(integration_tests::planlock()).arg("doctor"))
        .expect(0)
        .says("a read of a decoy outside scope was stopped");
}
