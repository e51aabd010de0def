//! Calls that act on a process.

use super::restarts;
use crate::call::{Call, ProcessCall};
use crate::ending::{Ending, Limit};
use crate::enforcer::Enforcer;
use crate::process::{self, Tree};
use crate::reply::{CallResult, Reply, SUCCESS, Safe};
use crate::sys::ProcessHandle;
use nix::errno::Errno;
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use policy::process::{Owner, aim_sigio, control, proc_entry, signal};
use policy::verdict::Target;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The Landlock ABI that brought `LANDLOCK_SCOPE_SIGNAL`.
const SCOPES_SIGNALS: u8 = 6;
/// The last of `pidfd_send_signal`'s flags. It signals the group that has the process's id.
const PIDFD_SIGNAL_PROCESS_GROUP: u32 = 4;
/// How long a fork that was let through is counted before it shows in the tree.
const FORK_TIME: Duration = Duration::from_millis(20);

pub struct ProcessBroker {
    enforcer: Arc<Enforcer>,
    tree: Tree,
    abi: u8,
    /// Threads whose forks were let through and may not show in the tree yet.
    forking: HashMap<i32, Instant>,
}

impl ProcessBroker {
    pub fn new(enforcer: Arc<Enforcer>, tree: Tree, abi: u8) -> Self {
        Self { enforcer, tree, abi, forking: HashMap::new() }
    }

    pub fn serve(&mut self, call: &Call, request: ProcessCall) -> CallResult {
        match request {
            ProcessCall::Signal { target, number } => match self.may_signal(call, target, number)? {
                true => Ok(Reply::Continue(Safe::TargetInRegister)),
                false => SUCCESS,
            },
            ProcessCall::SignalByPidfd { fd, number, flags } => self.signal_by_pidfd(call, fd, number, flags),
            ProcessCall::AimSigio { target } => {
                self.enforcer.enforce(call, aim_sigio(self.signalled(call, target)?, self.abi >= SCOPES_SIGNALS))?;
                Ok(Reply::Continue(Safe::WallScopesSignals))
            }
            ProcessCall::TraceMe => restarts::trace_me(call, self.tree),
            ProcessCall::Attach { thread } => {
                let reply = self.control(call, self.process(call, thread)?)?;
                restarts::before_attach(call, self.tree, thread).and(Ok(reply))
            }
            ProcessCall::ControlTracee => Ok(Reply::Continue(Safe::OwnStateOnly)),
            ProcessCall::Control { pid } => self.control(call, self.process(call, pid)?),
            ProcessCall::TakeDescriptor { pidfd } => {
                self.control(call, self.process(call, pidfd_target(call, pidfd)?.0)?).and(Err(Errno::ENOSYS))
            }
            ProcessCall::SetGroupPriority { group } if group == 0 || self.tree.holds_group(group)? => {
                self.control(call, Owner::Step)
            }
            ProcessCall::SetGroupPriority { .. } | ProcessCall::SetUserPriority => {
                self.control(call, Owner::Other(Target::OthersPriority))
            }
            // The reaper kills by group, and spares its own.
            ProcessCall::JoinGroup { group } if group == self.tree.reaper => Err(Errno::EPERM),
            ProcessCall::JoinGroup { .. } => Ok(Reply::Continue(Safe::TargetInRegister)),
            ProcessCall::Fork => self.count_fork(call).and(Ok(Reply::Continue(Safe::RequestInRegister))),
            ProcessCall::Unshare => Ok(Reply::Continue(Safe::RequestInRegister)),
            ProcessCall::HandleSignal { action_at } => {
                restarts::before_handler(call, action_at).and(Ok(Reply::Continue(Safe::OwnStateOnly)))
            }
            ProcessCall::MakeTimer { event_at } => {
                restarts::before_timer(call, event_at).and(Ok(Reply::Continue(Safe::OwnStateOnly)))
            }
            ProcessCall::ChooseSignal { number } => {
                restarts::expect_signal(call, number);
                Ok(Reply::Continue(Safe::OwnStateOnly))
            }
        }
    }

    /// False if the call only asks whether another's process exists.
    fn may_signal(&self, call: &Call, target: i32, number: i32) -> nix::Result<bool> {
        let is_allowed: bool = self.enforcer.enforce_quietly(call, signal(self.signalled(call, target)?, number))?;
        if is_allowed {
            restarts::before_signal(call, self.tree, target, number);
        }
        Ok(is_allowed)
    }

    /// The descriptor could be swapped after the check, so the broker sends the signal.
    fn signal_by_pidfd(&self, call: &Call, fd: i32, number: i32, flags: u32) -> CallResult {
        if flags.count_ones() > 1 || flags > PIDFD_SIGNAL_PROCESS_GROUP {
            return Err(Errno::EINVAL);
        }
        let (pid, is_thread) = pidfd_target(call, fd)?;
        let handle = if is_thread { ProcessHandle::of_thread(pid) } else { ProcessHandle::open(pid) }?;
        let target: i32 = if flags == PIDFD_SIGNAL_PROCESS_GROUP { -pid } else { pid };
        if self.may_signal(call, target, number)? { handle.signal_with(number, flags).and(SUCCESS) } else { SUCCESS }
    }

    fn control(&self, call: &Call, owner: Owner) -> CallResult {
        self.enforcer.enforce(call, control(owner)).and(Ok(Reply::Continue(Safe::TargetInRegister)))
    }

    /// Whom `kill(target)` would reach. `ESRCH` if nobody.
    fn signalled(&self, call: &Call, target: i32) -> nix::Result<Owner> {
        let group = match target {
            0.. => return self.process(call, target),
            -1 => return Ok(Owner::Other(Target::EveryProcess)),
            _ => target.checked_neg().ok_or(Errno::ESRCH)?,
        };
        match self.tree.holds_group(group)? {
            true => Ok(Owner::Step),
            false if killpg(Pid::from_raw(group), None) == Err(Errno::ESRCH) => Err(Errno::ESRCH),
            false => Ok(Owner::Other(Target::ProcessGroup(group))),
        }
    }

    fn process(&self, call: &Call, pid: i32) -> nix::Result<Owner> {
        if pid == 0 || pid == call.thread() || self.tree.holds(pid)? {
            return Ok(Owner::Step);
        }
        let name = process::read(format!("/proc/{pid}/comm")).unwrap_or_default().trim_end().to_owned();
        Ok(Owner::Other(Target::Process { pid, name }))
    }

    fn count_fork(&mut self, call: &Call) -> nix::Result<()> {
        let Some(limit) = self.enforcer.rules().limits.processes else { return Ok(()) };
        self.forking.retain(|thread, since| *thread != call.thread() && since.elapsed() < FORK_TIME);
        if self.tree.members()?.len() + self.forking.len() >= limit.get() as usize {
            // Near the limit, wait for forks in flight, so that the count is exact.
            std::thread::sleep(if self.forking.is_empty() { Duration::ZERO } else { FORK_TIME });
            self.forking.clear();
            if self.tree.members()?.len() >= limit.get() as usize {
                self.enforcer.end(Ending::Limit(Limit::Processes(limit)));
                return Err(Errno::EAGAIN);
            }
        }
        self.forking.insert(call.thread(), Instant::now());
        Ok(())
    }
}

/// The process that a pidfd, or an open `/proc/N`, stands for, and whether it was opened with `PIDFD_THREAD`.
fn pidfd_target(call: &Call, fd: i32) -> nix::Result<(i32, bool)> {
    let thread = call.thread();
    let about = process::if_alive(process::read(format!("/proc/{thread}/fdinfo/{fd}")))?.ok_or(Errno::EBADF)?;
    let by_folder = || Some(proc_entry(&std::fs::read_link(format!("/proc/{thread}/fd/{fd}")).ok()?)?.0);
    let pid = about.lines().find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok()).or_else(by_folder);
    let flags = about.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
    let pid: i32 = Some(pid.ok_or(Errno::EBADF)?).filter(|pid| *pid > 0).ok_or(Errno::ESRCH)?;
    Ok((pid, flags.is_some_and(|flags| flags & libc::O_EXCL != 0)))
}
