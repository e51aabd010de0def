//! Host names and `network` entries. Every name passes through [`HostName::parse`] exactly once,
//! so the matcher and the resolver cannot read it differently.

use ipnet::IpNet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

/// Lower-case ASCII with no final dot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostName(String);

impl HostName {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let ascii = idna::domain_to_ascii(text).map_err(|_| "is not a host name")?;
        let name = ascii.strip_suffix('.').unwrap_or(&ascii);
        let label_is_plain = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if name.len() > 253 || !name.split('.').all(label_is_plain) {
            return Err("is not a host name");
        }
        // Resolvers read "127.1" and "0x7f000001" as addresses.
        let last = name.rsplit('.').next().unwrap_or(name);
        if last.bytes().all(|byte| byte.is_ascii_digit())
            || last.strip_prefix("0x").is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            return Err("is neither a host name nor a whole address");
        }
        Ok(Self(name.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `HOST` for `_http._tcp.HOST`.
    pub fn without_service(&self) -> Option<HostName> {
        let labels: Vec<&str> = self.0.split('.').skip_while(|label| label.starts_with('_')).collect();
        Self::parse(&labels.join(".")).ok().filter(|host| host != self)
    }

    /// What stands before `.domain`, if this name is below it.
    pub fn below(&self, domain: &HostName) -> Option<&str> {
        self.0.strip_suffix(&domain.0)?.strip_suffix('.')
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One `unreachable` entry, or the names that a `network` entry grants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NamePattern {
    Exact(HostName),
    /// Every name below the domain, at any depth, but not the domain itself.
    Below(HostName),
}

impl NamePattern {
    pub const FORMS: &str = "use a host name or *.domain, with no port";

    pub fn matches(&self, name: &HostName) -> bool {
        match self {
            Self::Exact(own) => own == name,
            Self::Below(domain) => name.below(domain).is_some(),
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        let (Self::Exact(name) | Self::Below(name)) = other;
        self == other || (matches!(self, Self::Below(_)) && self.matches(name))
    }
}

impl FromStr for NamePattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains("://") {
            return Err("is a URL; give its host alone");
        }
        if text.parse::<IpAddr>().is_ok() {
            return Err("is an address, and nobody looks one up");
        }
        if text.contains(':') {
            return Err("has a port, but a look-up has none");
        }
        match text.strip_prefix("*.") {
            Some(domain) => HostName::parse(domain).map(Self::Below),
            None => HostName::parse(text).map(Self::Exact),
        }
    }
}

/// One `network` entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Host(HostName, u16),
    /// Every name below the domain, at any depth, but not the domain itself.
    Below(HostName, u16),
    Addresses(IpNet, u16),
    Unix(PathBuf),
}

impl Destination {
    pub const FORMS: &str =
        "use host, host:port, *.domain:port, address:port, [v6-address]:port, cidr:port or unix:/path";

    pub fn covers(&self, other: &Destination) -> bool {
        match (self, other) {
            (Self::Below(domain, port), Self::Host(name, other) | Self::Below(name, other))
                if name.below(domain).is_some() =>
            {
                port == other
            }
            (Self::Addresses(net, port), Self::Addresses(inner, other)) => port == other && net.contains(inner),
            (Self::Host(name, port), Self::Addresses(inner, other)) if name.as_str() == "localhost" => {
                let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
                port == other && loopback.iter().any(|address| *inner == IpNet::from(*address))
            }
            _ => self == other,
        }
    }

    /// `None` for addresses and sockets.
    pub fn names(&self) -> Option<NamePattern> {
        match self {
            Self::Host(name, _) => Some(NamePattern::Exact(name.clone())),
            Self::Below(domain, _) => Some(NamePattern::Below(domain.clone())),
            _ => None,
        }
    }

    pub fn address(address: SocketAddr) -> Self {
        Self::Addresses(address.ip().to_canonical().into(), address.port())
    }
}

impl FromStr for Destination {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(path) = text.strip_prefix("unix:") {
            let usable = path.starts_with(['/', '@']) && path.len() > 1 && !path.contains('\0');
            return usable
                .then(|| Self::Unix(path.into()))
                .ok_or("needs an absolute path, or @name for an abstract socket");
        }
        if text.contains("://") {
            return Err("is a URL; give its host alone");
        }
        if text.parse::<IpAddr>().is_ok() {
            return Err("is an address without a port");
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, digits)) => {
                let port = digits.parse::<u16>().ok().filter(|port| *port != 0 && !digits.starts_with('+'));
                (host, Some(port.ok_or("has no port between 1 and 65535")?))
            }
            None => (text, None),
        };
        let bracketed = host.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let bare = match bracketed {
            Some((address, length)) if length.is_empty() || length.starts_with('/') => format!("{address}{length}"),
            _ => host.to_owned(),
        };
        let net = bare
            .parse::<IpAddr>()
            .map(|address| IpNet::from(address.to_canonical()))
            .or_else(|_| bare.parse::<IpNet>());
        if let Ok(net) = net {
            return Ok(Self::Addresses(net.trunc(), port.ok_or("is an address without a port")?));
        }
        let port = port.unwrap_or(443);
        match host.strip_prefix("*.") {
            Some(domain) => Ok(Self::Below(HostName::parse(domain)?, port)),
            None => Ok(Self::Host(HostName::parse(host)?, port)),
        }
    }
}

/// The one metadata address of EC2 that is not link-local.
const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

/// An address that leads back to this machine or to its link, where metadata services live.
pub fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => v4.is_loopback() || v4.is_link_local() || v4.octets()[0] == 0,
        IpAddr::V6(v6) => v6.is_loopback() || v6.is_unicast_link_local() || v6.is_unspecified() || v6 == EC2_METADATA,
    }
}

/// The names that a scope grants, and those that it makes unreachable. Of two entries the narrower decides.
#[derive(Clone, Debug, Default)]
pub(crate) struct NameLists {
    pub granted: Vec<NamePattern>,
    pub unreachable: Vec<NamePattern>,
}

impl NameLists {
    pub fn new(network: &[String], unreachable: &[String]) -> Self {
        Self {
            granted: network.iter().filter_map(|entry| entry.parse::<Destination>().ok()?.names()).collect(),
            unreachable: unreachable.iter().filter_map(|entry| entry.parse().ok()).collect(),
        }
    }

    /// Of a wildcard, this and [`Self::grants`] speak for the names in it that have no narrower entry.
    pub fn blocks(&self, names: &NamePattern) -> bool {
        let is_overruled = |blocked: &NamePattern| {
            self.granted.iter().any(|granted| granted != blocked && blocked.covers(granted) && granted.covers(names))
        };
        self.unreachable.iter().any(|blocked| blocked.covers(names) && !is_overruled(blocked))
    }

    pub fn grants(&self, names: &NamePattern) -> bool {
        self.granted.iter().any(|granted| granted.covers(names)) && !self.blocks(names)
    }
}
