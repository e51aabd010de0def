//! The threads that receive a step's calls. There is one, and there are more only while it cannot keep up.

use super::brokers::Brokers;
use super::load::{Advice, Load};
use crate::call::Call;
use crate::ending::Ending;
use crate::enforcer::Enforcer;
use crate::fast_path::{FastPath, FastPaths};
use crate::files::{PlainReads, Starts};
use crate::reply::{CallResult, Reply};
use crate::sys::{self, Listener, Notification};
use egress::{PanicAlarm, lock};
use nix::errno::Errno;
use sandbox_profiles::calls::name_of;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tracing::{Span, field};

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

pub struct Receivers {
    listener: Arc<Listener>,
    enforcer: Arc<Enforcer>,
    brokers: Mutex<Brokers>,
    /// Each thread takes a copy.
    reads: PlainReads,
    /// For now, no read may pass the broker.
    must_see_reads: AtomicBool,
    fast_paths: FastPaths,
    /// Of those that receive calls.
    count: AtomicUsize,
    /// All but the first.
    threads: Mutex<Vec<JoinHandle<()>>>,
    span: Span,
}

/// One thread's work, for the log.
#[derive(Default)]
struct Tally {
    calls: u64,
    locked_calls: u64,
    locked: Duration,
}

impl Receivers {
    pub fn new(listener: Listener, enforcer: Arc<Enforcer>, brokers: Brokers, fast_paths: FastPaths) -> Arc<Self> {
        let (reads, (must_see_reads, count, threads)) = (PlainReads::beside(&brokers.files), Default::default());
        let (listener, brokers, span) = (listener.into(), brokers.into(), Span::current());
        Arc::new(Self { listener, enforcer, brokers, reads, must_see_reads, fast_paths, count, threads, span })
    }

    /// Serves calls until the step's last process has gone.
    pub fn serve(self: &Arc<Self>) {
        let receives: bool = self.listener.receive_sees_the_end;
        let wait = || if receives { self.receive(false) } else { self.listener.wait_for_end() };
        self.count.store(receives.into(), Ordering::Relaxed);
        let started = (receives.into()..self.fast_paths.least_threads.max(1)).try_for_each(|_| self.start(false));
        let served: io::Result<()> = started.and_then(|()| Ok(wait()?));
        served.unwrap_or_else(|error| self.fail(error));
        self.end_threads();
    }

    pub fn fail(&self, error: impl std::fmt::Display) {
        self.enforcer.end(Ending::Unjudged(format!("it failed: {error}")));
    }

    /// Until the guards are dropped, no other call is brokered and no message is handled.
    pub fn lock(&self) -> (MutexGuard<'_, ()>, MutexGuard<'_, Brokers>) {
        (self.enforcer.take_turn(), lock(&self.brokers))
    }

    fn start(self: &Arc<Self>, may_retire: bool) -> io::Result<()> {
        let own: Arc<Self> = self.clone();
        let serve = move || {
            let (_alarm, _step) = (PanicAlarm(own.enforcer.clone()), own.span.enter());
            own.receive(may_retire).unwrap_or_else(|error| own.fail(error));
        };
        let mut threads = lock(&self.threads);
        threads.retain(|thread| !thread.is_finished());
        self.count.fetch_add(1, Ordering::Relaxed);
        let started = thread::Builder::new().name("witness".to_owned()).spawn(serve);
        started.map(|thread| threads.push(thread)).inspect_err(|_| _ = self.count.fetch_sub(1, Ordering::Relaxed))
    }

    /// Every idle thread wakes for every call, so there are never more than the load needs.
    fn grow(self: &Arc<Self>) {
        if self.fast_paths.has(FastPath::MoreThreads) && self.count.load(Ordering::Relaxed) < *CORES {
            // Without it, calls only wait longer.
            let _ = self.start(true);
        }
    }

    /// A call can hand its processor straight to the witness, and a reply hand it back. That is quickest for one
    /// caller, but draws several onto one processor while the others idle. So it is off for the reply to a caller that
    /// may have waited elsewhere, and while there are several threads.
    fn hand_over_processor(&self, wanted: bool) {
        if self.fast_paths.has(FastPath::SyncWakeUp) {
            self.listener.wake_up_synchronously(wanted && self.count.load(Ordering::Relaxed) == 1);
        }
    }

    /// A signal wakes a thread that waits for a call. The lock keeps it from one that is brokering a call.
    fn end_threads(&self) {
        while let Some(thread) = { lock(&self.threads).pop() } {
            while !self.listener.receive_sees_the_end && !thread.is_finished() {
                let turn = self.enforcer.take_turn();
                sys::interrupt(&thread);
                drop(turn);
                thread::sleep(Duration::from_micros(50));
            }
            let _ = thread.join();
        }
    }

    fn receive(self: &Arc<Self>, may_retire: bool) -> nix::Result<()> {
        let (mut reads, mut load, mut tally) = (self.reads.clone(), Load::default(), Tally::default());
        let mut starts = Starts::new(self.fast_paths.has(FastPath::KnownStarts));
        self.hand_over_processor(true);
        while let Some(notification) = self.listener.receive()? {
            let may_have_waited: bool = load.note(notification.thread) && self.count.load(Ordering::Relaxed) == 1;
            let call = Call { notification, listener: self.listener.clone() };
            self.answer(&call, (&mut reads, &mut starts), &mut tally, may_have_waited);
            match load.advice() {
                Some(Advice::Grow) => self.grow(),
                Some(Advice::Retire) if may_retire => break,
                Some(_) => self.hand_over_processor(true),
                None => {}
            }
        }
        self.count.fetch_sub(1, Ordering::Relaxed);
        let (Tally { calls, locked_calls, locked }, cpu) = (tally, sys::thread_time());
        let [locked_us, cpu_us] = [locked, cpu].map(|time| time.as_micros());
        tracing::info!(calls, cpu_us, locked_calls, locked_us, "a witness thread ended");
        Ok(())
    }

    fn answer(
        &self,
        call: &Call,
        (reads, starts): (&mut PlainReads, &mut Starts),
        tally: &mut Tally,
        may_have_waited: bool,
    ) {
        let Notification { thread, number, .. } = call.notification;
        let name = || field::display(name_of(number).unwrap_or("unknown"));
        let _span = tracing::debug_span!("call", name = name(), thread, path = field::Empty).entered();
        let deliver = |reply: &Reply| {
            may_have_waited.then(|| self.hand_over_processor(false));
            let is_delivered: bool = self.deliver(call, reply);
            may_have_waited.then(|| self.hand_over_processor(true));
            is_delivered
        };
        tally.calls += 1;
        if !self.must_see_reads.load(Ordering::Acquire)
            && let Some(outcome) = reads.settle(call, starts)
        {
            deliver(&self.reply_for(call, outcome));
            return;
        }
        let (turn, mut brokers) = self.lock();
        let since = Instant::now();
        let reply: Reply = self.reply_for(call, brokers.serve(call, starts));
        self.must_see_reads.store(brokers.files.must_see_reads(), Ordering::Release);
        tally.locked_calls += 1;
        if matches!(reply, Reply::Value(_) | Reply::Descriptor { .. }) {
            // No other call may see the witness's own copy of a descriptor, or repeat this one.
            if !deliver(&reply) {
                brokers.keep_undelivered(call.notification, reply);
            }
            tally.locked += since.elapsed();
        } else {
            // The reply gives this processor to the caller.
            tally.locked += since.elapsed();
            drop((brokers, turn));
            deliver(&reply);
        }
    }

    /// A call that fails for the witness's own want of something may have been an attempt, so it ends the run.
    fn reply_for(&self, call: &Call, outcome: CallResult) -> Reply {
        outcome.unwrap_or_else(|errno| {
            let is_refusal: bool = matches!(errno, Errno::EPERM | Errno::EACCES | Errno::EBADF);
            if is_refusal && !self.enforcer.is_over() && call.is_opaque() {
                let why = "it may not read the caller, as when a program is executable but not readable, or Yama's ptrace_scope is over 1";
                self.enforcer.end(Ending::Unjudged(why.to_owned()));
            }
            self.enforcer.end_if_exhausted(errno);
            Reply::Error(errno)
        })
    }

    /// False if the caller was interrupted. After a stop nobody is answered, so no process gets any further.
    fn deliver(&self, call: &Call, reply: &Reply) -> bool {
        match reply {
            Reply::Continue(why) => tracing::trace!(?why, "continued"),
            reply => tracing::trace!(?reply, "answered"),
        }
        self.enforcer.is_over() || self.listener.answer(call.notification.id, reply)
    }
}
