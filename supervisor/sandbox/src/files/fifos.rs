//! Opens of FIFOs that wait for the other end. Each sleeps in the kernel, on a thread of its own.

use crate::call::Call;
use crate::reply::{CallResult, Reply, descriptor};
use crate::sys;
use egress::lock;
use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::signal::SigSet;
use nix::sys::stat::Mode;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle, sleep};
use std::time::Duration;
use undo::handle::Handle;

/// The kernel tells nobody that a waiting caller has a signal or has died, so one waiter is looked at this often.
/// That costs the same for any number of them.
const TURN: Duration = Duration::from_millis(10);
const STACK_BYTES: usize = 128 << 10;

struct Waiter {
    call: Call,
    fifo: (u64, u64),
    is_cancelled: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

/// The waiters, and whether a thread is looking after them.
type Queue = (VecDeque<Waiter>, bool);

#[derive(Default)]
pub struct Fifos(Arc<Mutex<Queue>>);

impl Fifos {
    /// `ours` are the flags for the broker's own open.
    pub fn open(&self, call: &Call, fifo: &Handle, flags: OFlag, ours: OFlag) -> CallResult {
        let (answered, pinned, is_cancelled) =
            (call.clone(), Handle::duplicate(&fifo.fd)?, Arc::<AtomicBool>::default());
        let cancelled = is_cancelled.clone();
        let wait = move || {
            let reply: CallResult = loop {
                match open(&pinned.pinned_path(), ours, Mode::empty()) {
                    Err(Errno::EINTR) if cancelled.load(Ordering::Acquire) => break Ok(Reply::Interrupted),
                    Err(Errno::EINTR) => {}
                    result => break result.map(|fd| descriptor(fd, flags)),
                }
            };
            // A caller that is being answered looks like one that has gone, and a signal would take its descriptor back.
            let _ = SigSet::all().thread_block();
            answered.answer(reply);
        };
        let thread = Builder::new().stack_size(STACK_BYTES).spawn(wait).map_err(|_| Errno::ENOMEM)?;
        let mut queue = lock(&self.0);
        queue.0.push_back(Waiter { call: call.clone(), fifo: fifo.identity(), is_cancelled, thread });
        if !std::mem::replace(&mut queue.1, true) {
            let shared = self.0.clone();
            Builder::new().spawn(move || look_after(&shared)).map_err(|_| Errno::ENOMEM)?;
        }
        Ok(Reply::Later)
    }

    pub fn has_waiters(&self) -> bool {
        lock(&self.0).0.iter().any(|waiter| !waiter.thread.is_finished())
    }

    /// Call before a FIFO is opened: the end that a dead caller asked for must not count as open.
    pub fn drop_dead_callers(&self, fifo: &Handle) {
        let queue = lock(&self.0);
        let waiting = queue.0.iter().filter(|waiter| waiter.fifo == fifo.identity() && !waiter.thread.is_finished());
        waiting.filter(|waiter| waiter.call.confirm().is_err()).for_each(Waiter::cancel);
    }
}

impl Drop for Fifos {
    fn drop(&mut self) {
        std::mem::take(&mut lock(&self.0).0).iter().for_each(Waiter::cancel);
    }
}

impl Waiter {
    /// A signal that comes before the thread's `open` is lost, so it is sent until the thread has ended.
    fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Release);
        while !self.thread.is_finished() {
            sys::interrupt(&self.thread);
            sleep(Duration::from_micros(100));
        }
    }
}

fn look_after(shared: &Mutex<Queue>) {
    loop {
        sleep(TURN);
        let (waiters, is_looked_after) = &mut *lock(shared);
        waiters.retain(|waiter| !waiter.thread.is_finished());
        let Some(next) = waiters.pop_front() else { return *is_looked_after = false };
        if next.call.is_interrupted() { next.cancel() } else { waiters.push_back(next) }
    }
}
