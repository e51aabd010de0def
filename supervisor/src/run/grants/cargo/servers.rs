//! The servers that cargo could download crates from, by what its settings and its registry name.

use super::files::{Lock, settings_around, settings_text};
use crate::state::names_in;
use policy::host::{Destination, HostName};
use policy::scope::{Scope, entries};
use sandbox_profiles::profile::Machine;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

/// Each by its name or its address, with no port.
pub struct CrateServers(Vec<String>);

impl CrateServers {
    /// `homes` are cargo's folders.
    pub fn new(machine: &Machine, homes: [&Path; 2], locks: &[Lock]) -> Self {
        let (mut files, mut hosts): (Vec<PathBuf>, Vec<String>) = (settings_around(machine, &homes), Vec::new());
        for index in homes.map(|home| home.join("registry/index")) {
            for name in names_in(&index).unwrap_or_default() {
                files.push(index.join(&name).join("config.json"));
                hosts.extend(name.rsplit_once('-').map(|(host, _hash)| host.to_owned()));
            }
        }
        let texts: Vec<String> = files.iter().filter_map(|file| settings_text(file)).collect();
        let variables =
            machine.environment.iter().filter(|(name, _)| name.starts_with("CARGO_")).map(|(_, value)| value);
        hosts.extend(
            texts
                .iter()
                .chain(locks.iter().map(|lock| &lock.text))
                .chain(variables)
                .flat_map(|text| hosts_in(text))
                .map(str::to_owned),
        );
        hosts.sort_unstable();
        hosts.dedup();
        Self(hosts)
    }

    /// Ports are not compared, and any address counts as any other.
    pub fn may_be_reached(&self, scope: &Scope) -> bool {
        let is_address = |host: &String| host == "localhost" || host.parse::<IpAddr>().is_ok();
        let reaches = |entry: Destination| match entry.names() {
            Some(names) if !names.matches(&HostName::parse("localhost").expect("a valid name")) => {
                self.0.iter().filter_map(|host| HostName::parse(host).ok()).any(|host| names.matches(&host))
            }
            _ => !matches!(entry, Destination::Unix(_)) && self.0.iter().any(is_address),
        };
        let has_proxy: bool = entries(&scope.env).iter().any(|name| name.to_lowercase().contains("proxy"));
        entries(&scope.network).iter().flat_map(|entry| entry.parse()).any(|entry| has_proxy || reaches(entry))
    }
}

/// The host of each URL.
fn hosts_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let authority: &str = rest.split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
        let host: &str = authority.rsplit('@').next()?;
        host.strip_prefix('[').map_or_else(|| host.split(':').next(), |address| address.split(']').next())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_entry_that_could_be_a_server_counts() {
        let named = "index = 'sparse+https://me:word@Crates.Corp.test:8443/x'\ndl = \"https://dl.corp.test\"";
        let cases = [
            (named, "crates.corp.test", true),
            (named, "*.corp.test", true),
            (named, "dl.corp.test:80", true),
            (named, "api.corp.test", false),
            (named, "localhost:5432", false),
            (named, "10.0.0.0/8:443", false),
            ("http://localhost:8081/", "127.0.0.1:8081", true),
            ("http://[::1]:8081/", "localhost:8081", true),
            ("http://10.1.1.1/", "10.0.0.0/8:80", true),
            ("http://10.1.1.1/", "unix:/run/db.sock", false),
        ];
        for (settings, entry, is_reached) in cases {
            let scope = Scope { network: Some(vec![entry.to_owned()]), ..Scope::default() };
            let servers = CrateServers(hosts_in(settings).map(str::to_owned).collect());
            assert_eq!(servers.may_be_reached(&scope), is_reached, "{entry}");
        }
    }
}
