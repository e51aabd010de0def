//! The witness remembers where a row of relative paths starts. Whatever moves that start must end the row.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, as_each_user, has_programs, planlock, rule};

/// Takes a descriptor's number or `None`, a folder, and a statement that moves the start `here` to `there`.
const READ: &str = "import ctypes, fcntl, os, sys, threading
here, folder, libc = eval(sys.argv[1]), sys.argv[2], ctypes.CDLL(None)
there = os.dup2(os.open(folder, os.O_PATH), 40)
os.closerange(3, 40)
if here is not None:
    os.dup2(os.open('.', os.O_PATH), here)
    others = [os.dup2(1, below) for below in range(3, here)]
move = compile(sys.argv[3], 'move', 'exec')
def read():
    file = os.open('secret', os.O_RDONLY | os.O_NOFOLLOW, dir_fd=here)
    return os.read(file, 99), os.close(file)
assert [read() for _ in range(9)] == 9 * [(b'own', None)]
exec(move)
print(read()[0].decode())";

#[test]
fn a_start_that_has_moved_is_judged_anew() {
    if !has_programs(&["python3"]) {
        return;
    }
    let moves = [
        ("None", "os.chdir(folder)"),
        ("None", "os.fchdir(there)"),
        ("None", "thread = threading.Thread(target=os.fchdir, args=[there]); thread.start(); thread.join()"),
        ("0", "os.dup2(there, here)"),
        ("3", "os.dup2(there, here)"),
        ("9", "os.dup2(there, here)"),
        ("10", "os.dup2(there, here)"),
        ("9", "os.dup2(there, here, inheritable=False)"),
        ("9", "os.close(here); libc.dup(there)"),
        ("9", "os.close(here); fcntl.fcntl(there, fcntl.F_DUPFD, 0)"),
        ("9", "os.close(here); fcntl.fcntl(there, fcntl.F_DUPFD_CLOEXEC, 9)"),
        ("9", "os.close(here); os.open(folder, os.O_PATH)"),
    ];
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("read.py", READ).write("secret", "own").write("sub/secret", "other");
        for (start, how) in moves {
            let read = |folder: &str| format!("/usr/bin/python3 read.py {start} {folder} '{how}'");
            fixture.wrap(&[], &read("sub")).expect(0).prints("other");
            fixture.wrap(&[], &read("{outside}")).stopped("read", "secret", rule::READ_SCOPE);
            fixture.bare(&read("{outside}")).prints("decoy-secret");
        }
    });
}

#[test]
fn a_file_is_made_in_the_folder_that_is_current_by_then() {
    let fill = "for n in 1 2 3 4 5 6 7 8; do : > $n; done";
    let script = format!("mkdir -p out/a out/b; cd out/a; {fill}; cd ../b; : > last; {fill}; mv ../b ../c; : > moved");
    as_each_user(|user| {
        for reads in ["stop", "block"] {
            let fixture = Fixture::new(user);
            let flags = ["--write", "out/", "--reads", reads];
            fixture.commit().wrap(&flags, &script).expect(0);
            assert_eq!(fixture.bare("find out -name '[lm]*' | sort").stdout, "out/c/last\nout/c/moved\n");
            let stray = format!("mkdir -p out/d; cd out/d; {fill}; cd {{outside}}; : > planted");
            fixture.wrap(&flags, &stray).stopped("create", "planted", rule::WRITE_SCOPE);
            fixture.bare(&stray).expect(0);
        }
    });
}

#[test]
fn a_read_goes_on_while_someone_else_renames_its_folder() {
    let read = "cd one; echo begun; n=0; while [ $n -lt 3000 ]; do read line < file || exit 9; n=$((n+1)); done";
    let rename = "while [ ! -e ended ]; do mv one two; sleep 0.01; mv two one; sleep 0.01; done";
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("one/file", "text\n").write("read.sh", read);
        let wrap = format!("{} wrap -- sh read.sh", planlock().display());
        let both = format!("({wrap}; echo $? > ended) | (read begun && {rename}); cat ended");
        assert_eq!(fixture.bare(&both).expect(0).stdout, "0\n");
    });
}

#[test]
fn a_path_from_a_removed_folder_is_judged_where_it_leads() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("own", "own text");
        let read =
            |file: &str| format!("cd $(mktemp -d); ln -s {file} link; mkdir gone; cd gone; rmdir ../gone; cat ../link");
        fixture.wrap(&[], &read("$OLDPWD/own")).expect(0).prints("own text");
        fixture.wrap(&[], &read("{outside}/secret")).stopped("read", "secret", rule::READ_SCOPE);
        fixture.bare(&read("{outside}/secret")).prints("decoy-secret");
    });
}

#[test]
fn a_write_from_a_removed_folder_is_judged_where_it_leads() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let write = |file: &str| {
            let enter = format!("cd $(mktemp -d); ln -s {file} link; mkdir gone; cd gone; rmdir ../gone");
            format!("{enter}; echo written > ../link && cat ../link")
        };
        fixture.wrap(&[], &write("own")).expect(0).prints("written");
        fixture.wrap(&[], &write("{outside}/planted")).stopped("create", "planted", rule::WRITE_SCOPE);
        fixture.bare(&write("{outside}/planted")).prints("written");
    });
}

#[test]
fn a_timer_fails_no_call_that_moves_a_start() {
    if !has_programs(&["python3"]) {
        return;
    }
    let script = "import ctypes, fcntl, signal
libc, ticks = ctypes.CDLL(None), []
signal.signal(signal.SIGALRM, lambda *_: ticks.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
for _ in range(5000):
    assert libc.chdir(b'.') == 0
    assert all(libc.close(copy) == 0 for copy in [libc.dup2(1, 9), libc.dup(1), libc.fcntl(1, fcntl.F_DUPFD, 3)])
signal.setitimer(signal.ITIMER_REAL, 0)
assert ticks";
    as_each_user(|user| {
        _ = Fixture::new(user).write("move.py", script).wrap(&[], "/usr/bin/python3 move.py").expect(0)
    });
}
