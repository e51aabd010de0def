//! Verdicts on the sockets that a step makes, and on where its connections, datagrams and queries go.

use super::route::Route;
use super::rules::{NetworkRules, unlisted};
use crate::attempt::Operation;
use crate::files::FileRules;
use crate::host::HostName;
use crate::verdict::{ProbeKind, Rule, Target, Verdict};
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

pub const DNS_PORT: u16 = 53;
const QUIC_PORT: u16 = 443;

/// An address, with what the step has been told about it.
#[derive(Clone, Debug)]
pub struct Remote {
    pub address: SocketAddr,
    /// Every name that leads there, the latest first.
    pub names: Vec<HostName>,
    /// The one of them that a report should give.
    pub reported_name: Option<HostName>,
}

/// Who on this machine would accept a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    /// The step itself, at this address.
    Step(SocketAddr),
    /// Only known of a loopback address.
    Nobody,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connection {
    OwnListener(SocketAddr),
    /// DNS over TCP, which the supervisor answers itself.
    NameServer,
    Relayed(Route),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datagram {
    /// The supervisor answers it, after judging its question.
    Query,
    Sent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SocketClass {
    /// TCP, UDP, Unix, or netlink's list of interfaces and routes.
    Ordinary,
    Raw,
    OtherProtocol,
    OtherFamily,
}

impl Remote {
    /// The route once a person has granted what [`connect`] stopped.
    pub fn granted_route(self) -> Route {
        let names: Vec<HostName> = self.reported_name.into_iter().collect();
        Route { address: self.address, address_is_listed: names.is_empty(), names }
    }
}

pub fn socket(class: SocketClass, [family, kind, protocol]: [i32; 3]) -> Verdict {
    let target = Target::Socket { family, kind, protocol };
    match class {
        SocketClass::Ordinary => Verdict::Allow(()),
        SocketClass::Raw => Verdict::forbid(Operation::Socket, Target::RawSocket, Rule::RawPackets),
        SocketClass::OtherProtocol => Verdict::note(Operation::Socket, target, Rule::UnsupportedProtocol),
        SocketClass::OtherFamily => Verdict::note(Operation::Socket, target, Rule::UnsupportedFamily),
    }
}

/// `reroutes` is true of an option that could send packets elsewhere than to the judged address.
pub fn set_option(level: i32, name: i32, reroutes: bool) -> Verdict {
    match reroutes {
        true => Verdict::note(Operation::Socket, Target::SocketOption { level, name }, Rule::Reroutes),
        false => Verdict::Allow(()),
    }
}

/// `MSG_FASTOPEN` would connect with an address from memory.
pub fn fast_open() -> Verdict {
    Verdict::note(Operation::Connect, Target::FastOpen, Rule::FastOpen)
}

/// The broker ties a wildcard listener to loopback.
pub fn listen(local: SocketAddr) -> Verdict {
    let ip = local.ip().to_canonical();
    match ip.is_loopback() || ip.is_unspecified() {
        true => Verdict::Allow(()),
        false => Verdict::forbid(Operation::Listen, local, Rule::LoopbackOnly),
    }
}

/// Asking the kernel who listens is slow, so `listener` is called only for an address that nothing grants.
pub fn connect<E>(
    rules: &NetworkRules,
    remote: &Remote,
    is_steps_loopback_listener: bool,
    listener: impl FnOnce() -> Result<Listener, E>,
) -> Result<Verdict<Connection>, E> {
    let address = remote.address;
    if is_steps_loopback_listener {
        return Ok(Verdict::Allow(Connection::OwnListener(address)));
    }
    let is_approved = |name: &&HostName| name.as_str() != "localhost" && rules.allows_host(name, address.port());
    let names: Vec<HostName> = remote.names.iter().filter(is_approved).cloned().collect();
    let address_is_listed = rules.allows_address(address);
    if address_is_listed || !names.is_empty() {
        return Ok(Verdict::Allow(Connection::Relayed(Route { address, names, address_is_listed })));
    }
    if address.port() == DNS_PORT {
        return Ok(Verdict::Allow(Connection::NameServer));
    }
    Ok(match listener()? {
        Listener::Step(own) => Verdict::Allow(Connection::OwnListener(own)),
        // Tests poll for a server that is still starting.
        Listener::Nobody => Verdict::note(Operation::Connect, address, Rule::NothingListens),
        Listener::Other => refuse(rules, Operation::Connect, remote),
    })
}

/// For a name that a connection turns out to be for. It shares an address in the hosts file, so it needed no look-up.
pub fn name_in_hosts_file(rules: &NetworkRules, name: &HostName, address: SocketAddr) -> Verdict {
    match rules.allows_host(name, address.port()) {
        true => Verdict::Allow(()),
        false => {
            refuse(rules, Operation::Connect, &Remote { address, names: Vec::new(), reported_name: Some(name.clone()) })
        }
    }
}

/// A datagram for anyone but the step itself.
pub fn send(rules: &NetworkRules, remote: &Remote) -> Verdict<Datagram> {
    let address = remote.address;
    match address.port() {
        _ if rules.allows_address(address) => Verdict::Allow(Datagram::Sent),
        DNS_PORT => Verdict::Allow(Datagram::Query),
        QUIC_PORT if remote.names.iter().any(|name| rules.allows_host(name, QUIC_PORT)) => {
            Verdict::note(Operation::Send, address, Rule::Quic)
        }
        _ => refuse(rules, Operation::Send, remote),
    }
}

/// A name in the hosts file needs no look-up, so an unreachable one gets this far.
fn refuse<T>(rules: &NetworkRules, operation: Operation, remote: &Remote) -> Verdict<T> {
    let name = remote.reported_name.as_ref();
    match name.and_then(|name| Some((name, rules.unreachable_rule(name)?))) {
        Some((name, rule)) => Verdict::note(operation, Target::Host(name.clone()), rule),
        None => Verdict::Stop(unlisted(operation, remote.address, name)),
    }
}

/// Whether a datagram from this address is passed to the step. Dropping one is no verdict on the step.
pub fn may_arrive(rules: &NetworkRules, from: SocketAddr) -> bool {
    rules.allows_address(from) || from.ip().to_canonical().is_loopback()
}

/// An abstract socket that is not the step's own. `name` starts with `@`.
pub fn abstract_peer(rules: &NetworkRules, operation: Operation, name: &Path, exists: bool) -> Verdict {
    match exists {
        true => rules.judge_unix(operation, name),
        false => Verdict::note(operation, Target::UnixSocket(name.to_owned()), Rule::NothingListens),
    }
}

/// A socket file that is not the step's own.
pub fn file_peer(rules: &NetworkRules, files: &FileRules, operation: Operation, path: &Path) -> Verdict {
    match (rules.judge_unix(operation, path), files.probe_rule(ProbeKind::Connect, path)) {
        (Verdict::Stop(denial), Some(rule)) => Verdict::note(operation, denial.target, rule),
        (verdict, _) => verdict,
    }
}

/// Bytes for port 53 that are not one ordinary question.
pub fn malformed_query() -> Verdict {
    Verdict::forbid(Operation::Send, Target::DnsPort, Rule::NotDns)
}

pub fn invalid_name(escaped: &str) -> Verdict {
    Verdict::forbid(Operation::Lookup, Target::InvalidName(escaped.to_owned()), Rule::NotHostName)
}

/// A reverse look-up is never forwarded. `is_known` is true of this machine's addresses and of those with a name.
pub fn reverse_lookup(rules: &NetworkRules, address: IpAddr, is_known: bool) -> Verdict {
    match is_known || rules.lists_address(address) {
        true => Verdict::note(Operation::Lookup, Target::Ip(address), Rule::ReverseLookup),
        false => Verdict::forbid(Operation::Lookup, Target::ReverseName(address), Rule::OutsideNetwork),
    }
}
