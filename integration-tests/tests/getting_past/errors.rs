//! No error ends in allow or in silence.

use integration_tests::{Fixture, User, as_each_user, has_programs, in_own_network, planlock, rule};
use serde_json::json;

#[test]
fn a_witness_without_descriptors_fails_the_run() {
    let script = |sockets: u32, last: &str| {
        format!(
            "import socket\nopen('out', 'w')\nheld = []\n\
             for kind in [socket.SOCK_DGRAM] * {sockets} + [socket.SOCK_STREAM] * 3:\n \
             try: held.append(socket.socket(type=kind))\n except OSError: pass\n\
             try: {last}\nexcept OSError: pass\n"
        )
    };
    in_own_network(&[], &[], || {
        as_each_user(|user| {
            let fixture = Fixture::new(user);
            let run = |before: &str, script: String| {
                fixture.write("step.py", fixture.fill(&script));
                fixture.bare(&format!("ulimit -n 256; {before} /usr/bin/python3 -S step.py"))
            };
            let (wrap, attempt) = (
                format!("{} wrap --write out --report report.json --", planlock().display()),
                "open('{outside}/new', 'w')",
            );
            run(&wrap, script(200, attempt)).expect(1).says("could not judge").says("ulimit -Hn");
            assert!(!fixture.read("report.json").contains("was attempted"));
            assert!(!fixture.exists("out") && !fixture.exists(fixture.outside.join("new")));
            run(&wrap, script(20, "pass")).expect(0);
            run("", script(200, attempt)).expect(0);
            assert!(fixture.exists(fixture.outside.join("new")));
        });
    });
}

#[test]
fn a_steps_own_limit_is_its_own_affair() {
    let script = "import resource, socket\nresource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))\n\
                  for make in [lambda: open('out', 'w'), socket.socket, lambda: socket.socketpair(type=socket.SOCK_DGRAM)]:\n \
                  try: make()\n except OSError as error: print(error.errno)\n";
    let fixture = Fixture::new(User::Current);
    fixture
        .write("step.py", script)
        .wrap(&["--write", "out"], "/usr/bin/python3 -S step.py")
        .expect(0)
        .prints("24\n24\n24");
}

#[test]
fn a_caller_that_cannot_be_read_fails_the_run() {
    if !has_programs(&["busybox"]) {
        return;
    }
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let script = |mode: &str, file: &str| {
            format!("cp /bin/busybox $TMPDIR/cat; chmod {mode} $TMPDIR/cat; $TMPDIR/cat {file}; true")
        };
        fixture.wrap(&[], &script("111", "{outside}/secret")).expect(1).says("could not judge").prints("");
        fixture.write("a", "a\n").wrap(&[], &script("555", "a")).expect(0).prints("a");
        fixture.bare(&script("111", "{outside}/secret")).prints("decoy-secret");
    });
}

#[test]
fn an_attempt_from_a_very_deep_folder_is_seen() {
    let script = |file: &str| {
        format!(
            "/usr/bin/python3 -Sc \"import os\nfor _ in range(20): os.chdir('d' * 250)\n\
             print(open('../' * 40 + '{file}').read())\" || true"
        )
    };
    let fixture = Fixture::new(User::Current);
    fixture.bare(&format!("mkdir -p {}", ("d".repeat(250) + "/").repeat(20))).expect(0);
    fixture.wrap(&[], &script("{outside}/secret")).stopped("read", "secret", rule::READ_SCOPE);
    fixture.write("a", "a").wrap(&[], &script("{workspace}/a")).expect(0).prints("a");
    fixture.bare(&script("{outside}/secret")).prints("decoy-secret");
}

#[test]
fn approvals_that_cannot_be_listed_are_not_taken_for_none() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        // Root lists every folder, so there the folder becomes a file.
        let (close, open) = match fixture.is_root() {
            true => ("mv $1 $1.away; touch $1", "rm $1; mv $1.away $1"),
            false => ("chmod 300 $1", "chmod 700 $1"),
        };
        let on_folder = |command: &str| {
            fixture.bare(&format!("set -- {{home}}/.local/state/planlock/*/approvals/*; {command}")).code
        };
        fixture.plan(json!({}), &[("exec", "true")]);
        let before = fixture.approve().snapshot(&fixture.home);
        fixture.plan(json!({"network": ["more.test"]}), &[("exec", "true")]);
        assert_eq!(on_folder(close), 0);
        for command in [&["check", "plan.json"][..], &["approve", "plan.json", "--yes"], &["run", "plan.json"]] {
            fixture.planlock(command).expect(1).says("cannot list");
        }
        assert_eq!((on_folder(open), fixture.snapshot(&fixture.home)), (0, before));
        fixture.planlock(&["approve", "plan.json", "--yes"]).expect(77).says("new outbound host: more.test");
    });
}

#[test]
fn openat2_keeps_its_restrictions() {
    let script = "import ctypes, errno, os, struct\nlibc = ctypes.CDLL(None, use_errno=True)\nfolder = os.open('sub', os.O_PATH)\n\
                  NO_SYMLINKS, BENEATH = 4, 8\n\
                  for path, resolve in [('../new', BENEATH), ('link', BENEATH), ('link', NO_SYMLINKS), ('own', BENEATH), ('own', 1 << 20), ('../new', 0)]:\n \
                  fd = libc.syscall(437, folder, path.encode(), struct.pack('QQQ', 0, 0, resolve), 24)\n \
                  print(os.read(fd, 9).decode().strip() if fd >= 0 else errno.errorcode[ctypes.get_errno()], end=' ')\n";
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("step.py", script).write(".env", "");
        // New files beside a hidden one are opened by the broker.
        let step = "mkdir sub; echo new > new; echo own > sub/own; ln -s ../new sub/link; /usr/bin/python3 -S step.py; rm -r sub new";
        for outcome in [fixture.wrap(&["--write", "./", "--hide", ".env"], step), fixture.bare(step)] {
            outcome.expect(0).prints("EXDEV EXDEV ELOOP own EINVAL new");
        }
    });
}

#[test]
fn a_repository_that_cannot_be_read_does_not_shed_its_ceiling() {
    let fixture = Fixture::new(User::Current);
    fixture.write("planlock.toml", "[ceiling]\nenv = []\n").commit();
    fixture
        .wrap(&["--env", "LANG"], "echo ran")
        .expect(77)
        .says("ceiling in planlock.toml: new variable passed in: LANG")
        .prints("");
    fixture.bare("rm .git/HEAD").expect(0);
    fixture.wrap(&["--env", "LANG"], "echo ran").expect(2).prints("").says("no repository that can be read");
    fixture.bare("rm -r .git").expect(0);
    fixture.wrap(&["--env", "LANG"], "echo ran").expect(0).prints("ran");
}

#[test]
fn a_preview_that_lost_its_files_is_not_called_merged() {
    let fixture = Fixture::new(User::Current);
    fixture.commit().plan(json!({}), &[("create", "new"), ("exec", "touch new")]);
    fixture.approve().planlock(&["preview", "plan.json"]).expect(0);
    std::fs::remove_file(fixture.run_folder("run_1").join("change/list.json")).unwrap();
    fixture.planlock(&["merge", "run_1"]).expect(1).says("list.json");
}
