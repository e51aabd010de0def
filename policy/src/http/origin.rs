//! The server that a request goes to, and the hosts that a secret or a rule names.

use crate::host::{Destination, HostName, NamePattern};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

const HTTPS_PORT: u16 = 443;

/// One end of a connection, as its TLS server name or its first request names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// Absent if the step asked for the address itself.
    pub name: Option<HostName>,
    /// For an address, the approved names that lead there. It is held to their rules, and gets none of their secrets.
    pub aliases: Vec<HostName>,
    pub address: SocketAddr,
}

/// With no port, it means every port that `network` grants on the host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Hosts {
    Names(NamePattern),
    /// `localhost` and `::1` are 127.0.0.1 here, so that no spelling escapes the rules for another.
    Address(IpAddr),
}

impl Origin {
    /// With its port, as the report's `hosts` has it.
    pub fn with_port(&self) -> String {
        self.name.as_ref().map_or_else(|| self.address.to_string(), |name| format!("{name}:{}", self.address.port()))
    }
}

/// As a URL has it.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) if self.address.port() == HTTPS_PORT => name.fmt(f),
            _ => f.write_str(&self.with_port()),
        }
    }
}

impl HostPattern {
    /// The origin alone, on its port.
    pub(crate) fn of(origin: &Origin) -> Self {
        let by_address = Hosts::Address(canonical(origin.address.ip()));
        let hosts: Hosts = origin.name.clone().map_or(by_address, |name| Hosts::named(NamePattern::Exact(name)));
        Self { hosts, port: Some(origin.address.port()) }
    }

    /// As a URL may have it, with no port.
    pub fn spellings(&self) -> Vec<String> {
        match self.on_every_port().to_string() {
            name if name == "localhost" => vec![name, "127.0.0.1".to_owned(), "[::1]".to_owned()],
            name => vec![name],
        }
    }

    /// Whether the origin is this host by the name that its certificate is checked for.
    pub fn is(&self, origin: &Origin) -> bool {
        self.has_port(origin.address.port())
            && match (&self.hosts, &origin.name) {
                (Hosts::Names(names), Some(name)) => names.matches(name),
                (Hosts::Address(address), None) => *address == canonical(origin.address.ip()),
                _ => false,
            }
    }

    /// Whether the origin is this host, under any of its spellings.
    pub fn guards(&self, origin: &Origin) -> bool {
        self.has_port(origin.address.port())
            && match &self.hosts {
                Hosts::Names(names) => origin.name.iter().chain(&origin.aliases).any(|name| names.matches(name)),
                Hosts::Address(address) => *address == canonical(origin.address.ip()),
            }
    }

    pub(crate) fn on_every_port(&self) -> Self {
        Self { port: None, ..self.clone() }
    }

    pub fn is_wildcard(&self) -> bool {
        matches!(self.hosts, Hosts::Names(NamePattern::Below(_)))
    }

    pub(crate) fn name_on(&self, port: u16) -> Option<&HostName> {
        match &self.hosts {
            Hosts::Names(NamePattern::Exact(name)) if self.has_port(port) => Some(name),
            _ => None,
        }
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        let covers_hosts: bool = match (&self.hosts, &other.hosts) {
            (Hosts::Names(own), Hosts::Names(names)) => own.covers(names),
            (own, hosts) => own == hosts,
        };
        covers_hosts && self.port.is_none_or(|port| other.port == Some(port))
    }

    /// What the two have in common.
    pub(crate) fn overlap(&self, other: &Self) -> Option<Self> {
        let port: Option<u16> = self.port.or(other.port);
        let [first, second] = [self, other].map(|it| Self { hosts: it.hosts.clone(), port });
        [first, second].into_iter().find(|common| self.covers(common) && other.covers(common))
    }

    /// The part of this host that a `network` entry grants.
    pub(crate) fn within(&self, granted: &Destination) -> Option<Self> {
        let (hosts, port): (Hosts, u16) = match (granted, &self.hosts) {
            (Destination::Addresses(net, port), Hosts::Address(address)) => {
                let is_granted = net.contains(address) || canonical(net.addr()) == *address;
                (is_granted.then(|| self.hosts.clone())?, *port)
            }
            (Destination::Host(_, port) | Destination::Below(_, port), _) => (Hosts::named(granted.names()?), *port),
            _ => return None,
        };
        self.overlap(&Self { hosts, port: Some(port) })
    }

    fn has_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }
}

impl Hosts {
    fn named(names: NamePattern) -> Self {
        match names {
            NamePattern::Exact(name) if name.as_str() == "localhost" => Self::Address(Ipv4Addr::LOCALHOST.into()),
            names => Self::Names(names),
        }
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(address) = text.trim_start_matches('[').trim_end_matches(']').parse() {
            return Ok(Self { hosts: Hosts::Address(canonical(address)), port: None });
        }
        let (hosts, port): (Hosts, u16) = match text.parse()? {
            Destination::Host(name, port) => (Hosts::named(NamePattern::Exact(name)), port),
            Destination::Below(domain, port) => (Hosts::Names(NamePattern::Below(domain)), port),
            Destination::Addresses(net, port) if net.prefix_len() == net.max_prefix_len() => {
                (Hosts::Address(canonical(net.addr())), port)
            }
            _ => return Err("is a range or a socket, and not a host"),
        };
        Ok(Self { hosts, port: text.contains(':').then_some(port) })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Names(NamePattern::Exact(name)) => name.fmt(f),
            Hosts::Names(NamePattern::Below(domain)) => write!(f, "*.{domain}"),
            Hosts::Address(address) if *address == Ipv4Addr::LOCALHOST => f.write_str("localhost"),
            Hosts::Address(IpAddr::V4(address)) => address.fmt(f),
            Hosts::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

fn canonical(address: IpAddr) -> IpAddr {
    if address == Ipv6Addr::LOCALHOST { Ipv4Addr::LOCALHOST.into() } else { address.to_canonical() }
}
