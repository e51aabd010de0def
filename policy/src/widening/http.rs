//! Whether one scope's secrets and HTTP rules allow more than another's. Each function gives its evidence.

use crate::host::Destination;
use crate::http::{HostPattern, HttpRule, Secret};
use crate::scope::{Scope, entries};
use crate::variables;

/// A variable that `outer` passes in whole can go to any host already.
pub fn new_secrets(outer: &Scope, inner: &Scope) -> Vec<String> {
    let (old, network) = (pairs(outer), network(inner));
    let is_covered = |(name, host): &(String, HostPattern)| {
        let is_old = |part: HostPattern| old.iter().any(|(known, hosts)| known == name && hosts.covers(&part));
        variables::covers(entries(&outer.env), name) || reachable(host, &network).all(is_old)
    };
    let new = pairs(inner).into_iter().filter(|pair| !is_covered(pair));
    new.map(|(name, host)| format!("new secret for a host: {name}@{host}")).collect()
}

/// For two versions of a plan. A step keeps its plan's guard whatever it says, and a ceiling only permits secrets.
pub fn dropped_secrets(old: &Scope, new: &Scope) -> Vec<String> {
    let [before, after] = [old, new].map(|scope| distinct(pairs(scope).into_iter().map(|(_, host)| host)));
    unguarded(&before, &after, &network(new)).map(|host| format!("{host} would take any credential")).collect()
}

pub fn loosened_rules(outer: &Scope, inner: &Scope) -> Vec<String> {
    if entries(&outer.http).is_empty() {
        return Vec::new();
    }
    let ([old, new], network) = ([outer, inner].map(rules), network(inner));
    let [before, after] = [&old, &new].map(|rules| distinct(rules.iter().map(|(_, rule)| rule.host.clone())));
    let is_covered = |rule: &HttpRule| {
        let is_allowed = |part: HostPattern| old.iter().any(|(_, own)| own.host.covers(&part) && own.covers(rule));
        let guarded = before.iter().filter_map(|host| host.overlap(&rule.host));
        guarded.into_iter().all(|common| reachable(&common, &network).all(is_allowed))
    };
    let added =
        new.iter().filter(|(_, rule)| !is_covered(rule)).map(|(text, _)| format!("new request allowed: {text}"));
    unguarded(&before, &after, &network)
        .map(|host| {
            let example = old.iter().find(|(_, rule)| rule.host == *host).map_or("", |(text, _)| text);
            format!("{host} is no longer held to rules, such as {example:?}")
        })
        .chain(added)
        .collect()
}

fn unguarded<'a>(
    before: &'a [HostPattern],
    after: &'a [HostPattern],
    network: &'a [Destination],
) -> impl Iterator<Item = &'a HostPattern> {
    before.iter().filter(|host| !reachable(host, network).all(|part| after.iter().any(|new| new.covers(&part))))
}

fn reachable<'a>(host: &'a HostPattern, network: &'a [Destination]) -> impl Iterator<Item = HostPattern> + 'a {
    network.iter().filter_map(|entry| host.within(entry))
}

fn distinct(hosts: impl Iterator<Item = HostPattern>) -> Vec<HostPattern> {
    let mut seen = std::collections::HashSet::new();
    hosts.filter(|host| seen.insert(host.clone())).collect()
}

fn pairs(scope: &Scope) -> Vec<(String, HostPattern)> {
    scope.secrets.iter().flatten().flat_map(Secret::pairs).collect()
}

fn rules(scope: &Scope) -> Vec<(&String, HttpRule)> {
    entries(&scope.http).iter().filter_map(|entry| Some((entry, entry.parse().ok()?))).collect()
}

fn network(scope: &Scope) -> Vec<Destination> {
    entries(&scope.network).iter().filter_map(|entry| entry.parse().ok()).collect()
}
