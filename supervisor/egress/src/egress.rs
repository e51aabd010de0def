//! One step's name server, relay and counters, from its start to its end.

use crate::enforce::Enforce;
use crate::relay::Relay;
use crate::resolver::Resolver;
use crate::tasks::Tasks;
use crate::usage::Usage;
use policy::report::HostUse;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long data that a finished step had sent may take to leave.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Egress {
    pub tasks: Arc<Tasks>,
    pub resolver: Arc<Resolver>,
    pub relay: Arc<Relay>,
    pub usage: Arc<Usage>,
}

impl Egress {
    /// Starts no thread and reads no file: most steps never use the network.
    pub fn new(enforcer: Arc<dyn Enforce>) -> Self {
        let (resolver, usage) = (Arc::new(Resolver::new(enforcer.clone())), Arc::new(Usage::new(enforcer.clone())));
        let relay = Arc::new(Relay::new(enforcer.clone(), resolver.clone(), usage.clone()));
        Self { tasks: Arc::new(Tasks::new(enforcer)), resolver, relay, usage }
    }

    /// Lets the step's last bytes leave unless the run `is_over`, and closes everything. Returns the hosts that were
    /// reached, and the entries of `scope.network` that granted them.
    pub fn finish(&self, step: &str, is_over: impl Fn() -> bool) -> (Vec<HostUse>, Vec<String>) {
        let deadline = Instant::now() + DRAIN;
        while self.relay.has_uploads() && !is_over() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        self.tasks.shut_down();
        self.usage.take(step)
    }

    /// What the company proxy refused.
    pub fn take_warnings(&self) -> Vec<String> {
        self.relay.dialer.take_warnings()
    }
}
