//! Work that is meant to go on beside its parent. Some kernels queue a new thread or process behind its parent to keep a
//! virtual machine's other cores asleep, so it is told to leave that core.

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::Pid;
use std::os::unix::thread::JoinHandleExt;

/// Starts a short job that may be left undone. Its thread takes no signal.
pub fn on_another_core(name: &str, job: impl FnOnce() + Send + 'static) {
    // The thread outlives this call: for one that has ended, the C library would move the caller instead.
    let (_placing, placed) = std::sync::mpsc::channel::<()>();
    let work = move || {
        job();
        let _ = placed.recv();
    };
    let Some((_, others)) = all_and_others() else { return };
    let Ok(before) = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK) else { return };
    let started = std::thread::Builder::new().name(name.to_owned()).spawn(work);
    before.thread_set_mask().expect("the kernel gave this mask");
    if let Ok(thread) = started {
        let set: *const libc::cpu_set_t = (&raw const others).cast();
        // SAFETY: `CpuSet` is a transparent `cpu_set_t`, and a thread's id is valid until it is joined or detached.
        unsafe { libc::pthread_setaffinity_np(thread.as_pthread_t() as _, size_of::<CpuSet>(), set) };
    }
}

/// The child then has every core again. It must not start another process meanwhile.
pub fn move_to_another_core(child: Pid) -> nix::Result<()> {
    match all_and_others() {
        Some((all, others)) if sched_setaffinity(child, &others).is_ok() => sched_setaffinity(child, &all),
        _ => Ok(()),
    }
}

/// The cores that this thread may use, and those but its own. `None` if there are no others.
fn all_and_others() -> Option<(CpuSet, CpuSet)> {
    let all: CpuSet = sched_getaffinity(Pid::from_raw(0)).ok()?;
    let mut others: CpuSet = all;
    others.unset(sched_getcpu().ok()?).ok()?;
    (others != CpuSet::new()).then_some((all, others))
}
