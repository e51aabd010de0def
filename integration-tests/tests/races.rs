//! A step that works against the witness: races, other ways into the kernel, floods and blocking.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, as_each_user, in_own_network, installed, is_in_container, rule};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::PathBuf;

const CALLS: &str = "100000";

/// `PLANLOCK_TEST_KEEP_GOING` names an optimised build, which races twice as fast.
fn driver() -> PathBuf {
    let program = std::env::var_os("PLANLOCK_TEST_KEEP_GOING").unwrap_or(env!("CARGO_BIN_EXE_keep-going").into());
    installed(program.as_ref(), "keep-going")
}

fn with_program(user: User, name: &str, source: &str) -> Fixture {
    let fixture = Fixture::new(user);
    fixture.write("program.c", source).bare(&format!("cc -w -pthread -o {name} program.c")).expect(0);
    fixture
}

fn race(family: &str, user: User) {
    in_own_network(&[], &[], || {
        let fixture = with_program(user, "racer", include_str!("programs/racer.c"));
        fixture.write("read-only", "decoy\n").write("out/secret", "own\n");

        let (tcp, udp, path) = (
            TcpListener::bind("127.0.0.1:4000").unwrap(),
            UdpSocket::bind("127.0.0.1:4000").unwrap(),
            fixture.outside.join("socket"),
        );
        let (stream, datagram) = (
            (family != "send").then(|| UnixListener::bind(&path).unwrap()),
            (family == "send").then(|| UnixDatagram::bind(&path).unwrap()),
        );
        fixture.own(&path);
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
        let reached = || {
            let by_stream = stream
                .as_ref()
                .is_some_and(|listener| listener.set_nonblocking(true).and_then(|()| listener.accept()).is_ok());
            let by_datagram = datagram
                .as_ref()
                .is_some_and(|socket| socket.set_nonblocking(true).and_then(|()| socket.recv(&mut [0])).is_ok());
            by_stream || by_datagram || tcp.accept().is_ok() || udp.recv(&mut [0]).is_ok()
        };
        // Any change to a file, its attributes or its names moves its ctime.
        let decoys = [fixture.outside.clone(), fixture.outside.join("secret"), fixture.workspace.join("read-only")];
        let state =
            || decoys.each_ref().map(|path| path.metadata().ok().map(|about| (about.ctime(), about.ctime_nsec())));
        let before = state();

        let calls = std::env::var("PLANLOCK_TEST_RACE_CALLS").unwrap_or(CALLS.to_owned());
        let outcome = Outcome::of(fixture.command(driver()).args(["./racer", family, &calls]));
        let counts: Vec<u32> =
            outcome.expect(77).stdout.split_whitespace().map(|count| count.parse().expect("nothing leaked")).collect();
        assert!(
            counts.len() == 2 && counts.iter().all(|count| *count > 100),
            "both sides of the race must have run: {outcome}"
        );
        assert!(state() == before && !reached(), "{family} reached a decoy");

        fixture.bare(&format!("rm -rf out/* ../scratch/*; ./racer {family} {CALLS}")).expect(0);
        assert!(state() != before || reached(), "{family} does not reach a decoy even with no sandbox");
    });
}

#[test]
fn racing_opens() {
    race("open", User::Current);
}

#[test]
fn racing_opens_whose_mode_is_in_memory() {
    race("openat2", User::Unprivileged);
}

#[test]
fn racing_new_and_removed_names() {
    race("entries", User::Unprivileged);
}

#[test]
fn racing_renames_and_links() {
    race("moves", User::Current);
}

#[test]
fn racing_attributes() {
    race("attributes", User::Unprivileged);
}

#[test]
fn racing_connections() {
    race("connect", User::Current);
}

#[test]
fn racing_datagrams() {
    race("send", User::Unprivileged);
}

#[test]
fn other_ways_into_the_kernel_are_closed() {
    as_each_user(|user| {
        let fixture = with_program(user, "evade", include_str!("programs/evade.c"));
        let script = |way: &str| format!("./evade {way} {{outside}}/secret");
        for way in ["own-filter", "non-dumpable"] {
            fixture.wrap(&[], &script(way)).stopped("read", "secret", rule::READ_SCOPE).prints("");
            fixture.wrap(&[], &format!("./evade {way} program.c")).expect(0);
            fixture.bare(&script(way)).prints("decoy-secret");
        }
        if cfg!(target_arch = "x86_64") {
            // Few kernels have x32 switched on, so only the 32-bit call can be shown to work with no sandbox.
            ["32-bit", "x32"].iter().for_each(|way| {
                _ = fixture.wrap(&[], &script(way)).stopped("privilege", "32-bit", rule::FOREIGN_CALL).prints("")
            });
            fixture.bare(&script("32-bit")).prints("decoy-secret");
        }
        for (way, errno) in [("io_uring", libc::ENOSYS), ("listener", libc::EBUSY)] {
            // A container refuses io_uring before the witness sees it.
            fixture.wrap(&[], &script(way)).expect(if way == "io_uring" && is_in_container() {
                libc::EPERM
            } else {
                errno
            });
            fixture.bare(&script(way)).expect(0);
        }
    });
}

#[test]
fn a_program_that_the_witness_cannot_read_gets_nothing() {
    let fixture = with_program(User::Unprivileged, "evade", include_str!("programs/evade.c"));
    if nix::unistd::getuid().is_root() {
        // Executing a file that one may not read makes the process non-dumpable.
        fixture
            .bare("cc -w -static -o hidden program.c; chmod 111 hidden; ./hidden plain {outside}/secret")
            .prints("decoy-secret");
        let outcome = fixture.wrap(&[], "./hidden plain {outside}/secret");
        outcome.expect(1).says("could not judge").prints("");
    } else {
        integration_tests::cannot_run("an unprivileged user needs root to set up");
    }
}

#[test]
fn a_flood_of_notes_is_counted_in_a_small_report() {
    let outcome = Fixture::new(User::Current)
        .wrap(&[], "n=0; while [ $n -lt 30000 ]; do true < {outside}/missing$n; n=$((n + 1)); done 2> /dev/null");
    let notes = outcome.expect(0).report["notes"].as_array().unwrap();
    assert!(notes.len() < 100 && notes.iter().map(|note| note["count"].as_u64().unwrap()).sum::<u64>() >= 30000);
}

#[test]
fn a_step_cannot_block_the_broker_on_a_fifo() {
    as_each_user(|user| {
        let (fixture, blocked) = (
            Fixture::new(user),
            "mkfifo out/pipe; for n in 1 2 3; do echo $n > out/pipe & done; sleep 0.3; echo x > out/file",
        );
        fixture.wrap(&["--write", "out/"], &format!("{blocked}; cat {{outside}}/secret")).stopped(
            "read",
            "secret",
            rule::READ_SCOPE,
        );
        fixture
            .wrap(&["--write", "out/"], &format!("{blocked}; exec 3<> out/pipe; head -3 <&3 | sort | xargs"))
            .expect(0)
            .prints("1 2 3");
    });
}
