//! Lists of allowed hosts that `planlock.toml` names.

use crate::attempt::Invariant;
use crate::content::rule::{Rule, Source, Subject, Watches};
use crate::content::value::{entries, text, texts};
use crate::content::widening::Widening;
use crate::content::work::Work;
use crate::host::Destination;
use ipnet::IpNet;
use serde_json::Value;
use std::collections::HashSet;
use std::net::IpAddr;

pub const RULE: Rule = Rule {
    name: "allow-lists",
    invariant: Invariant::Network,
    clean: "no new hosts in allow-lists",
    watches: Watches::AllowLists,
    marks: &[],
    subjects,
    widenings,
};

fn subjects(source: &Source) -> Vec<Subject> {
    let mut listed = Vec::new();
    source.documents.iter().for_each(|document| collect(document, true, &mut listed));
    Vec::from_iter((!listed.is_empty()).then(|| Subject::new("", listed.into())))
}

/// Every string in a list is an entry. A key or a field is one only if it reads as a host, so notes are left out.
fn collect(value: &Value, in_list: bool, listed: &mut Vec<String>) {
    match value {
        Value::String(entry) if in_list || is_host(entry) => listed.push(entry.trim().to_owned()),
        Value::Array(list) => list.iter().for_each(|item| collect(item, true, listed)),
        _ => {
            for (key, field) in entries(value) {
                if is_host(key) {
                    listed.extend((*field != false).then(|| key.clone()));
                } else if ["deny", "denied", "block"].iter().any(|word| key.to_lowercase().starts_with(word)) {
                    continue;
                } else if let Some((host, port)) = field.as_str().filter(|_| key == "host").zip(value.get("port")) {
                    listed.push(format!("{host}:{}", text(port)));
                    continue;
                }
                collect(field, ["host", "hostname", "domain"].contains(&key.as_str()), listed);
            }
        }
    }
}

fn is_host(text: &str) -> bool {
    match Entry::new(text) {
        Entry::Destination(_) => text.contains(['.', ':']),
        Entry::Addresses(_) => true,
        Entry::Other(_) => !text.contains(' ') && (text.contains("://") || text.starts_with(['*', '.'])),
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Entry {
    Destination(Destination),
    Addresses(IpNet),
    Other(String),
}

impl Entry {
    fn new(text: &str) -> Self {
        let addresses = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        match (addresses, text.parse()) {
            (Ok(net), _) => Self::Addresses(net.trunc()),
            (_, Ok(destination)) => Self::Destination(destination),
            _ => Self::Other(text.trim_end_matches(['.', '/']).to_lowercase()),
        }
    }
}

/// The earlier entries, so that the few that could cover a new one are looked up.
struct Held<'a> {
    entries: &'a HashSet<Entry>,
    /// Each `*.domain` with its port. Proxies write `.domain` for the same on port 443.
    domains: HashSet<(&'a str, u16)>,
}

impl<'a> Held<'a> {
    fn new(entries: &'a HashSet<Entry>) -> Self {
        let domain = |entry: &'a Entry| match entry {
            Entry::Destination(Destination::Below(domain, port)) => Some((domain.as_str(), *port)),
            Entry::Other(own) => Some((own.strip_prefix('.')?, 443)),
            _ => None,
        };
        Self { entries, domains: entries.iter().filter_map(domain).collect() }
    }

    fn covers(&self, entry: &Entry) -> bool {
        let has = |entry: Entry| self.entries.contains(&entry);
        let around = |net: &IpNet| std::iter::successors(Some(*net), IpNet::supernet);
        let is_inside = || match entry {
            Entry::Destination(Destination::Host(name, port) | Destination::Below(name, port)) => {
                let name = name.as_str();
                name.match_indices('.').any(|(dot, _)| self.domains.contains(&(&name[dot + 1..], *port)))
            }
            Entry::Destination(Destination::Addresses(net, port)) => around(net)
                .any(|net| has(Entry::Addresses(net)) || has(Entry::Destination(Destination::Addresses(net, *port)))),
            Entry::Addresses(net) => around(net).any(|net| has(Entry::Addresses(net))),
            _ => false,
        };
        self.entries.contains(entry) || has(Entry::Other("*".to_owned())) || is_inside()
    }
}

fn widenings(before: &Value, after: &Value, _: &Work) -> Vec<Widening> {
    let held: HashSet<Entry> = texts(before).iter().map(|entry| Entry::new(entry)).collect();
    let index = Held::new(&held);
    let (mut wanted, mut new) = (HashSet::new(), Vec::new());
    for listed in texts(after) {
        let entry = Entry::new(&listed);
        let is_held = index.covers(&entry);
        if wanted.insert(entry) && !is_held {
            new.push(listed);
        }
    }
    new.iter().map(|host| Widening::outbound(host, held.len(), wanted.len())).collect()
}
