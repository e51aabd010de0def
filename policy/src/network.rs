//! Verdicts on look-ups and connections.

use crate::attempt::{Breach, Grant, Operation};
use crate::host::{Destination, HostName, is_local};
use crate::scope::{Scope, entries};
use crate::widening::Places;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

const UNLISTED: &str = "not in scope.network";

#[derive(Clone, Debug, Default)]
pub struct NetworkRules {
    /// Each entry with its spelling in the plan.
    entries: Vec<(String, Destination)>,
}

/// What the machine's resolver adds to names, and what the machine calls itself.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    pub search: Vec<HostName>,
    pub own_name: Option<HostName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// Ask the real resolver.
    Resolve,
    /// Answer with the loopback address.
    Loopback,
    /// Answer "no such name", for the reason given.
    Harmless(&'static str),
    Stop(Breach),
}

impl NetworkRules {
    pub fn new(scope: &Scope, places: &Places) -> Self {
        let entries =
            entries(&scope.network).iter().filter_map(|entry| Some((entry.clone(), places.destination(entry)?)));
        Self { entries: entries.collect() }
    }

    /// The entry that grants a destination.
    pub fn entry_for(&self, wanted: &Destination) -> Option<&str> {
        self.entries.iter().find(|(_, granted)| granted.covers(wanted)).map(|(text, _)| text.as_str())
    }

    pub fn allows_host(&self, name: &HostName, port: u16) -> bool {
        self.entry_for(&Destination::Host(name.clone(), port)).is_some()
    }

    pub fn allows_address(&self, address: SocketAddr) -> bool {
        self.entry_for(&Destination::address(address)).is_some()
    }

    /// Whether some entry takes in this address, on any port.
    pub fn lists_address(&self, address: IpAddr) -> bool {
        self.entries
            .iter()
            .any(|(_, entry)| matches!(entry, Destination::Addresses(net, _) if net.contains(&address.to_canonical())))
    }

    fn lists_name(&self, name: &HostName) -> bool {
        self.entries.iter().any(|(_, entry)| match entry {
            Destination::Host(host, _) => host == name,
            Destination::Below(domain, _) => name.below(domain).is_some(),
            _ => false,
        })
    }

    pub fn lookup(&self, name: &HostName, naming: &Naming) -> Lookup {
        let is_own = |name: &HostName| {
            Some(name) == naming.own_name.as_ref() || name.as_str().rsplit('.').next() == Some("localhost")
        };
        if self.lists_name(name) && name.as_str() != "localhost" {
            return Lookup::Resolve;
        }
        if is_own(name) {
            return Lookup::Loopback;
        }
        let typed = naming.search.iter().filter_map(|suffix| HostName::parse(name.below(suffix)?).ok());
        let typed: Vec<HostName> = typed.collect();
        if typed.iter().any(|typed| self.lists_name(typed) || is_own(typed)) {
            return Lookup::Harmless("the resolver added a search suffix");
        }
        // A name with a dot of its own was probably typed that way, before the resolver added to it.
        let meant = typed
            .iter()
            .filter(|typed| typed.as_str().contains('.'))
            .min_by_key(|typed| typed.as_str().len())
            .unwrap_or(name);
        Lookup::Stop(Breach::new(Operation::Lookup, meant, UNLISTED).fixed_by(Grant::Network(meant.to_string())))
    }

    /// Judges where DNS points an approved name.
    pub fn answer(&self, name: &HostName, address: IpAddr) -> Result<(), Breach> {
        if !is_local(address) || self.lists_address(address) {
            return Ok(());
        }
        let port = self.entries.iter().find_map(|(_, entry)| match entry {
            Destination::Host(_, port) | Destination::Below(_, port)
                if entry.covers(&Destination::Host(name.clone(), *port)) =>
            {
                Some(*port)
            }
            _ => None,
        });
        let fix = Grant::Network(SocketAddr::new(address, port.unwrap_or(443)).to_string());
        Err(Breach::new(
            Operation::Lookup,
            format!("{name} ({address})"),
            "the name points at a loopback or link-local address",
        )
        .fixed_by(fix))
    }

    /// `name` is a path, or `@name` for an abstract socket.
    pub fn unix(&self, operation: Operation, name: &Path) -> Result<(), Breach> {
        let entry = format!("unix:{}", name.display());
        match self.entry_for(&Destination::Unix(name.to_owned())) {
            Some(_) => Ok(()),
            None => Err(Breach::new(operation, &entry, UNLISTED).fixed_by(Grant::Network(entry))),
        }
    }

    /// The breach for an address that nothing grants, under the name that led there if one did.
    pub fn unlisted(operation: Operation, address: SocketAddr, name: Option<&HostName>) -> Breach {
        let literal = SocketAddr::new(address.ip().to_canonical(), address.port()).to_string();
        let target = name.map_or_else(|| literal.clone(), |name| format!("{name}:{}", address.port()));
        match name {
            Some(_) if operation == Operation::Send => {
                Breach::new(operation, target, "a host name grants TCP only").fixed_by(Grant::Network(literal))
            }
            _ => Breach::new(operation, &target, UNLISTED).fixed_by(Grant::Network(target)),
        }
    }
}
