//! The witness's first thread, from before the step's first call until its last process has gone.

use super::brokers::Brokers;
use super::receivers::Receivers;
use crate::enforcer::{Enforcer, Request};
use crate::files;
use crate::process::Tree;
use crate::spec::Spec;
use crate::sys::Listener;
use crate::wall::Coverage;
use egress::{Egress, PanicAlarm, Traffic};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use tracing::Span;

#[derive(Default)]
pub struct Summary {
    pub traffic: Traffic,
    pub programs: BTreeSet<PathBuf>,
}

pub struct Witness {
    /// None comes if it panics, or if the step never started.
    pub summary: Receiver<Summary>,
    /// It then removes the step's spares.
    pub thread: JoinHandle<()>,
}

/// Tells the main thread that the witness has ended, however it did.
struct Done(Arc<Enforcer>);

impl Drop for Done {
    fn drop(&mut self) {
        self.0.send(Request::WitnessDone);
    }
}

/// The thread waits to be sent the step's listener.
pub fn spawn(
    spec: &Spec<'_>,
    (enforcer, egress): (&Arc<Enforcer>, &Egress),
    tree: Tree,
    coverage: Coverage,
) -> nix::Result<(Sender<Listener>, Witness)> {
    let brokers = Brokers::new(spec, (enforcer, egress), tree, coverage);
    let (enforcer, egress, (sender, awaited)) = (enforcer.clone(), egress.clone(), channel::<Listener>());
    let (step, fast_paths, kept, span) = (spec.step.to_owned(), spec.fast_paths, spec.capabilities(), Span::current());
    let (summing_up, summary) = channel::<Summary>();
    let serve = move || {
        // Dropped in reverse, so the main thread hears of a panic first.
        let (_done, _alarm, _step) = (Done(enforcer.clone()), PanicAlarm(enforcer.clone()), span.enter());
        // Capabilities belong to a thread. This one, and those that it starts, get no more than the step.
        let mut sets = [caps::CapSet::Effective, caps::CapSet::Permitted].into_iter();
        let lowered = sets.try_for_each(|set| caps::set(None, set, &kept));
        let listener: Listener = awaited.recv().ok()?;
        let receivers: Arc<Receivers> = Receivers::new(listener, enforcer.clone(), brokers, fast_paths);
        lowered.map_or_else(|error| receivers.fail(error), |()| receivers.serve());
        let (turn, mut brokers) = receivers.lock();
        files::settle(&mut brokers.files, true);
        drop(turn);
        brokers.sockets.send_last_datagrams();
        let traffic: Traffic = egress.finish(&step, || enforcer.is_over());
        brokers.sockets.close_all();
        let _ = summing_up.send(Summary { traffic, programs: brokers.files.programs.take().unwrap_or_default() });
        Some(brokers.files.take_private_spares())
    };
    let thread = std::thread::Builder::new().name("witness".to_owned()).spawn(|| drop(serve()));
    Ok((sender, Witness { summary, thread: thread.map_err(undo::handle::errno)? }))
}
