//! Chooses the processes that the reaper traces, so that their signals fail no watched call. See `sys::tracer`.

use crate::call::Call;
use crate::process::{self, Identity, Tree};
use crate::reply::{CallResult, Reply, Safe};
use crate::sys::Tracer;
use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};
use sandbox_profiles::filter::watches_handler;
use std::collections::HashSet;
use std::mem::offset_of;
use std::time::Duration;

/// How often the witness looks, a millisecond apart, whether the reaper has let go of a thread.
const RELEASE_TRIES: u32 = 1000;

/// For `rt_sigaction`. A process is traced from its first handler that lacks `SA_RESTART` until it executes a program.
pub fn before_handler(call: &Call, action_at: u64) -> nix::Result<()> {
    let [handler, flags] = call.words(action_at)?;
    if handler <= libc::SIG_IGN as u64 || flags & libc::SA_RESTART as u64 != 0 {
        return Ok(());
    }
    if Tracer::IS_SUPPORTED {
        seize_process(&call.listener.tracer, call.thread());
    } else if call.notification.args[0] == libc::SIGCHLD as u64 && call.program().ends_with("/dash") {
        // dash does not retry a fork or a glob, and never needs the interruption.
        call.write(action_at + 8, &(flags | libc::SA_RESTART as u64).to_ne_bytes())?;
    }
    Ok(())
}

/// For `timer_create`. With no event, the signal is SIGALRM.
pub fn before_timer(call: &Call, event_at: u64) -> nix::Result<()> {
    if event_at != 0 {
        expect_signal(call, call.int_at(event_at.wrapping_add(offset_of!(libc::sigevent, sigev_signo) as u64))?);
    }
    Ok(())
}

/// The caller has asked the kernel for this signal, and may set its handler later.
pub fn expect_signal(call: &Call, signal: i32) {
    if has_unseen_handlers(signal) {
        seize_process(&call.listener.tracer, call.thread());
    }
}

/// Nearly every program handles SIGINT or SIGTERM and never gets one, so it is traced only when one is sent.
/// `target` is as for `kill`, and belongs to the step.
pub fn before_signal(call: &Call, tree: Tree, target: i32, signal: i32) {
    let ends_itself: bool = target == call.thread() && signal < libc::SIGRTMIN();
    if !has_unseen_handlers(signal) || ends_itself {
        return;
    }
    let group_of = |pid: i32| getpgid(Some(Pid::from_raw(pid))).ok();
    let group: Option<Pid> = if target == 0 { group_of(call.thread()) } else { Some(Pid::from_raw(-target)) };
    let receivers: Vec<i32> = match target {
        1.. => vec![target],
        _ => tree.members().unwrap_or_default().into_iter().filter(|pid| group_of(*pid) == group).collect(),
    };
    let catches = |pid: &i32| process::catches(*pid, signal);
    receivers.into_iter().filter(catches).for_each(|pid| seize_process(&call.listener.tracer, pid));
}

/// A thread has one tracer, so the reaper gives way to the step's own debugger.
pub fn before_attach(call: &Call, tree: Tree, thread: i32) -> nix::Result<()> {
    if is_seized(tree, thread) {
        call.listener.tracer.release(thread)?;
        (0..RELEASE_TRIES)
            .take_while(|_| is_seized(tree, thread))
            .for_each(|_| std::thread::sleep(Duration::from_millis(1)));
    }
    Ok(())
}

pub fn trace_me(call: &Call, tree: Tree) -> CallResult {
    // For the reaper's own child, PTRACE_TRACEME would make the reaper a tracer.
    if !process::status(call.thread()).is_ok_and(|own| own.ppid != tree.reaper) {
        return Err(Errno::EPERM);
    }
    // The caller cannot stop while it waits here, so it is let go on its way out, and then asks again.
    match is_seized(tree, call.thread()) {
        true => call.listener.tracer.release(call.thread()).and(Ok(Reply::Interrupted)),
        false => Ok(Reply::Continue(Safe::OwnStateOnly)),
    }
}

/// Whether a process may have a handler for this signal, and not be traced for that.
fn has_unseen_handlers(signal: i32) -> bool {
    Tracer::IS_SUPPORTED && (1..=libc::SIGRTMAX()).contains(&signal) && !watches_handler(signal)
}

fn is_seized(tree: Tree, thread: i32) -> bool {
    process::status(thread).is_ok_and(|status| status.tracerpid == tree.reaper)
}

/// Does nothing to a process that has a tracer already.
fn seize_process(tracer: &Tracer, thread: i32) {
    if tracer.seize(thread).is_err() {
        return;
    }
    // A thread that is not traced yet may start another meanwhile.
    let mut seen: HashSet<i32> = HashSet::from([thread]);
    while process::threads(thread).filter(|other| seen.insert(*other) && tracer.seize(*other).is_ok()).count() > 0 {}
}
