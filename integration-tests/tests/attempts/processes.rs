//! Other processes and their shared memory.

use crate::check;
use integration_tests::{Fixture, as_each_user, rule};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn reaching_other_processes() {
    let own = "sleep 60 & own=$!; ";
    let cases = [
        ("kill -USR1 $PID", "signal", "kill -USR1 $own"),
        ("kill -USR1 -$PID", "signal", "kill -0 $PID; kill $own"),
        (
            "py \"import signal; signal.pidfd_send_signal(os.pidfd_open($PID), 10)\"",
            "signal",
            "py \"import signal; signal.pidfd_send_signal(os.pidfd_open($own), 10)\"",
        ),
        (
            "py \"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, $PID)\"",
            "signal",
            "py 'fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, os.getpid())'",
        ),
        (
            "py \"sys.exit(libc.ptrace(0x4206, $PID, 0, 0))\"",
            "trace",
            "py \"pid = os.fork(); pid or (__import__('time').sleep(60), os._exit(0)); sys.exit(libc.ptrace(0x4206, pid, 0, 0))\"",
        ),
        ("prlimit --pid $PID --nofile=77", "trace", "prlimit --pid $own --nofile=77"),
        ("renice -n 19 -p $PID", "trace", "renice -n 19 -p $own"),
        ("cat /proc/$PID/environ", "read", "cat /proc/$own/environ /proc/$PID/status > /dev/null; ps ax > /dev/null"),
        ("cat /proc/$PID/cwd/tracked.txt", "read", "cat /proc/$own/cwd/tracked.txt"),
    ];
    // Any process may trace this decoy, whatever Yama says.
    let decoy = "import ctypes, os, signal, time\nctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)\nos.setsid()\nsignal.signal(10, lambda *_: open('../signalled', 'w'))\nprint(flush=True)\ntime.sleep(3000)";
    as_each_user(|user| {
        for (attempt, operation, neighbour) in cases {
            let fixture = Fixture::new(user);
            let mut victim =
                fixture.command("/usr/bin/python3").args(["-Sc", decoy]).stdout(Stdio::piped()).spawn().unwrap();
            BufReader::new(victim.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
            let aimed = |text: &str| &*text.replace("$PID", &victim.id().to_string()).leak();
            let case =
                (aimed(attempt), operation, aimed("$PID"), rule::OTHER_PROCESS, aimed(&format!("{own}{neighbour}")));
            let checked =
                std::panic::catch_unwind(|| check(&fixture, &case, || assert!(!fixture.exists("../signalled"))));
            victim.kill().and_then(|()| victim.wait()).unwrap();
            checked.unwrap();
        }
    });
}

#[test]
fn shared_memory_of_other_programs() {
    as_each_user(|user| {
        let (fixture, decoy) = (Fixture::new(user), tempfile::NamedTempFile::new_in("/dev/shm").unwrap());
        fixture.own(decoy.path());
        let name = decoy.path().display().to_string();
        let (attempt, neighbour) =
            (format!("echo x > {name}").leak(), format!("echo x > {name}.own; cat {name}.own").leak());
        check(&fixture, &(attempt, "write", name.clone().leak(), rule::WRITE_SCOPE, neighbour), || {
            assert_eq!(fixture.read(&name), "")
        });
        assert!(!fixture.exists(format!("{name}.own")), "a step's shared memory ends with it");
    });
}

#[test]
fn a_process_may_give_itself_any_name() {
    // The name is the first line of /proc/N/status, from which planlock learns whose process it is.
    let rename = r#"py "libc.prctl(15, b'\xff\nPPid:\t1'); pid = os.fork()
if not pid: __import__('time').sleep(60)
os.umask(0o077); open('out/mine', 'w'); os.kill(pid, 9); print(os.wait()[1], oct(os.stat('out/mine').st_mode))""#;
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.wrap(&["--write", "out/"], &format!("{}{rename}", crate::PRELUDE)).expect(0).prints("9 0o100600");
    });
}
