//! What this crate needs from whoever runs the step.

use policy::attempt::Caller;
use policy::network::NetworkRules;
use policy::verdict::Verdict;
use std::sync::Arc;

pub trait Enforce: Send + Sync {
    /// They change when a person amends the plan.
    fn network_rules(&self) -> Arc<NetworkRules>;

    /// Counts a note, or waits for the ruling on a stop. True if the thing may go ahead.
    fn permits(&self, caller: &Caller, verdict: Verdict) -> bool;

    /// Something that was being judged is lost, so the run must end.
    fn crashed(&self);
}

/// Held by each thread and task that judges. Dropping it in a panic ends the run.
pub struct PanicAlarm(pub Arc<dyn Enforce>);

impl Drop for PanicAlarm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.crashed();
        }
    }
}
