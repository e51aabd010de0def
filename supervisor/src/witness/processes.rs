//! Calls that act on a process. Its id sits in a register, so a checked call may continue.

use super::call::Call;
use super::entries::DONE;
use super::permit::FOREIGN_PROCESS;
use super::{Outcome, Witness};
use crate::process::{self, Status};
use crate::sandbox::Ending;
use crate::sys::{ProcessHandle, Reply};
use nix::errno::Errno;
use nix::unistd::Pid;
use policy::attempt::Operation;
use sandbox_profiles::filter::{F_SETOWN_EX, NAMESPACE_FLAGS};
use std::time::{Duration, Instant};

const CLONE_NEWTIME: u32 = 0x80;
/// How long a fork that was let through is counted before it shows in the tree.
const FORK_TIME: Duration = Duration::from_millis(20);

impl Witness {
    pub(super) fn process_call(&mut self, call: &Call, name: &str) -> Option<Outcome> {
        let (first, second) = (call.int(0), call.int(1));
        Some(match name {
            "kill" => self.signal(call, first, second),
            "tkill" | "rt_sigqueueinfo" if first > 0 => self.signal(call, first, second),
            "tgkill" | "rt_tgsigqueueinfo" if second > 0 => self.signal(call, second, call.int(2)),
            "tkill" | "rt_sigqueueinfo" | "tgkill" | "rt_tgsigqueueinfo" => Err(Errno::EINVAL),
            "pidfd_send_signal" => self.signal_by_handle(call),
            "fcntl" if second as u32 == F_SETOWN_EX => self.aim_signals(call, call.int_at(call.arg(2) + 4)),
            "fcntl" => self.signal(call, call.int(2), libc::SIGIO),
            // Tracing the keeper's child would make the keeper a tracer.
            "ptrace"
                if call.arg(0) == 0
                    && Status::of(call.thread()).map_or(true, |own| own.id("PPid") == Some(self.tree.keeper)) =>
            {
                Err(Errno::EPERM)
            }
            "ptrace" if matches!(call.arg(0), 16 | 0x4206) => self.control(call, second),
            // Any other request needs a process that the caller traces already.
            "ptrace" => Ok(Reply::Continue),
            "pidfd_getfd" => handle_target(call).and_then(|pid| self.control(call, pid)).and(Err(Errno::ENOSYS)),
            "process_vm_readv" | "process_vm_writev" | "prlimit64" | "sched_setaffinity" | "sched_setscheduler"
            | "sched_setparam" | "sched_setattr" | "migrate_pages" | "move_pages" => self.control(call, first),
            "setpriority" => self.set_priority(call, first, second),
            "ioprio_set" => self.set_priority(call, first - 1, second),
            "setpgid" if second == self.tree.keeper => Err(Errno::EPERM),
            "setpgid" | "setsid" => Ok(Reply::Continue),
            "clone" if first as u32 & NAMESPACE_FLAGS == 0 => self.fork(call),
            "fork" | "vfork" => self.fork(call),
            "unshare" if first as u32 & (NAMESPACE_FLAGS | CLONE_NEWTIME) == 0 => Ok(Reply::Continue),
            "clone" | "unshare" => {
                self.forbid(call, Operation::Privilege, format!("{name} with a new namespace"), "mounts or namespaces")
            }
            "rt_sigaction" => restart_after_child_signal(call),
            _ => return None,
        })
    }

    /// `target` is as for `kill`: a process, 0 for the caller's group, -1 for everyone, or a group negated.
    fn signal(&self, call: &Call, target: i32, signal: i32) -> Outcome {
        let (inside, described) = match target {
            0 => return Ok(Reply::Continue),
            -1 => (false, "every process".to_owned()),
            ..0 => {
                let group = target.checked_neg().ok_or(Errno::ESRCH)?;
                let inside = self.tree.holds_group(group)?;
                if !inside && nix::sys::signal::killpg(Pid::from_raw(group), None) == Err(Errno::ESRCH) {
                    return Err(Errno::ESRCH);
                }
                (inside, format!("process group {group}"))
            }
            _ if target == call.thread() => return Ok(Reply::Continue),
            _ => (self.tree.holds(target)?, describe(target)),
        };
        match inside {
            true => Ok(Reply::Continue),
            false if signal == 0 => {
                self.noted(call, Operation::Signal, described, "only asks whether it exists", Errno::EPERM).or(DONE)
            }
            false => self.forbid(call, Operation::Signal, described, FOREIGN_PROCESS),
        }
    }

    /// The descriptor could be swapped after the check, so the broker sends the signal.
    fn signal_by_handle(&self, call: &Call) -> Outcome {
        let (pid, signal) = (handle_target(call)?, call.int(1));
        let handle = ProcessHandle::open(pid)?;
        match self.signal(call, pid, signal)? {
            Reply::Continue => handle.signal(signal).and(DONE),
            reply => Ok(reply),
        }
    }

    /// For calls that keep the target of SIGIO in memory.
    pub(super) fn aim_signals(&self, call: &Call, target: nix::Result<i32>) -> Outcome {
        match self.signal(call, target?, libc::SIGIO)? {
            Reply::Continue if self.reach.abi < 6 => self.noted(
                call,
                Operation::Signal,
                "SIGIO",
                "this kernel cannot scope signals; F_SETOWN works",
                Errno::EINVAL,
            ),
            reply => Ok(reply),
        }
    }

    fn control(&self, call: &Call, pid: i32) -> Outcome {
        match pid == 0 || pid == call.thread() || self.tree.holds(pid)? {
            true => Ok(Reply::Continue),
            false => self.forbid(call, Operation::Trace, describe(pid), FOREIGN_PROCESS),
        }
    }

    /// `which` is 0 for a process, 1 for a group and 2 for a user.
    fn set_priority(&self, call: &Call, which: i32, who: i32) -> Outcome {
        match which {
            0 => self.control(call, who),
            1 if who == 0 || self.tree.holds_group(who)? => Ok(Reply::Continue),
            1 | 2 => self.forbid(call, Operation::Trace, "the priority of other processes", FOREIGN_PROCESS),
            _ => Err(Errno::EINVAL),
        }
    }

    fn fork(&mut self, call: &Call) -> Outcome {
        let Some(limit) = self.referee.rules().limits.processes.map(|limit| limit.get() as usize) else {
            return Ok(Reply::Continue);
        };
        self.forking.retain(|thread, since| *thread != call.thread() && since.elapsed() < FORK_TIME);
        if self.tree.members()?.len() + self.forking.len() >= limit {
            // Near the limit, wait for forks in flight, so that the count is exact.
            std::thread::sleep(if self.forking.is_empty() { Duration::ZERO } else { FORK_TIME });
            self.forking.clear();
            if self.tree.members()?.len() >= limit {
                self.referee.end(Ending::Limit(format!("limits.processes ({limit})")));
                return Err(Errno::EAGAIN);
            }
        }
        self.forking.insert(call.thread(), Instant::now());
        Ok(Reply::Continue)
    }
}

fn describe(pid: i32) -> String {
    format!("process {pid} ({})", std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default().trim_end())
}

/// The process that a pidfd, or an open `/proc/N`, stands for.
fn handle_target(call: &Call) -> nix::Result<i32> {
    let (thread, fd) = (call.thread(), call.int(0));
    let about = process::if_alive(process::read(format!("/proc/{thread}/fdinfo/{fd}")))?.ok_or(Errno::EBADF)?;
    let by_folder = || {
        std::fs::read_link(format!("/proc/{thread}/fd/{fd}"))
            .ok()
            .and_then(|path| super::resolve::process_of(&path).map(|(pid, _)| pid))
    };
    let pid = about
        .lines()
        .find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok())
        .or_else(by_folder)
        .ok_or(Errno::EBADF)?;
    if pid > 0 { Ok(pid) } else { Err(Errno::ESRCH) }
}

/// A signal fails a call that the witness has not received yet, unless its handler asks for a restart. dash
/// does not ask, and does not retry a fork or a glob. It never needs the interruption, so ask for it.
fn restart_after_child_signal(call: &Call) -> Outcome {
    if process::program(call.thread()).ends_with("/dash") {
        let [_, flags] = call.words(call.arg(1))?;
        call.write(call.arg(1) + 8, &(flags | libc::SA_RESTART as u64).to_ne_bytes())?;
    }
    Ok(Reply::Continue)
}
