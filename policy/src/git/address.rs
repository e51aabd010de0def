//! Where a remote's address leads.

use crate::host::HostName;
use crate::network::NetworkRules;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address<'a> {
    Local(&'a str),
    Host(Endpoint<'a>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint<'a> {
    /// In lower case.
    host: String,
    port: u16,
    is_encrypted: bool,
    has_usual_port: bool,
    path: &'a str,
}

impl<'a> Address<'a> {
    /// `None` for one that starts a helper program, or that git, curl and ssh might not all read alike.
    pub fn parse(text: &'a str) -> Option<Self> {
        if text.is_empty() || text.starts_with(['-', '~']) || text.contains(char::is_control) || text.contains("::") {
            return None;
        }
        let (scheme, authority, path) = match (text.split_once("://"), text.split_once(':')) {
            (Some(("file", path)), _) => {
                return (path.starts_with('/') && !path.contains('%')).then_some(Self::Local(path));
            }
            (Some((scheme, rest)), _) => rest.split_once('/').map(|(authority, path)| (scheme, authority, path))?,
            (None, Some((authority, path))) if !authority.contains('/') => ("ssh", authority, path),
            (None, _) => return Some(Self::Local(text)),
        };
        let (usual_port, is_encrypted) = match scheme {
            "https" => (443, true),
            "ssh" | "git+ssh" | "ssh+git" => (22, true),
            "http" => (80, false),
            "git" => (9418, false),
            _ => return None,
        };
        let (user, place) = authority.split_once('@').unwrap_or(("", authority));
        let (host, port) = place.split_once(':').map_or(Some((place, usual_port)), |(host, port)| {
            Some((host, port.parse().ok().filter(|_| !port.starts_with('+'))?))
        })?;
        let is_plain = |text: &str, signs: &str| {
            !text.starts_with('-') && text.chars().all(|sign| sign.is_ascii_alphanumeric() || signs.contains(sign))
        };
        // git looks for `@[host]` anywhere in an SSH address.
        (!host.is_empty() && is_plain(host, "._-") && is_plain(user, "._-:+=") && !path.contains(['[', '\\'])).then(
            || {
                Self::Host(Endpoint {
                    host: host.to_lowercase(),
                    port,
                    is_encrypted,
                    has_usual_port: port == usual_port,
                    path,
                })
            },
        )
    }
}

impl Endpoint<'_> {
    /// HTTPS and SSH on their usual ports count as one host. Dropping encryption does not.
    pub fn has_host_of(&self, known: &Self) -> bool {
        self.host == known.host
            && (self.is_encrypted || !known.is_encrypted)
            && (self.port == known.port || (self.is_encrypted && self.has_usual_port))
    }

    pub fn has_repository_of(&self, known: &Self) -> bool {
        let [own, other] = [self.path, known.path].map(|path| path.trim_matches('/').trim_end_matches(".git"));
        self.has_host_of(known) && own == other
    }

    pub fn is_granted(&self, network: &NetworkRules) -> bool {
        match self.host.parse::<std::net::IpAddr>() {
            Ok(address) => network.allows_address((address, self.port).into()),
            Err(_) => HostName::parse(&self.host).is_ok_and(|name| network.allows_host(&name, self.port)),
        }
    }

    /// As `scope.network` spells it.
    pub fn entry(&self) -> String {
        let is_name = self.host.parse::<std::net::IpAddr>().is_err();
        if self.port == 443 && is_name { self.host.clone() } else { format!("{}:{}", self.host, self.port) }
    }
}

/// A submodule's address as git works it out from `.gitmodules` and the address of the repository above.
pub fn resolve(above: &str, stated: &str) -> String {
    if !stated.starts_with("./") && !stated.starts_with("../") {
        return stated.to_owned();
    }
    let (mut base, mut rest, mut joint) = (above.trim_end_matches('/'), stated, '/');
    while let Some((dots @ ("." | ".."), tail)) = rest.split_once('/') {
        if let Some(cut) = base.rfind('/').or_else(|| base.rfind(':')).filter(|_| dots == "..") {
            joint = if base[cut..].starts_with(':') { ':' } else { '/' };
            base = &base[..cut];
        }
        rest = tail;
    }
    format!("{base}{joint}{}", rest.trim_end_matches('/'))
}
