//! A step's network scope, and its verdicts on names.

use crate::attempt::{Breach, Grant, Operation};
use crate::host::{Destination, HostName, NameLists, NamePattern, is_local};
use crate::scope::{Scope, entries};
use crate::verdict::{Denial, Rule, SEARCH_SUFFIX, Target, Verdict};
use crate::widening::Places;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

#[derive(Clone, Debug, Default)]
pub struct NetworkRules {
    /// Each entry with its spelling in the plan.
    entries: Vec<(String, Destination)>,
    names: NameLists,
    /// Each with the profile that lists it. Any `network` entry overrules these.
    unreachable_by_profiles: Vec<(NamePattern, String)>,
}

/// What the machine's resolver adds to names, and what the machine calls itself.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    pub search: Vec<HostName>,
    pub own_name: Option<HostName>,
}

/// [`NetworkRules::judge_lookup`] in words.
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
        let (network, unreachable) = (entries(&scope.network), entries(&scope.unreachable));
        let entries = network.iter().filter_map(|entry| Some((entry.clone(), places.destination(entry)?))).collect();
        Self { entries, names: NameLists::new(network, unreachable), unreachable_by_profiles: Vec::new() }
    }

    /// Adds one of a profile's `unreachable` entries.
    pub fn add_unreachable(&mut self, entry: &str, profile: &str) {
        self.unreachable_by_profiles.extend(entry.parse().ok().map(|names| (names, profile.to_owned())));
    }

    /// The entry that grants a destination.
    pub fn entry_for(&self, wanted: &Destination) -> Option<&str> {
        self.entries.iter().find(|(_, granted)| granted.covers(wanted)).map(|(text, _)| text.as_str())
    }

    pub fn allows_host(&self, name: &HostName, port: u16) -> bool {
        self.entry_for(&Destination::Host(name.clone(), port)).is_some()
            && !self.names.blocks(&NamePattern::Exact(name.clone()))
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
        self.names.grants(&NamePattern::Exact(name.clone()))
    }

    /// Why this name fails with a note, if the scope or a profile says that it does.
    pub(super) fn unreachable_rule(&self, name: &HostName) -> Option<Rule> {
        if self.names.blocks(&NamePattern::Exact(name.clone())) {
            return Some(Rule::Unreachable(None));
        }
        let (_, profile) = self.unreachable_by_profiles.iter().find(|(names, _)| names.matches(name))?;
        (!self.lists_name(name)).then(|| Rule::Unreachable(Some(profile.clone())))
    }

    /// Why a name that is not granted fails with a note. Such a name is answered here, so it carries nothing out.
    fn harmless_rule(&self, name: &HostName) -> Option<Rule> {
        let service_of = || {
            let labels: Vec<&str> = name.as_str().split('.').skip_while(|label| label.starts_with('_')).collect();
            HostName::parse(&labels.join(".")).ok().filter(|host| host != name)
        };
        let is_reserved = name.as_str().rsplit('.').next() == Some("invalid");
        self.unreachable_rule(name).or(is_reserved.then_some(Rule::ReservedName)).or_else(|| {
            let host = service_of()?;
            if self.lists_name(&host) { Some(Rule::ServiceLabel) } else { self.unreachable_rule(&host) }
        })
    }

    /// An allowed name goes to the real resolver.
    pub fn judge_lookup(&self, name: &HostName, naming: &Naming) -> Verdict {
        let is_own = |name: &HostName| {
            Some(name) == naming.own_name.as_ref() || name.as_str().rsplit('.').next() == Some("localhost")
        };
        let note = |name: &HostName, rule| Verdict::note(Operation::Lookup, Target::Host(name.clone()), rule);
        if self.lists_name(name) && name.as_str() != "localhost" {
            return Verdict::Allow(());
        }
        if is_own(name) {
            return note(name, Rule::OwnName);
        }
        if let Some(rule) = self.harmless_rule(name) {
            return note(name, rule);
        }
        let typed = naming.search.iter().filter_map(|suffix| HostName::parse(name.below(suffix)?).ok());
        let typed: Vec<HostName> = typed.collect();
        if typed.iter().any(|typed| self.lists_name(typed) || is_own(typed)) {
            return note(name, Rule::SearchSuffix);
        }
        if let Some(noted) = typed.iter().find_map(|typed| Some(note(typed, self.harmless_rule(typed)?))) {
            return noted;
        }
        // A name with a dot of its own was probably typed that way, before the resolver added to it.
        let meant = typed
            .iter()
            .filter(|typed| typed.as_str().contains('.'))
            .min_by_key(|typed| typed.as_str().len())
            .unwrap_or(name);
        Verdict::Stop(outside_scope(Operation::Lookup, Target::Host(meant.clone())))
    }

    /// Judges where DNS points an approved name.
    pub fn judge_answer(&self, name: &HostName, address: IpAddr) -> Verdict {
        if !is_local(address) || self.lists_address(address) {
            return Verdict::Allow(());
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
        let target = Target::Resolved(name.clone(), address);
        Verdict::Stop(Denial::new(Operation::Lookup, target, Rule::LocalAnswer).fixed_by(fix))
    }

    /// `name` is a path, or `@name` for an abstract socket.
    pub fn judge_unix(&self, operation: Operation, name: &Path) -> Verdict {
        match self.entry_for(&Destination::Unix(name.to_owned())) {
            Some(_) => Verdict::Allow(()),
            None => Verdict::Stop(outside_scope(operation, Target::UnixSocket(name.to_owned()))),
        }
    }
}

/// The same verdicts in words, for programs that were written against these signatures.
impl NetworkRules {
    pub fn lookup(&self, name: &HostName, naming: &Naming) -> Lookup {
        match self.judge_lookup(name, naming) {
            Verdict::Allow(()) => Lookup::Resolve,
            Verdict::Note(Denial { rule: Rule::OwnName, .. }) => Lookup::Loopback,
            Verdict::Note(Denial { rule: Rule::SearchSuffix, .. }) => Lookup::Harmless(SEARCH_SUFFIX),
            Verdict::Note(_) => Lookup::Harmless("the name is unreachable"),
            Verdict::Stop(denial) => Lookup::Stop(denial.into()),
        }
    }

    pub fn answer(&self, name: &HostName, address: IpAddr) -> Result<(), Breach> {
        self.judge_answer(name, address).into_stop().map_or(Ok(()), |denial| Err(denial.into()))
    }

    pub fn unix(&self, operation: Operation, name: &Path) -> Result<(), Breach> {
        self.judge_unix(operation, name).into_stop().map_or(Ok(()), |denial| Err(denial.into()))
    }

    pub fn unlisted(operation: Operation, address: SocketAddr, name: Option<&HostName>) -> Breach {
        unlisted(operation, address, name).into()
    }
}

/// An address that nothing grants, under the name that led there if one did.
pub(super) fn unlisted(operation: Operation, address: SocketAddr, name: Option<&HostName>) -> Denial {
    let literal = SocketAddr::new(address.ip().to_canonical(), address.port());
    match name.map(|name| Target::HostAndPort(name.to_string(), address.port())) {
        Some(named) if operation == Operation::Send => {
            Denial::new(operation, named, Rule::NameGrantsTcpOnly).fixed_by(Grant::Network(literal.to_string()))
        }
        named => outside_scope(operation, named.unwrap_or(literal.into())),
    }
}

/// A report spells each of these targets as `scope.network` would.
fn outside_scope(operation: Operation, target: Target) -> Denial {
    let fix = Grant::Network(target.to_string());
    Denial::new(operation, target, Rule::OutsideNetwork).fixed_by(fix)
}
