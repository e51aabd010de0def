//! The hosts that `NO_PROXY` exempts from the company proxy.

use crate::host::HostName;
use ipnet::IpNet;
use std::net::{IpAddr, SocketAddr};

/// Each entry with its port, if it is for one port alone.
#[derive(Clone, Debug, Default)]
pub struct NoProxy(Vec<(Hosts, Option<u16>)>);

#[derive(Clone, Debug)]
enum Hosts {
    All,
    /// The name and all below it.
    Domain(HostName),
    Addresses(IpNet),
}

impl NoProxy {
    /// As in curl, an entry that cannot be read exempts nothing.
    pub fn parse(text: &str) -> Self {
        let entry = |text: &str| {
            hosts(text).map(|hosts| (hosts, None)).or_else(|| {
                let (host, port) = text.rsplit_once(':')?;
                Some((hosts(host)?, Some(port.parse().ok()?)))
            })
        };
        Self(text.split(|c: char| c == ',' || c.is_whitespace()).filter_map(entry).collect())
    }

    pub fn exempts_name(&self, name: &HostName, port: u16) -> bool {
        self.on(port).any(|hosts| match hosts {
            Hosts::All => true,
            Hosts::Domain(domain) => name == domain || name.below(domain).is_some(),
            Hosts::Addresses(_) => false,
        })
    }

    /// For an address that was dialled as such. No name is resolved in order to match a range.
    pub fn exempts_address(&self, address: SocketAddr) -> bool {
        self.on(address.port()).any(|hosts| match hosts {
            Hosts::All => true,
            Hosts::Domain(_) => false,
            Hosts::Addresses(net) => net.contains(&address.ip().to_canonical()),
        })
    }

    fn on(&self, port: u16) -> impl Iterator<Item = &Hosts> {
        self.0.iter().filter(move |(_, only)| only.is_none_or(|only| only == port)).map(|(hosts, _)| hosts)
    }
}

fn hosts(text: &str) -> Option<Hosts> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    match bare.parse::<IpAddr>().map(IpNet::from).or_else(|_| bare.parse()) {
        Ok(net) => Some(Hosts::Addresses(net)),
        Err(_) if text == "*" => Some(Hosts::All),
        Err(_) => HostName::parse(text.trim_start_matches(['*', '.'])).ok().map(Hosts::Domain),
    }
}
