//! Signals, descriptors and processes behave as they do with no sandbox, or the summary says that they did not.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, as_each_user, has_programs, planlock, rule};
use serde_json::json;

/// The program prints this both ways, as each user. It may write in the workspace.
fn same_as_bare(interpreter: &str, program: &str, prints: &str) {
    as_each_user(|user| {
        for sandboxed in [false, true] {
            let fixture = Fixture::new(user);
            fixture.write("program", program);
            let script = format!("exec {interpreter} program");
            let outcome = if sandboxed { fixture.wrap(&["--write", "./"], &script) } else { fixture.bare(&script) };
            outcome.expect(0).prints(prints);
        }
    });
}

fn python(program: &str, prints: &str) {
    same_as_bare("/usr/bin/python3", &format!("{PRELUDE}\n{program}"), prints);
}

/// Python retries most calls, so these go through libc.
const PRELUDE: &str = r#"
import ctypes, errno, os, select, signal, socket, subprocess, sys, threading, time
libc = ctypes.CDLL(None, use_errno=True)
def interrupted(result): return result < 0 and ctypes.get_errno() == errno.EINTR
def storm(seconds=0.0003):
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
def failures(rounds=1500):
    def once():
        fd = libc.open(b'program', os.O_RDONLY)
        return interrupted(fd) + 0 * libc.close(fd) + interrupted(libc.chmod(b'missing', 0))
    return sum(once() for _ in range(rounds))
def calm(): signal.setitimer(signal.ITIMER_REAL, 0)
"#;

#[test]
fn a_timer_fails_no_file_call_in_a_process_its_threads_or_its_forks() {
    let program = "
found, go = [], threading.Event()
early = threading.Thread(target=lambda: (go.wait(), found.append(failures())))
early.start(); storm(); found.append(failures())
late = threading.Thread(target=lambda: found.append(failures())); late.start()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM]); go.set(); early.join(); late.join(); calm()
if os.fork() == 0:
    signal.pthread_sigmask(signal.SIG_SETMASK, []); signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
    os._exit(min(failures(), 1))
print(found, os.wait()[1])";
    python(program, "[0, 0, 0] 0");
}

/// Some kernels restart a call whose reply met a signal, and the broker would then carry it out twice.
#[test]
fn a_storm_of_signals_repeats_no_brokered_call() {
    let asked = std::env::var("PLANLOCK_TEST_STORM_ROUNDS").ok();
    let rounds = asked.as_deref().unwrap_or("200");
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("storm.c", include_str!("programs/storm.c")).bare("cc -w -o storm storm.c").expect(0);
        let outcomes = ["restart", "plain"].map(|handler| {
            let script = format!("rm -rf out/d; cd out; exec ../storm {rounds} {handler}");
            fixture.bare(&format!("mkdir -p out; {script}")).expect(0).prints("signalled, 0 wrong");
            let outcome = fixture.wrap(&["--write", "out/"], &script);
            if asked.is_some() {
                eprintln!("{user:?}, {handler}: {}", outcome.stderr.trim_end());
            }
            outcome
        });
        outcomes.iter().for_each(|outcome| _ = outcome.expect(0).prints("signalled, 0 wrong"));
    });
}

#[test]
fn a_timer_fails_no_socket_call_that_need_not_wait() {
    let program = "
server = socket.create_server(('127.0.0.1', 0), backlog=600)
address = b'\\2\\0' + server.getsockname()[1].to_bytes(2, 'big') + bytes([127, 0, 0, 1]) + bytes(8)
storm(0.002); failed = 0
for _ in range(300):
    fd = libc.socket(socket.AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK, 0)
    failed += interrupted(fd) + interrupted(libc.connect(fd, address, 16)); libc.close(fd)
calm(); print(failed)";
    python(program, "0");
}

#[test]
fn a_call_that_really_waits_is_still_interrupted() {
    let program = "
os.mkfifo('fifo'); os.mkfifo(os.environ['TMPDIR'] + '/fifo')
(reader, _writer), (near, _far), room = os.pipe(), socket.socketpair(), ctypes.create_string_buffer(128)
storm(0.02)
print(interrupted(libc.read(reader, room, 1)), interrupted(libc.recvfrom(near.fileno(), room, 1, 0, room, room)))
print(*(interrupted(libc.open(path, way)) for way in (0, 1) for path in (b'fifo', os.environb[b'TMPDIR'] + b'/fifo')))
calm()";
    python(program, "True True\nTrue True True True");
}

#[test]
fn an_ignored_signal_interrupts_nothing() {
    let program = "
signal.signal(signal.SIGUSR1, lambda *_: None)
subprocess.Popen(['sleep', '0.05'])
print(libc.epoll_wait(libc.epoll_create1(0), ctypes.create_string_buffer(16), 1, 300))";
    python(program, "0");
}

#[test]
fn sigterm_from_another_process_fails_no_file_call() {
    let program = "
signal.signal(signal.SIGTERM, lambda *_: None)
sender = subprocess.Popen(['sh', '-c', 'n=0; while [ $n -lt 3000 ]; do kill $PPID; n=$((n + 1)); done'])
failed = 0
while sender.poll() is None: failed += failures(10)
print(failed)";
    python(program, "0");
}

/// Their handlers are set unwatched, so each source must be seen. A handler may come after its timer.
#[test]
fn a_real_time_signal_fails_no_file_call() {
    let timer = "
made, every = ctypes.c_void_p(), (ctypes.c_long * 4)(0, 300000, 0, 300000)
assert libc.timer_create(time.CLOCK_MONOTONIC, (ctypes.c_int * 16)(0, 0, signal.SIGRTMIN), ctypes.byref(made)) == 0
handle(); libc.timer_settime(made, 0, every, None); failed = failures(); libc.timer_delete(made)";
    let sender = "
handle(); failed = while_running(f'os.kill({os.getpid()}, signal.SIGRTMIN)')";
    let descriptor = "
import fcntl
handle(); reader, writer = os.pipe()
for command, value in (fcntl.F_SETSIG, signal.SIGRTMIN), (fcntl.F_SETOWN, os.getpid()), (fcntl.F_SETFL, os.O_ASYNC):
    fcntl.fcntl(reader, command, value)
failed = while_running('os.write(1, bytes(1))', stdout=writer); signal.signal(signal.SIGRTMIN, signal.SIG_IGN)";
    let helpers = "
got = []
def handle(): signal.signal(signal.SIGRTMIN, lambda *_: got.append(1))
def while_running(line, **more):
    script = f'import os, signal, time\\nfor _ in range(2000): {line}; time.sleep(0.0001)'
    other, failed = subprocess.Popen([sys.executable, '-c', script], **more), 0
    while other.poll() is None: failed += failures(10)
    return failed";
    for source in [timer, sender, descriptor] {
        python(&format!("{helpers}{source}\nprint(failed, len(got) > 0)"), "0 True");
    }
}

#[test]
fn background_jobs_lose_no_appended_line() {
    if has_programs(&["busybox"]) {
        let program = "for n in $(seq 200); do : & : & echo a >> log; echo b >> log; done; wait; wc -l < log";
        ["busybox sh", "dash"].iter().for_each(|shell| same_as_bare(shell, program, "400"));
    }
}

#[test]
fn a_process_with_a_handler_can_be_stopped_and_traced() {
    let program = "
signal.signal(signal.SIGUSR1, lambda *_: None)
def child(work):
    pid = os.fork()
    if pid == 0: work(); os._exit(7)
    return pid
stopping = child(lambda: os.kill(os.getpid(), signal.SIGSTOP))
print(os.WIFSTOPPED(os.waitpid(stopping, os.WUNTRACED)[1])); os.kill(stopping, signal.SIGCONT)
print(os.waitpid(stopping, 0)[1] >> 8)
asking = child(lambda: os._exit(-libc.ptrace(0, 0, 0, 0)))
print(os.waitpid(asking, 0)[1])
sleeping = child(lambda: time.sleep(60))
print(libc.ptrace(0x4206, sleeping, 0, 0)); os.kill(sleeping, signal.SIGKILL); os.waitpid(sleeping, 0)";
    python(program, "True\n7\n0\n0");
}

#[test]
fn many_writers_wait_on_fifos_and_a_dead_one_does_not_count() {
    let program = "set -e
        for n in $(seq 60); do mkfifo f$n; echo $n > f$n & done; cat f* | wc -l; wait
        mkfifo dead; kill_writer() { (echo x > dead) & sleep 0.2; kill -9 $!; wait || true; }
        for pause in 0 0.1 0.1 0.1; do
            kill_writer; (sleep $pause; exec timeout 20 sh -c 'echo live > dead') & cat dead; wait
        done; rm f* dead";
    same_as_bare("sh", program, "60\nlive\nlive\nlive\nlive");
}

#[test]
fn rarer_calls_get_the_kernels_own_results() {
    let program = "
import struct
def error(result): return errno.errorcode[ctypes.get_errno()] if result < 0 else 'ok'
os.makedirs('d/e'); print(*(error(libc.rmdir(path)) for path in (b'd/e/..', b'd/e/.')))
entries = [(1, 7), (4, 7), (0x20, 5)]
os.setxattr('d', 'system.posix_acl_default', struct.pack('<I', 2) + b''.join(struct.pack('<HHi', *it, -1) for it in entries))
os.umask(0o077); open('d/f', 'w').close(); open('f', 'w').close()
print(*(oct(os.stat(path).st_mode & 0o777) for path in ('d/f', 'f')))
own = os.pidfd_open(os.getpid()); print(*(error(libc.syscall(424, own, 0, None, flags)) for flags in (0, 3, 64)))
print(*(error(libc.kill(os.getpid(), number)) for number in (-1, 65, 200)), error(libc.syscall(TIMER_CREATE, 1, 8, 8)))";
    let program = program.replace("TIMER_CREATE", &nix::libc::SYS_timer_create.to_string());
    python(&program, "ENOTEMPTY EINVAL\n0o664 0o600\nok EINVAL EINVAL\nEINVAL EINVAL EINVAL EFAULT");
}

fn in_bash(fixture: &Fixture, line: &str) -> Outcome {
    Outcome::of(fixture.command("bash").args(["-c", &fixture.fill(line)]).env("PLANLOCK", planlock()))
}

#[test]
fn a_pipe_that_the_command_names_is_passed_and_any_other_descriptor_is_mentioned() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let compared = in_bash(&fixture, "$PLANLOCK wrap -- diff <(echo a) <(echo b)");
        assert!(!compared.expect(1).prints("1c1\n< a\n---\n> b").stderr.contains("descriptor"), "{compared}");
        let leaked =
            in_bash(&fixture, "$PLANLOCK wrap --report r.json -- true 40< /dev/null; grep -c 'r 40 was' r.json");
        assert_eq!(leaked.prints("1").stderr, "");
        let script = "sh -c 'cat /dev/fd/7 || cat <&7' 7< {outside}/secret";
        in_bash(&fixture, script).prints("decoy-secret");
        in_bash(&fixture, &format!("$PLANLOCK wrap -- {script}")).prints("").says("descriptor 7 was not passed on");
    });
}

#[test]
fn a_process_that_outlasts_its_step_is_mentioned_and_still_judged() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let started = "sleep 60 & until grep -q sleep /proc/$!/comm; do :; done";
        let outcome = fixture.run_plan(json!({}), &[("exec", started), ("exec", "sleep 0 & wait")]);
        outcome.expect(0).says("step P-1 left a process running, which planlock killed (sleep)");
        assert_eq!(outcome.report["warnings"].as_array().unwrap().len(), 1, "{outcome}");
        let late = "(read line < {outside}/secret) & sleep 0.5";
        fixture.wrap(&[], late).stopped_by(rule::READ_SCOPE);
        fixture.bare(late).expect(0);
    });
}

#[test]
fn a_signal_to_wrap_lets_the_command_clean_up_and_still_judges_it() {
    as_each_user(|user| {
        for (cleanup, code) in [("rm ready", 143), ("cat {outside}/secret", 77)] {
            let fixture = Fixture::new(user);
            let command = format!("trap 'echo cleaning; {cleanup}; exit' TERM; sleep 60 & touch ready; wait");
            let cancel = "until [ -e ready ]; do sleep 0.02; done; kill $!; wait $!";
            let outcome = in_bash(&fixture, &format!("$PLANLOCK wrap --write ready -- sh -c \"{command}\" & {cancel}"));
            assert!(!outcome.expect(code).prints("cleaning").stderr.is_empty() && !fixture.exists("ready"));
        }
    });
}
