//! An approved connection, whose requests must name the host that was dialled.

use super::naming::Naming;
use crate::attempt::{Grant, Operation};
use crate::host::HostName;
use crate::http::Origin;
use crate::verdict::{Denial, Rule, Target, Verdict};
use std::net::{IpAddr, SocketAddr};

const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub address: SocketAddr,
    /// The approved names that the step knows this address by, the latest first.
    pub names: Vec<HostName>,
    pub address_is_listed: bool,
}

impl Route {
    /// With no name, the step has asked for the address itself.
    pub fn origin(&self, name: Option<&HostName>) -> Origin {
        let aliases: Vec<HostName> = if name.is_none() { self.names.clone() } else { Vec::new() };
        Origin { name: name.cloned(), aliases, address: self.address }
    }

    /// The route on which a request may name that origin alone.
    pub fn to(origin: &Origin) -> Self {
        let names: Vec<HostName> = origin.name.iter().cloned().collect();
        Self { address: origin.address, address_is_listed: names.is_empty(), names }
    }

    /// A request names its host as it was typed. This is the route's name if a search domain made that of it.
    pub fn in_full(&self, host: &str, naming: &Naming) -> String {
        let typed = HostName::parse(host).ok().filter(|typed| !self.names.contains(typed));
        let full = typed.and_then(|typed| naming.extended(&typed).into_iter().find(|full| self.names.contains(full)));
        full.map_or_else(|| host.to_owned(), |full| full.to_string())
    }

    /// Judges an HTTP `Host` or a TLS server name. Allows it with the approved name that it is, if it is one.
    pub fn judge_host(&self, host: &str) -> Verdict<Option<&HostName>> {
        let name = HostName::parse(host).ok();
        if let Some(known) = self.names.iter().find(|known| Some(*known) == name.as_ref()) {
            return Verdict::Allow(Some(known));
        }
        let is_address = host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical() == self.address.ip());
        if self.address_is_listed && (is_address || (host == "localhost" && self.address.ip().is_loopback())) {
            return Verdict::Allow(None);
        }
        Verdict::Stop(match is_address {
            true => self.mismatch(self.address.into()).fixed_by(Grant::Network(self.address.to_string())),
            false => self.mismatch(Target::HostAndPort(host.to_owned(), self.address.port())),
        })
    }

    /// On the HTTPS port, a ClientHello with no server name asks for the address itself.
    pub fn judge_server_name(&self, name: Option<&str>) -> Verdict<Option<&HostName>> {
        match name {
            Some(name) => self.judge_host(name),
            None if self.address.port() == HTTPS_PORT => self.judge_host(&self.address.ip().to_string()),
            None => Verdict::Allow(None),
        }
    }

    /// Bytes that start as TLS or HTTP, and that two servers could read differently.
    pub fn judge_malformed(&self) -> Verdict<Option<&HostName>> {
        Verdict::Stop(self.mismatch(Target::UnreadableHost))
    }

    fn mismatch(&self, target: Target) -> Denial {
        let dialled = self.names.first().map_or_else(|| self.address.ip().to_string(), ToString::to_string);
        Denial::new(Operation::Connect, target, Rule::HostMismatch(dialled))
    }
}
