//! Lists of allowed hosts that `planlock.toml` names.

use crate::attempt::Invariant;
use crate::content::rule::{Rule, Subject, Watches, Widening};
use crate::content::value::{entries, text, texts};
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
    subjects,
    widenings,
};

fn subjects(documents: &[Value]) -> Vec<Subject> {
    let mut listed = Vec::new();
    documents.iter().for_each(|document| collect(document, true, &mut listed));
    Vec::from_iter((!listed.is_empty()).then(|| Subject { name: String::new(), body: listed.into() }))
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

    fn covers(&self, inner: &Self) -> bool {
        match (self, inner) {
            (Self::Destination(own), Self::Destination(other)) => own.covers(other),
            (Self::Addresses(net), Self::Addresses(other) | Self::Destination(Destination::Addresses(other, _))) => {
                net.contains(other)
            }
            (Self::Other(own), _) if own == "*" => true,
            // Proxies write ".domain" for the names below it.
            (Self::Other(own), Self::Destination(Destination::Host(name, 443) | Destination::Below(name, 443))) => {
                own.starts_with('.') && name.as_str().ends_with(own)
            }
            _ => false,
        }
    }
}

fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let held: HashSet<Entry> = texts(before).iter().map(|entry| Entry::new(entry)).collect();
    let broad: Vec<&Entry> =
        held.iter().filter(|own| !matches!(own, Entry::Destination(Destination::Host(..)))).collect();
    let (mut wanted, mut new) = (HashSet::new(), Vec::new());
    for listed in texts(after) {
        let entry = Entry::new(&listed);
        let is_held = held.contains(&entry) || broad.iter().any(|own| own.covers(&entry));
        if wanted.insert(entry) && !is_held {
            new.push(listed);
        }
    }
    new.iter().map(|host| Widening::outbound(host, held.len(), wanted.len())).collect()
}
