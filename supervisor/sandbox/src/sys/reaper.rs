//! The reaper: a fork of the supervisor that never executes anything.
//!
//! The supervisor has threads, so nothing here after [`Prepared::new`] may allocate or take a lock.

use super::launch::{EXITED, LISTENING, Launch, Prepared, SUSPENDED, Stage};
use super::listener::{RECV, SEND};
use super::step::enter_step;
use super::tracer::Tracees;
use libc::{c_int, pid_t};
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::{null, null_mut};

/// The reaper's life. Every signal is blocked.
pub(super) fn run(launch: &Launch<'_>, prepared: &Prepared) -> ! {
    let must = |result: c_int| prepared.must(Stage::Process, result);
    // SAFETY: plain system calls on this process's own descriptors and on buffers on its stack.
    unsafe {
        launch.wall.map(|_| must(libc::setsid()));
        must(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        if let Some(terminal) = launch.terminal {
            must(libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY, 0));
        }
        for (number, replacement) in (0..).zip(launch.stdio) {
            replacement.map(|fd| must(libc::dup2(fd.as_raw_fd(), number)));
        }
        let mut first = 3;
        for kept in prepared.kept.iter().copied().chain([c_int::MAX]) {
            if kept > first {
                must(libc::syscall(libc::SYS_close_range, first, kept - 1, 0) as c_int);
            }
            first = kept.saturating_add(1);
        }
        let mut child_signal: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut child_signal, libc::SIGCHLD);
        let children = must(libc::signalfd(-1, &child_signal, libc::SFD_CLOEXEC));
        let mut listener_pipe = [0; 2];
        must(libc::pipe2(listener_pipe.as_mut_ptr(), libc::O_CLOEXEC));
        // The supervisor moves this process to another core, and the step must not inherit that.
        if libc::read(prepared.control, [0u8].as_mut_ptr().cast(), 1) != 1 {
            libc::_exit(127);
        }

        // Sharing the descriptor table lets the reaper pass on the listener: the step's own sendmsg would wait on it.
        // Sharing memory until `exec` spares a copy of it. The step writes only to its stack, and to `errno`.
        let (flags, start) = (libc::CLONE_FILES | libc::CLONE_VM | libc::SIGCHLD, (launch, prepared, listener_pipe[1]));
        let step = must(libc::clone(enter_step, prepared.stack_top(), flags, (&raw const start).cast_mut().cast()));
        watch(launch, prepared, step, [listener_pipe[0], children]);
        kill_descendants();
        // If the supervisor dies before it seals the run, undo takes any later change for someone else's.
        for lock in launch.locks {
            libc::futimens(lock.as_raw_fd(), null());
            libc::close(lock.as_raw_fd());
        }
        // Exiting would close it too, but only after the memory is freed.
        libc::close(prepared.control);
        libc::_exit(0)
    }
}

/// Reaps until no process is left or the supervisor speaks. Its death counts as speaking. An audit's processes
/// are not killed then, and the reaper lets their calls through until the last has ended.
fn watch(launch: &Launch<'_>, prepared: &Prepared, step: pid_t, [listener_pipe, children]: [RawFd; 2]) {
    let (is_audit, mut listener, mut has_ended) = (launch.wall.is_none(), -1, false);
    let watched = [listener_pipe, children, prepared.control, prepared.orders];
    let mut ready = watched.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    let (mut buffer, mut status, mut tracees) = ([0i32; 32], 0, Tracees::new(prepared.orders));
    // SAFETY: each call gets a buffer on this stack, with a length that fits it.
    unsafe {
        loop {
            libc::poll(ready.as_mut_ptr(), 4, -1);
            if ready[0].revents != 0 && libc::read(listener_pipe, buffer.as_mut_ptr().cast(), 4) == 4 {
                pass_listener(prepared.control, buffer[0]);
                if is_audit { listener = buffer[0] } else { _ = libc::close(buffer[0]) }
            }
            if ready[2].revents != 0 && ready[2].fd == listener {
                let_through(listener, &mut ready[2]);
            } else if ready[2].revents != 0 {
                libc::read(prepared.control, buffer.as_mut_ptr().cast(), 1);
                if !is_audit || listener < 0 {
                    return;
                }
                // planlock was killed, and it stood for this process.
                if !has_ended {
                    libc::kill(step, libc::SIGKILL);
                }
                // Whoever reads a pipe must not wait for the reaper.
                [0, 1, 2].iter().chain(launch.passed).for_each(|fd| _ = libc::close(*fd));
                (ready[2].fd, ready[3]) = (listener, libc::pollfd { fd: -1, events: 0, revents: 0 });
            }
            if ready[3].revents != 0 {
                tracees.take_orders();
            }
            if ready[1].revents == 0 {
                continue;
            }
            libc::read(children, buffer.as_mut_ptr().cast(), size_of_val(&buffer));
            // Bounded, so that a flood of orphans cannot keep the reaper from its orders.
            for reaped in 0.. {
                let pid = libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED | libc::__WALL);
                if pid < 0 {
                    return;
                }
                let is_stopped: bool = pid > 0 && libc::WIFSTOPPED(status);
                if is_stopped && tracees.resume(pid, status) && pid == step && libc::WSTOPSIG(status) == libc::SIGTSTP {
                    prepared.tell(SUSPENDED, 0);
                }
                if pid == step && !is_stopped {
                    has_ended = true;
                    prepared.tell(
                        EXITED,
                        if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) },
                    );
                }
                if pid == 0 || (reaped == 64 && libc::kill(libc::getpid(), libc::SIGCHLD) == 0) {
                    break;
                }
            }
        }
    }
}

fn let_through(listener: RawFd, ready: &mut libc::pollfd) {
    if ready.revents & libc::POLLIN == 0 {
        return ready.fd = -1;
    }
    // SAFETY: each request gets the zeroed structure that it names.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        if libc::ioctl(listener, RECV as _, &mut call) == 0 {
            let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            libc::ioctl(listener, SEND as _, &mut libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags });
        }
    }
}

fn pass_listener(control: RawFd, listener: RawFd) {
    let (mut payload, mut space) = ([LISTENING, 0], [0u64; 3]);
    let mut part = libc::iovec { iov_base: payload.as_mut_ptr().cast(), iov_len: 8 };
    // SAFETY: `space` is aligned for, and as large as, one control message with one descriptor.
    unsafe {
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&mut part, 1);
        (message.msg_control, message.msg_controllen) = (space.as_mut_ptr().cast(), libc::CMSG_SPACE(4) as _);
        let header = &mut *libc::CMSG_FIRSTHDR(&message);
        (header.cmsg_level, header.cmsg_type, header.cmsg_len) =
            (libc::SOL_SOCKET, libc::SCM_RIGHTS, libc::CMSG_LEN(4) as _);
        libc::CMSG_DATA(header).cast::<RawFd>().write_unaligned(listener);
        libc::sendmsg(control, &message, libc::MSG_NOSIGNAL);
    }
}

/// Kills only this process's own children, whose ids cannot be reused before it reaps them, and their groups,
/// which cannot fork their way out. Orphans then become its children in turn.
fn kill_descendants() {
    let mut list = [0u8; 4096];
    // SAFETY: `list` is read within its length; the rest are plain system calls.
    unsafe {
        let own_group = libc::getpgrp();
        loop {
            match libc::waitpid(-1, null_mut(), libc::WNOHANG | libc::__WALL) {
                -1 => return,
                0 => {}
                _ => continue,
            }
            let file = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
            let length = libc::read(file, list.as_mut_ptr().cast(), list.len()).max(0) as usize;
            libc::close(file);
            // Only an id with its closing space is whole.
            let whole = list[..length].split_inclusive(|byte| *byte == b' ').filter(|id| id.ends_with(b" "));
            for child in whole
                .filter_map(|id| std::str::from_utf8(id).ok()?.trim_end().parse::<pid_t>().ok())
                .filter(|child| *child > 1)
            {
                let group = libc::getpgid(child);
                if group > 1 && group != own_group {
                    libc::kill(-group, libc::SIGKILL);
                }
                libc::kill(child, libc::SIGKILL);
            }
            libc::usleep(200);
        }
    }
}
