//! What all of a step's connections share.

use crate::enforce::Enforce;
use crate::request_log::RequestLog;
use crate::resolver::Resolver;
use crate::tasks::Tasks;
use crate::usage::Usage;
use crate::warnings::Warnings;
use policy::attempt::Caller;
use policy::host::HostName;
use policy::network::{Route, traffic};
use std::sync::Arc;

#[derive(Clone)]
pub struct Shared {
    pub enforcer: Arc<dyn Enforce>,
    pub resolver: Arc<Resolver>,
    pub tasks: Arc<Tasks>,
    pub usage: Arc<Usage>,
    pub log: Arc<RequestLog>,
    pub warnings: Arc<Warnings>,
}

impl Shared {
    /// `host`, if the route lacks it only because the hosts file has several names for the address.
    pub fn other_name(&self, route: &Route, host: &str) -> Option<HostName> {
        let name =
            HostName::parse(host).ok().filter(|name| !route.names.contains(name) && name.as_str() != "localhost")?;
        self.resolver.names.is_in_hosts_file(&name, route.address.ip()).then_some(name)
    }

    pub fn permits_name(&self, route: &Route, name: &HostName, caller: &Caller) -> bool {
        self.enforcer.permits(caller, traffic::name_in_hosts_file(&self.enforcer.network_rules(), name, route.address))
    }
}
