//! The network broker.
//!
//! It makes every socket of a step and keeps a copy for as long as the socket still needs an address, so it can
//! bind, listen and connect without borrowing the step's descriptors.

mod address;
mod callers;
mod connect;
pub mod conversation;
mod datagram;
pub mod dns;
mod gate;
pub mod greeting;
mod http;
mod listeners;
pub(crate) mod message;
mod names;
mod options;
mod proxy;
mod relay;
mod sockets;
mod stand_in;

pub use address::Address;
pub(crate) use address::{Peer, abstract_socket_exists};
pub(crate) use listeners::listener_at;
pub(crate) use sockets::Held;

use crate::handle::errno;
use crate::process::Tree;
use crate::sandbox::referee::Referee;
use crate::sys::Reply;
use crate::witness::call::Call;
use policy::host::Destination;
use policy::report::HostUse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use tokio::runtime::{Handle, Runtime};

/// How often a wait on a step's behalf looks for a signal.
const SIGNAL_CHECK: Duration = Duration::from_millis(25);
/// How long data that a finished step had sent may take to leave.
const DRAIN: Duration = Duration::from_secs(5);

pub(crate) struct Network {
    pub last_caller: callers::LastCaller,
    referee: Arc<Referee>,
    tree: Tree,
    sockets: Mutex<sockets::Table>,
    /// Started on first use: most steps never need it.
    runtime: Mutex<Option<Runtime>>,
    names: OnceLock<names::Names>,
    gate: OnceLock<nix::Result<gate::Gate>>,
    traffic: Mutex<BTreeMap<String, Arc<Traffic>>>,
    entries_used: Mutex<BTreeSet<String>>,
    /// Connections that may still hold bytes from the step.
    uploads: Arc<()>,
}

#[derive(Default)]
struct Traffic {
    connections: AtomicU64,
    sent: AtomicU64,
    received: AtomicU64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Network {
    pub fn new(referee: Arc<Referee>, tree: Tree) -> Self {
        Self {
            last_caller: callers::LastCaller::default(),
            referee,
            tree,
            sockets: Mutex::default(),
            runtime: Mutex::default(),
            names: OnceLock::new(),
            gate: OnceLock::new(),
            traffic: Mutex::default(),
            entries_used: Mutex::default(),
            uploads: Arc::default(),
        }
    }

    /// Judges what the step sent just before it ended, lets its last bytes leave, and closes everything.
    pub fn finish(self: &Arc<Self>) -> (Vec<HostUse>, Vec<String>) {
        self.drain_datagrams();
        let deadline = Instant::now() + DRAIN;
        while Arc::strong_count(&self.uploads) > 1 && !self.referee.is_over() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        let runtime = lock(&self.runtime).take();
        runtime.into_iter().for_each(Runtime::shutdown_background);
        *lock(&self.sockets) = sockets::Table::default();
        let count = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        let hosts = std::mem::take(&mut *lock(&self.traffic)).into_iter().map(|(host, traffic)| HostUse {
            step: self.referee.step.clone(),
            host,
            connections: count(&traffic.connections),
            bytes_sent: count(&traffic.sent),
            bytes_received: count(&traffic.received),
        });
        (hosts.collect(), lock(&self.entries_used).iter().cloned().collect())
    }

    pub fn reached_unix(&self, name: &Path) {
        self.reached(format!("unix:{}", name.display()), &[Destination::Unix(name.to_owned())])
            .connections
            .fetch_add(1, Ordering::Relaxed);
    }

    fn reached(&self, host: String, destinations: &[Destination]) -> Arc<Traffic> {
        let rules = self.referee.rules();
        lock(&self.entries_used)
            .extend(destinations.iter().filter_map(|used| rules.network.entry_for(used)).map(str::to_owned));
        lock(&self.traffic).entry(host).or_default().clone()
    }

    fn names(&self) -> &names::Names {
        self.names.get_or_init(names::Names::of_this_machine)
    }

    fn runtime(&self) -> nix::Result<Handle> {
        let mut runtime = lock(&self.runtime);
        let started = match runtime.take() {
            Some(started) => started,
            None => {
                tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().map_err(errno)?
            }
        };
        Ok(runtime.insert(started).handle().clone())
    }

    /// Answers a blocking call: at once if `work` need not wait, else from another thread, where a signal
    /// interrupts it as the kernel would.
    fn later(
        &self,
        call: &Call,
        work: impl Future<Output = nix::Result<Reply>> + Send + 'static,
    ) -> nix::Result<Reply> {
        let (runtime, mut work) = (self.runtime()?, Box::pin(work));
        if let Poll::Ready(reply) = start(&runtime, work.as_mut()) {
            return reply;
        }
        let (call, referee) = (call.clone(), self.referee.clone());
        runtime.spawn(self.guarded(async move {
            let interrupted = async {
                while {
                    tokio::time::sleep(SIGNAL_CHECK).await;
                    !call.is_interrupted()
                } {}
            };
            let reply = tokio::select! {
                reply = work => reply,
                () = interrupted => Ok(Reply::Interrupted),
            };
            if let Err(errno) = reply {
                referee.end_if_starved(errno);
            }
            if !referee.is_over() {
                call.answer(reply);
            }
        }));
        Ok(Reply::Later)
    }

    /// tokio would swallow a task's panic, and with it whatever the task was judging.
    fn guarded<F: Future>(&self, task: F) -> impl Future<Output = F::Output> + use<F> {
        let alarm = self.referee.alarm();
        async move {
            let _alarm = alarm;
            task.await
        }
    }
}

/// Runs `work` on this thread until it must wait, which spares waking another.
fn start<T>(runtime: &Handle, work: Pin<&mut impl Future<Output = T>>) -> Poll<T> {
    let _inside = runtime.enter();
    work.poll(&mut Context::from_waker(Waker::noop()))
}
