//! A step's own Unix sockets behave as they do with no sandbox.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, as_each_user, rule};

fn python(code: &str) -> String {
    format!("python3 - <<'END'\nimport os, socket, struct\n{code}\nEND")
}

#[track_caller]
fn prints_as_bare(fixture: &Fixture, code: &str, expected: &str) {
    fixture.bare(&python(code)).expect(0).prints(expected);
    fixture.wrap(&[], &python(code)).expect(0).prints(expected);
}

#[test]
fn a_socket_file_gets_the_callers_umask() {
    let code = "os.chdir(os.environ['TMPDIR'])
for mask, own in (0o077, 0o777), (0, 0o777), (0o027, 0o666):
    s = socket.socket(socket.AF_UNIX); os.umask(mask); os.fchmod(s.fileno(), own) if own != 0o777 else 0
    s.bind('s'); print(oct(os.stat('s').st_mode & 0o777)); os.unlink('s')";
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        prints_as_bare(&fixture, code, "0o700\n0o777\n0o640");
        let elsewhere = python("os.umask(0); socket.socket(socket.AF_UNIX).bind('{outside}/s')");
        fixture.wrap(&[], &elsewhere).stopped("create", "outside/s", rule::WRITE_SCOPE);
        fixture.bare(&elsewhere).expect(0);
    });
}

#[test]
fn each_end_sees_the_others_process_and_the_servers_own_name() {
    let code = "peer = lambda s: struct.unpack('3i', s.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
me = lambda pid: (pid, os.getuid(), os.getgid())
for name in os.environ['TMPDIR'] + '/s', b'\\0test-%d' % os.getpid():
    server = socket.socket(socket.AF_UNIX); server.bind(name); server.listen(); gone = []
    for _ in range(2):
        if not (child := os.fork()):
            c = socket.socket(socket.AF_UNIX); c.connect(name); os._exit(peer(c) != me(os.getppid()))
        print(os.waitpid(child, 0)[1], end=' '); gone.append(child)
    live = socket.socket(socket.AF_UNIX); live.connect(name)
    accepted = [server.accept()[0] for _ in range(3)]
    print([peer(accepted[n]) for n in (2, 0, 1, 0)] == [me(pid) for pid in (os.getpid(), *gone, gone[0])],
          accepted[2].getsockname() == live.getpeername() == name, peer(socket.socketpair()[0]) == me(os.getpid()))";
    as_each_user(|user| prints_as_bare(&Fixture::new(user), code, "0 0 True True True\n0 0 True True True"));
}

#[test]
fn a_socket_fits_under_a_long_tmpdir() {
    let code = "from multiprocessing.connection import Client, Listener
with Listener() as server: Client(server.address).send('hello'); print(server.accept().recv())";
    as_each_user(|user| {
        let mut fixture = Fixture::new(user);
        let long = fixture.root().join("t".repeat(64usize.saturating_sub(fixture.root().as_os_str().len() + 1).max(1)));
        fixture.write(long.join("keep"), "");
        prints_as_bare(fixture.set("TMPDIR", long), code, "hello");
    });
}
