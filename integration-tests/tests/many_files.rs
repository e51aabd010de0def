//! Work on many files takes short cuts, which must give the results of the long way.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, as_each_user};
use serde_json::json;

/// Prints the same and leaves the same files, with and without the sandbox.
fn behaves_as_unconfined(program: &str, prints: &str) {
    as_each_user(|user| {
        let [bare, confined] = [(); 2].map(|()| Fixture::new(user));
        for fixture in [&bare, &confined] {
            fixture.write("out/old", "").write("work.py", program);
        }
        bare.bare("/usr/bin/python3 -S work.py").expect(0).prints(prints);
        confined.wrap(&["--write", "out/"], "/usr/bin/python3 -S work.py").expect(0).prints(prints);
        assert_eq!(confined.snapshot("out"), bare.snapshot("out"));
    });
}

#[test]
fn a_burst_of_new_files_keeps_flags_modes_errors_and_cpus() {
    let program = "
import errno, fcntl, os, resource
def error(*how):
    try: os.open(*how)
    except OSError as failure: return errno.errorcode[failure.errno]
os.mkdir('out/new')
cpus, seen = os.sched_getaffinity(0), set()
for n in range(600):
    if n == 200: os.umask(0o002)
    if n == 400: os.sched_setaffinity(0, cpus := {max(cpus)})
    fd = os.open(f'out/new/{n}', os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o777)
    seen.add((fd, os.get_inheritable(fd), fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND > 0, os.sched_getaffinity(0) == cpus))
    os.write(fd, b'%d' % n)
    os.close(fd)
    if n == 100:
        open('out/new/1', 'a').write('again')
        print(error('out/new/1', os.O_CREAT | os.O_EXCL), error('out/new/' + 'x' * 300, os.O_CREAT))
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limit[1]))
        print(error('out/new/1', os.O_WRONLY))
        resource.setrlimit(resource.RLIMIT_NOFILE, limit)
print(*seen)";
    behaves_as_unconfined(program, "EEXIST ENAMETOOLONG\nEMFILE\n(3, False, True, True)");
}

#[test]
fn a_relative_path_follows_the_folder_that_another_thread_chose() {
    let program = "
import os, queue, threading
top, wanted, done = os.getcwd(), queue.Queue(), queue.Queue()
def move():
    while True: done.put(os.chdir(wanted.get()))
threading.Thread(target=move, daemon=True).start()
for turn in range(30):
    os.mkdir(folder := f'{top}/out/{turn}')
    open('out/old' if turn == 0 else 'last', 'w')
    wanted.put(folder); done.get()
    for n in range(40): open(str(n), 'w').write(str(turn))
os.rename(folder, folder + '-moved')
open('moved', 'w')
os.mkdir('gone'); os.chdir('gone'); open('x', 'w'); os.remove('x'); os.rmdir('../gone'); os.mkdir(folder + '-moved/gone')
try: open('y', 'w')
except FileNotFoundError: print('gone')";
    behaves_as_unconfined(program, "gone");
}

const MANY: &str = "mkdir -p out/new/closed; cd out/new; for n in $(seq 700); do echo $n > $n; done; seq 9000 > large; \
                    echo x > closed/inner; echo x > unreadable; chmod 0 closed unreadable";

#[test]
fn each_of_many_files_is_listed_hashed_and_undone() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let before = fixture.write("out/old", "").snapshot("out");
        let outcome = fixture.run_plan(json!({"write": ["out/"]}), &[("exec", MANY)]);
        assert_eq!(outcome.expect(0).report["changes"].as_array().unwrap().len(), 705);
        let sealed = fixture.read(fixture.run_folder("run_1").join("undo/after.json"));
        let sums = fixture.bare("cd out/new; sha256sum [0-9]* large").stdout;
        assert_eq!(sums.lines().filter(|line| sealed.contains(&line[..64])).count(), 701);

        fixture.write("out/new/400", "mine\n").planlock(&["undo", "run_1"]).expect(1).says("out/new/400");
        fixture.write("out/new/400", "400\n").planlock(&["undo", "run_1"]).expect(0);
        assert_eq!(fixture.snapshot("out"), before);
    });
}

#[test]
fn a_widening_among_many_files_is_found() {
    as_each_user(|user| {
        for (name, code) in [("400", 77), ("large", 77), ("closed/inner", 77), ("unreadable", 77), ("other", 0)] {
            let fixture = Fixture::new(user);
            fixture.write("planlock.toml", format!("allow_lists = [\"out/new/{name}\"]\n")).commit();
            fixture.wrap(&["--write", "out/"], MANY).expect_or_blocked(code, &format!("out/new/{name} adds"));
            assert_eq!(fixture.exists("out/new"), code == 0, "{name}");
        }
    });
}
