//! The rules that `learn` drafts from the requests that it saw.

use crate::host::Destination;
use crate::http::rule::only_reads;
use crate::http::{HostPattern, Origin, Secret};
use crate::network::WEBSOCKET;
use crate::scope::{Scope, entries};
use std::collections::{BTreeMap, BTreeSet};

/// More paths than this for one method are drafted as a pattern.
const MANY: usize = 5;
const MOST_KEPT: usize = 5000;

/// By host and port, the rule that each request lacked. A host has `None` if something went there that no rule allows.
#[derive(Clone, Debug, Default)]
pub struct Wanted(BTreeMap<String, Option<BTreeSet<String>>>);

impl Wanted {
    pub fn add(&mut self, origin: &Origin, rule: Option<String>) {
        self.merge(HostPattern::of(origin).to_string(), rule.map(|rule| [rule].into()));
    }

    pub fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|(host, rules)| self.merge(host, rules));
    }

    fn merge(&mut self, host: String, new: Option<BTreeSet<String>>) {
        let known = self.0.entry(host).or_insert_with(|| Some(BTreeSet::new()));
        match (known.as_mut().filter(|rules| rules.len() < MOST_KEPT), new) {
            (Some(rules), Some(new)) => rules.extend(new.iter().map(|rule| without_ids(rule))),
            _ => *known = None,
        }
    }

    /// Sets `http`, once `network` is drafted. A secret's host is granted even if the command did not reach it.
    pub fn add_to(&self, scope: &mut Scope) {
        let mut network: Vec<Destination> = entries(&scope.network).iter().filter_map(|it| it.parse().ok()).collect();
        for (_, host) in scope.secrets.iter().flatten().flat_map(Secret::pairs) {
            if network.iter().all(|entry| host.within(entry).is_none()) {
                network.extend(host.to_string().parse());
                scope.network.get_or_insert_default().push(host.to_string());
            }
        }
        let of_host = |(host, rules): (&String, &Option<BTreeSet<String>>)| {
            let grants = |host: &str| {
                let pattern: Option<HostPattern> = host.parse().ok();
                network.iter().filter(|entry| pattern.as_ref().is_some_and(|it| it.within(entry).is_some())).count()
            };
            // With no port, a rule would hold the host's other ports too.
            let short: &str = host.strip_suffix(":443").filter(|short| grants(short) == 1).unwrap_or(host);
            rules.as_ref().filter(|_| grants(host) > 0).map(|rules| gathered(short, rules))
        };
        scope.http = Some(Vec::from_iter(self.0.iter().filter_map(of_host).flatten())).filter(|it| !it.is_empty());
    }
}

fn gathered(host: &str, wanted: &BTreeSet<String>) -> Vec<String> {
    let mut by_verb: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (verb, place) in wanted.iter().filter_map(|rule| rule.split_once(' ')) {
        by_verb.entry(verb).or_default().extend(place.find('/').map(|at| &place[at..]));
    }
    // A push's first request has no reference yet, and its rule takes in fetching.
    let pushes: BTreeSet<&str> = by_verb.remove("git-push").unwrap_or_default();
    let repository = |push: &'_ str| push.split(' ').next().unwrap_or_default().to_owned();
    let is_vague = |push: &str| {
        push.ends_with('*') && pushes.iter().any(|other| *other != push && repository(other) == repository(push))
    };
    by_verb.entry("git-fetch").or_default().retain(|path| pushes.iter().all(|push| repository(push) != *path));
    let mut rules: Vec<String> =
        Vec::from_iter(pushes.iter().filter(|it| !is_vague(it)).map(|it| format!("git-push {host}{it}")));
    // What a command downloads changes with its caches and its lock files.
    if by_verb.extract_if(.., |verb, _| only_reads(verb)).count() > 0 {
        rules.push(format!("read-only {host}"));
    }
    for (verb, paths) in by_verb {
        let verb: &str = if verb == WEBSOCKET { "GET" } else { verb };
        match paths.len() > MANY && verb != "git-fetch" {
            true => rules.push(format!("{verb} {host}{}/**", common_folder(&paths))),
            false => rules.extend(paths.iter().map(|path| format!("{verb} {host}{path}"))),
        }
    }
    rules.sort();
    rules
}

fn common_folder<'a>(paths: &BTreeSet<&'a str>) -> &'a str {
    let first: &str = paths.first().unwrap_or(&"");
    let holds_all = |at: &usize| paths.iter().all(|path| path.starts_with(&first[..=*at]));
    &first[..first.rmatch_indices('/').map(|(at, _)| at).find(holds_all).unwrap_or(0)]
}

/// A number, a hash or a generated name will differ next time.
fn without_ids(rule: &str) -> String {
    let is_id = |segment: &str| {
        let digits: usize = segment.bytes().filter(u8::is_ascii_digit).count();
        digits > 0 && (digits == segment.len() || (digits >= 4 && segment.len() >= 16))
    };
    let segments = rule.split('/').enumerate();
    let kept = segments.map(|(index, it)| if index > 0 && !rule.starts_with("git-") && is_id(it) { "*" } else { it });
    Vec::from_iter(kept).join("/")
}
