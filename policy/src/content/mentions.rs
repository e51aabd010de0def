//! Hosts of URLs in ordinary text. They grant nothing, so they only go to the reviewer.

use crate::host::HostName;
use crate::text::printable;
use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;

#[derive(Default)]
pub struct Mentions {
    before: HashSet<String>,
    /// Each host with the first file that names it.
    after: BTreeMap<String, String>,
}

impl Mentions {
    pub fn file(&mut self, path: &str, before: &str, after: &str) {
        self.before.extend(hosts(before));
        for host in hosts(after) {
            self.after.entry(host).or_insert_with(|| path.to_owned());
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let new = self.after.iter().filter(|(host, _)| !self.before.contains(*host));
        new.map(|(host, path)| printable(&format!("{path} mentions a new host: {host}"))).collect()
    }
}

fn hosts(text: &str) -> impl Iterator<Item = String> {
    let spellings: HashSet<&str> = text.split("://").skip(1).filter_map(host_part).collect();
    spellings.into_iter().filter_map(|host| match host.parse::<IpAddr>() {
        Ok(address) => (!address.is_loopback() && !address.is_unspecified()).then(|| address.to_string()),
        // A name without a dot is a placeholder or local.
        Err(_) => HostName::parse(host).ok().map(|name| name.to_string()).filter(|name| name.contains('.')),
    })
}

fn host_part(after_scheme: &str) -> Option<&str> {
    let authority = after_scheme.split(|c: char| c.is_whitespace() || "/?#\\\"'`<>(),".contains(c)).next()?;
    let host = authority.rsplit('@').next()?;
    match host.strip_prefix('[') {
        Some(address) => address.split(']').next(),
        None => host.split(|c: char| !c.is_alphanumeric() && !"-._".contains(c)).next(),
    }
}
