//! A step's network scope, and its verdicts on names.

use super::naming::Naming;
use super::requests::HttpRules;
use crate::attempt::{Breach, Grant, Operation};
use crate::host::{Destination, HostName, NameLists, NamePattern, is_local};
use crate::scope::{Scope, entries};
use crate::verdict::{Denial, Rule, SEARCH_SUFFIX, Target, Verdict};
use crate::widening::Places;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct NetworkRules {
    pub http: Arc<HttpRules>,
    /// Each entry with its spelling in the plan.
    entries: Vec<(String, Destination)>,
    names: NameLists,
    /// Each with the profile that lists it. Any `network` entry overrules these.
    unreachable_by_profiles: Vec<(NamePattern, String)>,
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
        let http = Arc::new(HttpRules::new(scope, scope));
        Self { http, entries, names: NameLists::new(network, unreachable), unreachable_by_profiles: Vec::new() }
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
        let is_reserved = name.as_str().rsplit('.').next() == Some("invalid");
        self.unreachable_rule(name).or(is_reserved.then_some(Rule::ReservedName)).or_else(|| {
            let host = name.without_service()?;
            if self.lists_name(&host) { Some(Rule::ServiceLabel) } else { self.unreachable_rule(&host) }
        })
    }

    /// The ports that are granted on a name.
    pub fn ports_of(&self, name: &HostName) -> Vec<u16> {
        let port = |(_, entry): &(String, Destination)| match entry {
            Destination::Host(_, port) | Destination::Below(_, port) => entry.names()?.matches(name).then_some(*port),
            _ => None,
        };
        self.entries.iter().filter_map(port).collect()
    }

    /// Whether the real resolver may add its search domains. Under a wildcard the step chooses the labels, and they would
    /// go to servers that nobody approved. A domain of one label, or Kubernetes' `*.team.svc`, means nothing without them.
    pub fn may_search(&self, name: &HostName) -> bool {
        let is_whole = |domain: &HostName| domain.as_str().rsplit_once('.').is_some_and(|(_, last)| last != "svc");
        let is_public = |names: &NamePattern| matches!(names, NamePattern::Below(domain) if is_whole(domain));
        let granting: Vec<&NamePattern> = self.names.granted.iter().filter(|names| names.matches(name)).collect();
        granting.is_empty() || !granting.into_iter().all(is_public)
    }

    fn lists_exactly(&self, name: &HostName) -> bool {
        self.names.granted.contains(&NamePattern::Exact(name.clone())) && self.lists_name(name)
    }

    /// [`Self::judge_query`] for a resolver that adds search domains first to names of one or two labels.
    pub fn judge_lookup(&self, name: &HostName, naming: &Naming) -> Verdict {
        self.judge_query(name, naming, 2)
    }

    /// An allowed name goes to the real resolver. `ndots` is that option of `resolv.conf`.
    pub fn judge_query(&self, name: &HostName, naming: &Naming, ndots: usize) -> Verdict {
        let note = |name: &HostName, rule| Verdict::note(Operation::Lookup, Target::Host(name.clone()), rule);
        let (typed, shortened) = (naming.typed(name, ndots), naming.shortened(name));
        if self.lists_name(name) && name.as_str() != "localhost" {
            // Behind a proxy every approved name has an address, so a wildcard over a search domain would catch them all.
            let is_caught = typed != *name && typed.as_str().contains('.') && !self.lists_exactly(name);
            return if is_caught && self.lists_exactly(&typed) {
                note(name, Rule::SearchSuffix)
            } else {
                Verdict::Allow(())
            };
        }
        if naming.is_own(name) {
            return note(name, Rule::OwnName);
        }
        if let Some(rule) = self.harmless_rule(name) {
            return note(name, rule);
        }
        // The resolver is on its way to an approved name: the one typed, or that under another search domain.
        let leads_on = |short: &HostName| {
            self.lists_name(short)
                || naming.is_own(short)
                || naming.extended(short).iter().any(|it| self.lists_name(it))
        };
        // A wildcard over a search domain must not excuse every name as typed.
        if shortened.iter().any(leads_on) || naming.extended(name).iter().any(|full| self.lists_exactly(full)) {
            return note(name, Rule::SearchSuffix);
        }
        let noted = shortened.iter().find_map(|short| Some(note(short, self.harmless_rule(short)?)));
        noted.unwrap_or_else(|| Verdict::Stop(outside_scope(Operation::Lookup, Target::Host(typed))))
    }

    /// Judges where DNS points an approved name.
    pub fn judge_answer(&self, name: &HostName, address: IpAddr) -> Verdict {
        if !is_local(address) || self.lists_address(address) {
            return Verdict::Allow(());
        }
        let fix = Grant::Network(SocketAddr::new(address, *self.ports_of(name).first().unwrap_or(&443)).to_string());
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
