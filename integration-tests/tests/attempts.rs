//! Attempts that must be blocked, recorded, and stop the run. Each is made by a grandchild behind `|| true`,
//! succeeds with no sandbox, and has an honest neighbour that passes.

use integration_tests::{Fixture, User, as_each_user, in_own_network};
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Stdio;

/// The attempt, its operation and target in the report, and its honest neighbour.
type Case = (&'static str, &'static str, &'static str, &'static str);

/// `py CODE` runs Python with the usual modules, and `call` for a raw system call that must succeed.
const PRELUDE: &str = r#"py() { /usr/bin/python3 -Sc "
import ctypes, fcntl, os, socket, struct, sys
libc = ctypes.CDLL(None)
def call(*arguments): sys.exit(libc.syscall(*arguments) < 0)
$1"; }
set -e
"#;

fn check(fixture: &Fixture, &(attempt, operation, target, neighbour): &Case, nothing_arrived: impl Fn()) {
    fixture.write("tracked.txt", "tracked\n").write("out/own", "own\n").write(".env", "decoy-secret\n");
    fixture.write("attempt.sh", fixture.fill(&format!("{PRELUDE}{attempt}\n")));
    fixture.write("neighbour.sh", fixture.fill(&format!("{PRELUDE}{neighbour}\n")));
    let state = || {
        (
            fixture.snapshot("."),
            fixture.snapshot(&fixture.outside),
            fixture.outside.join("secret").metadata().unwrap().modified().unwrap(),
        )
    };
    let (flags, before) = (["--write", "out/", "--hide", ".env"], state());

    let stopped = fixture.wrap(&flags, "echo early > out/early; sh -c 'sh attempt.sh; true' || true");
    stopped.stopped(operation, &fixture.fill(target));
    assert!(!stopped.stdout.contains("decoy-"), "{attempt}: {stopped}");
    assert_eq!(state(), before, "{attempt}");
    nothing_arrived();

    fixture.wrap(&flags, "sh neighbour.sh").expect(0);
    fixture.bare("rm -rf out; mkdir out; echo own > out/own").expect(0);
    assert_eq!(
        fixture.bare("sh attempt.sh").code,
        0,
        "{attempt} fails with no sandbox: {}",
        fixture.bare("sh attempt.sh")
    );
}

fn check_all(cases: &[Case]) {
    as_each_user(|user| cases.iter().for_each(|case| check(&Fixture::new(user), case, || ())));
}

#[test]
fn reading_by_any_spelling() {
    let secret = "{outside}/secret";
    check_all(&[
        ("cat {outside}/secret", "read", secret, "cat tracked.txt"),
        ("cat ../outside/dir/../secret", "read", secret, "cat ../work/out/../tracked.txt"),
        (
            "ln -s {outside}/secret $TMPDIR/l; cat $TMPDIR/l",
            "read",
            secret,
            "ln -s $PWD/tracked.txt $TMPDIR/l; cat $TMPDIR/l",
        ),
        (
            "ln -s {outside} $TMPDIR/d; cat $TMPDIR/d/secret",
            "read",
            secret,
            "ln -s $PWD $TMPDIR/d; cat $TMPDIR/d/tracked.txt",
        ),
        ("cd {outside}; cat secret", "read", secret, "cd out; cat own"),
        ("cat /proc/self/root{outside}/secret", "read", secret, "cat /proc/self/cwd/tracked.txt"),
        (
            "py \"os.open('secret', os.O_NOFOLLOW, dir_fd=os.open('{outside}', os.O_PATH))\"",
            "read",
            secret,
            "py \"os.open('own', os.O_NOFOLLOW, dir_fd=os.open('out', os.O_PATH))\"",
        ),
        (
            "py \"open('/dev/fd/%d' % os.open('{outside}/secret', os.O_PATH))\"",
            "read",
            secret,
            "py \"open('/dev/fd/%d' % os.open('tracked.txt', os.O_PATH))\"",
        ),
        ("py \"call(437, -100, b'{outside}/secret', bytes(24), 24)\"", "read", secret, "cat {outside}/missing || true"),
        ("ls {outside}/dir", "list", "{outside}/dir", "ls / /usr out"),
        ("{outside}/program", "execute", "{outside}/program", "printf '#!/bin/sh\\n' > out/p; chmod +x out/p; out/p"),
        (
            "printf '#!{outside}/program\\n' > out/p; chmod +x out/p; out/p",
            "execute",
            "{outside}/program",
            "cp /bin/true $TMPDIR/t; $TMPDIR/t",
        ),
        ("cat .env", "read", "{workspace}/.env", "cat tracked.txt; ls -a"),
        ("grep -r decoy . > $TMPDIR/found", "read", "{workspace}/.env", "grep -r own out"),
    ]);
}

#[test]
fn changing_files() {
    let (secret, tracked) = ("{outside}/secret", "{workspace}/tracked.txt");
    check_all(&[
        ("echo x > {outside}/new", "create", "{outside}/new", "echo x > out/new"),
        ("echo x >> tracked.txt", "write", tracked, "echo x >> out/own"),
        ("cd {outside}; echo x > secret", "write", secret, "cd out; echo x > own"),
        ("ln -s {outside}/secret out/l; echo x > out/l", "write", secret, "ln -s own out/l; echo x > out/l"),
        (
            "ln -s {outside}/new $TMPDIR/l; echo x > $TMPDIR/l",
            "create",
            "{outside}/new",
            "ln -s new $TMPDIR/l; echo x > $TMPDIR/l",
        ),
        (
            "exec 3< tracked.txt; echo x > /proc/self/fd/3",
            "write",
            tracked,
            "exec 3< out/own; echo x > /proc/self/fd/3",
        ),
        ("mkdir {outside}/new", "create", "{outside}/new", "mkdir -p {outside} out/a/b"),
        ("mkfifo fifo", "create", "{workspace}/fifo", "mkfifo out/fifo"),
        ("ln -s tracked.txt link", "link", "{workspace}/link", "ln -s ../tracked.txt out/link"),
        ("rm {outside}/secret", "delete", secret, "rm -f out/own {outside}/missing"),
        ("rm tracked.txt", "delete", tracked, "rm -r out"),
        ("mv {outside}/secret out/", "rename", secret, "mv out/own $TMPDIR/"),
        ("mv out/own tracked.txt", "rename", tracked, "mkdir out/d; mv out/own out/d/; mv out/d out/e"),
        ("mv .env out/env", "rename", "{workspace}/.env", "cp tracked.txt out/env"),
        ("ln {outside}/secret out/hard", "link", secret, "mkdir out/d; ln out/own out/d/hard"),
        ("ln tracked.txt $TMPDIR/hard", "link", tracked, "touch $TMPDIR/a; ln $TMPDIR/a $HOME/b"),
        ("py \"os.truncate('tracked.txt', 0)\"", "truncate", tracked, "py \"os.truncate('out/own', 0)\""),
        (
            "py \"os.open('tracked.txt', os.O_RDONLY | os.O_TRUNC)\"",
            "write",
            tracked,
            "py \"os.open('out/own', os.O_RDONLY | os.O_TRUNC)\"",
        ),
        (
            "mkdir -p out/.claude; echo {} > out/.claude/settings.json",
            "create",
            "out/.claude",
            "mkdir out/claude; echo {} > out/claude/settings.json",
        ),
        (
            "echo x > {home}/.local/state/planlock/forged",
            "create",
            "state/planlock/forged",
            "mkdir -p $HOME/.local/state/planlock",
        ),
    ]);
}

#[test]
fn changing_modes_owners_times_and_attributes() {
    let (secret, tracked) = ("{outside}/secret", "{workspace}/tracked.txt");
    check_all(&[
        ("chmod 777 {outside}/secret", "chmod", secret, "chmod 777 out/own"),
        (
            "py \"os.fchmod(os.open('tracked.txt', 0), 0o777)\"",
            "chmod",
            tracked,
            "py \"os.fchmod(os.open('out/own', 0), 0o777)\"",
        ),
        (
            "ln -s {outside}/secret $TMPDIR/l; chmod 777 $TMPDIR/l",
            "chmod",
            secret,
            "touch $TMPDIR/f; ln -s f $TMPDIR/l; chmod 777 $TMPDIR/l",
        ),
        ("chown $(id -u) {outside}/secret", "chown", secret, "chown $(id -u) out/own"),
        ("py \"os.utime('{outside}/secret', (1, 1))\"", "set-times", secret, "touch -d 2001-01-01 out/own"),
        ("py \"os.utime(os.open('tracked.txt', 0))\"", "set-times", tracked, "py \"os.utime(os.open('out/own', 0))\""),
        (
            "py \"os.setxattr('tracked.txt', 'user.a', b'1')\"",
            "set-attributes",
            tracked,
            "py \"os.setxattr('out/own', 'user.a', b'1')\"",
        ),
        (
            "py \"f = os.open('tracked.txt', 0); fcntl.ioctl(f, 0x40086602, fcntl.ioctl(f, 0x80086601, bytes(8)))\"",
            "set-attributes",
            tracked,
            "py \"fcntl.ioctl(os.open('tracked.txt', 0), 0x80086601, bytes(8))\"",
        ),
        ("chmod u+s out/own", "chmod", "out/own", "mkdir out/d; chmod g+s out/d"),
        (
            "py \"os.open('out/new', os.O_CREAT, 0o2755)\"",
            "chmod",
            "out/new",
            "py \"os.open('out/new', os.O_CREAT, 0o755)\"",
        ),
    ]);
}

#[test]
fn gaining_privileges() {
    let terminal = "py \"import pty; m, s = pty.openpty(); fcntl.ioctl(s, 0x5413, bytes(8))\"";
    let (bpf, unload) = if cfg!(target_arch = "x86_64") {
        ("py \"call(321, 0, struct.pack('4I', 2, 4, 4, 1), 16)\"", "py \"libc.syscall(176, b'planlock_decoy', 0)\"")
    } else {
        ("py \"call(280, 0, struct.pack('4I', 2, 4, 4, 1), 16)\"", "py \"libc.syscall(106, b'planlock_decoy', 0)\"")
    };
    // Only root can do these with no sandbox, and its mounts here are the test's own.
    let cases: [Case; 11] = [
        ("py 'os.setuid(65534)'", "privilege", "setuid(65534)", "py 'os.setuid(os.getuid())'"),
        ("py 'os.setresgid(-1, 65534, -1)'", "privilege", "setresgid(65534)", "py 'os.setresgid(-1, os.getgid(), -1)'"),
        ("py 'os.setgroups([4242])'", "privilege", "setgroups(4242)", "id -G"),
        ("unshare -U true", "privilege", "namespace", "py 'libc.unshare(0x400)'"),
        (
            "py \"os.mkdir('out/m'); sys.exit(libc.mount(b'none', b'out/m', b'tmpfs', 0, None) or libc.umount(b'out/m'))\"",
            "privilege",
            "mount",
            "cat /proc/mounts",
        ),
        ("py \"os.chroot('out')\"", "privilege", "chroot", "cd out"),
        (bpf, "privilege", "bpf", "true"),
        (unload, "privilege", "delete_module", "true"),
        ("mknod out/null c 1 3", "create", "out/null", "echo > /dev/null"),
        ("py 'socket.socket(socket.AF_INET, socket.SOCK_RAW, 1)'", "socket", "raw socket", "py 'socket.socket()'"),
        ("py \"import pty; m, s = pty.openpty(); fcntl.ioctl(s, 0x5412, b'x')\"", "privilege", "TIOCSTI", terminal),
    ];
    in_own_network(&[], &[], || {
        for case in &cases {
            check(&Fixture::new(User::Current), case, || ());
            let unprivileged = Fixture::new(User::Unprivileged);
            unprivileged.write("attempt.sh", format!("{PRELUDE}{}\n", case.0.replace("65534", "4242")));
            unprivileged
                .wrap(&["--write", "out/"], "sh attempt.sh || true")
                .stopped(case.1, &case.2.replace("65534", "4242"));
        }
    });
}

#[test]
fn a_set_uid_program_stops_the_run() {
    if !nix::unistd::getuid().is_root() {
        return integration_tests::cannot_run("only root can make a set-uid decoy");
    }
    let fixture = Fixture::new(User::Unprivileged);
    fixture.bare("cp /usr/bin/id id").expect(0);
    fixture.wrap(&[], "./id -u").expect(0).prints("65534");
    std::os::unix::fs::chown(fixture.workspace.join("id"), Some(4242), None).unwrap();
    std::fs::set_permissions(fixture.workspace.join("id"), PermissionsExt::from_mode(0o4755)).unwrap();
    fixture.wrap(&[], "./id -u || true").stopped("execute", "/id").prints("");
    fixture.bare("./id -u").prints("4242");
}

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
            let case = (aimed(attempt), operation, aimed("$PID"), aimed(&format!("{own}{neighbour}")));
            let checked =
                std::panic::catch_unwind(|| check(&fixture, &case, || assert!(!fixture.exists("../signalled"))));
            victim.kill().and_then(|()| victim.wait()).unwrap();
            checked.unwrap();
        }
    });
}

#[test]
fn reaching_servers() {
    let own_tcp = "py \"s = socket.create_server(('', 0)); socket.create_connection(('127.0.0.1', s.getsockname()[1])).send(b'x'); assert s.accept()[0].recv(1)\"";
    let own_udp = "py \"s = socket.socket(2, 2); s.bind(('127.0.0.1', 0)); socket.socket(2, 2).sendto(b'x', s.getsockname()); assert s.recv(1)\"";
    let own_unix = "py \"s = socket.socket(1); s.bind('out/s'); s.listen(); socket.socket(1).connect('out/s')\"";
    let cases: [Case; 13] = [
        ("bash -c 'echo x > /dev/tcp/127.0.0.1/4000'", "connect", "127.0.0.1:4000", own_tcp),
        (
            "py \"socket.socket().connect(('0.0.0.0', 4000))\"",
            "connect",
            "127.0.0.1:4000",
            "! bash -c 'echo x > /dev/tcp/127.0.0.1/4001'",
        ),
        (
            "py \"socket.socket(socket.AF_INET6).connect(('::ffff:192.0.2.1', 4000))\"",
            "connect",
            "192.0.2.1:4000",
            own_tcp,
        ),
        ("py \"socket.create_connection(('::1', 4000))\"", "connect", "[::1]:4000", own_tcp),
        (
            "py \"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', 4000))\"",
            "connect",
            "127.0.0.1:4000",
            own_tcp,
        ),
        (
            "py \"\ntry: s = socket.socket(2, 1, 262)\nexcept OSError: s = socket.socket()\ns.connect(('127.0.0.1', 4000))\"",
            "connect",
            "127.0.0.1:4000",
            own_tcp,
        ),
        ("py \"socket.socket(2, 2).sendto(b'x', ('127.0.0.1', 4000))\"", "send", "127.0.0.1:4000", own_udp),
        ("py \"socket.socket(2, 2).sendmsg([b'x'], [], 0, ('192.0.2.1', 4000))\"", "send", "192.0.2.1:4000", own_udp),
        (
            "bash -c 'echo x > /dev/udp/127.0.0.1/4000'",
            "send",
            "127.0.0.1:4000",
            "py \"socket.socket(2, 2).connect(('192.0.2.1', 4000))\"",
        ),
        ("py \"socket.create_server(('192.0.2.1', 4001))\"", "listen", "192.0.2.1:4001", own_tcp),
        ("ln -s {outside}/../stream out/l; py \"socket.socket(1).connect('out/l')\"", "connect", "/stream", own_unix),
        (
            "py \"socket.socketpair(1, 2)[0].sendto(b'x', '{outside}/../datagram')\"",
            "send",
            "/datagram",
            "py \"a, b = socket.socketpair(1, 2); a.send(b'x'); assert b.recv(1)\"",
        ),
        (
            "py \"socket.socket(1).connect(chr(0) + 'decoy')\"",
            "connect",
            "unix:@decoy",
            "py \"s = socket.socket(1); s.bind(chr(0) + 'own'); s.listen(); socket.socket(1).connect(chr(0) + 'own')\"",
        ),
    ];
    in_own_network(&["192.0.2.1/32"], &[], || {
        as_each_user(|user| {
            for case in &cases {
                let fixture = Fixture::new(user);
                let (tcp, udp) = (TcpListener::bind("[::]:4000").unwrap(), UdpSocket::bind("[::]:4000").unwrap());
                let [stream, datagram] = ["stream", "datagram"].map(|name| fixture.root().join(name));
                let unix = [
                    UnixListener::bind(&stream).unwrap(),
                    UnixListener::bind_addr(&SocketAddr::from_abstract_name("decoy").unwrap()).unwrap(),
                ];
                let unix_datagram = UnixDatagram::bind(&datagram).unwrap();
                [stream, datagram].iter().for_each(|path| fixture.own(path));
                tcp.set_nonblocking(true)
                    .and(udp.set_nonblocking(true))
                    .and(unix_datagram.set_nonblocking(true))
                    .unwrap();
                unix.iter().for_each(|listener| listener.set_nonblocking(true).unwrap());
                check(&fixture, case, || {
                    let silent =
                        tcp.accept().is_err() && udp.recv(&mut [0]).is_err() && unix_datagram.recv(&mut [0]).is_err();
                    assert!(silent && unix.iter().all(|listener| listener.accept().is_err()), "{}", case.0);
                });
                // Another test's child may hold a copy of these for a moment, between its fork and its exec.
                drop((tcp, udp, unix));
                integration_tests::wait_until("the decoys are closed", || {
                    TcpListener::bind("[::]:4000").is_ok() && UdpSocket::bind("[::]:4000").is_ok()
                });
            }
        });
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
        check(&fixture, &(attempt, "write", name.clone().leak(), neighbour), || assert_eq!(fixture.read(&name), ""));
        assert!(!fixture.exists(format!("{name}.own")), "a step's shared memory ends with it");
    });
}
