//! Hints for hosts and sockets, and for whatever else is no file.

use super::advice::{Facts, Hint, Obstacle};
use super::amendment::Amendment;
use crate::attempt::{Grant, Operation};
use crate::host::{Destination, HostName, is_local};
use crate::verdict::{Denial, Target};

const SCHEMES: [(&str, u16); 13] = [
    ("https", 443),
    ("wss", 443),
    ("http", 80),
    ("ws", 80),
    ("ssh", 22),
    ("git", 9418),
    ("ftp", 21),
    ("postgres", 5432),
    ("postgresql", 5432),
    ("mysql", 3306),
    ("redis", 6379),
    ("mongodb", 27017),
    ("amqp", 5672),
];
/// Whoever reaches one of these can start a container as root.
const ENGINE_SOCKETS: [&str; 3] = ["docker.sock", "podman.sock", "containerd.sock"];

pub(super) fn for_peer(denial: &Denial, facts: &Facts<'_>) -> Hint {
    let Some(fix) = denial.fix.clone() else { return Hint::barred(Obstacle::Forbidden) };
    let destination = if let Grant::Network(entry) = &fix { entry.parse().ok() } else { None };
    match (&denial.target, destination) {
        (Target::Host(name), _) if denial.operation == Operation::Lookup => for_name(name, facts),
        (_, Some(Destination::Addresses(net, 80))) if is_local(net.addr()) && !net.addr().is_loopback() => {
            Hint::barred(Obstacle::Metadata)
        }
        (Target::UnixSocket(path), _) if ENGINE_SOCKETS.iter().any(|name| path.ends_with(name)) => {
            Hint::barred(Obstacle::Secret)
        }
        _ => Hint::granting(fix),
    }
}

/// A look-up has no port, but the command or a service label may tell which one comes next.
fn for_name(asked: &HostName, facts: &Facts<'_>) -> Hint {
    let name = asked.without_service().unwrap_or_else(|| asked.clone());
    let by_label = || port_of(asked.as_str().strip_prefix('_')?.split('.').next()?);
    let port = [facts.command_line, facts.command].iter().find_map(|text| port_in(text, &name)).or_else(by_label);
    let entry = port.filter(|port| *port != 443).map_or_else(|| name.to_string(), |port| format!("{name}:{port}"));
    Hint { alternatives: vec![Amendment::Unreachable(name.to_string())], ..Hint::granting(Grant::Network(entry)) }
}

/// From `host:port`, `scheme://host`, `/dev/tcp/host/port`, or ssh's `user@host`.
fn port_in(command: &str, name: &HostName) -> Option<u16> {
    let (command, in_name) = (command.to_lowercase(), |c: char| c.is_alphanumeric() || "-_.".contains(c));
    let program = command.split(' ').next()?.rsplit('/').next()?;
    let flagged = || command.split(' ').skip_while(|word| *word != "-p").nth(1)?.parse().ok();
    command.match_indices(name.as_str()).find_map(|(at, found)| {
        let (before, after) = (&command[..at], &command[at + found.len()..]);
        if before.ends_with(in_name) || after.starts_with(in_name) {
            return None;
        }
        let word = before.rsplit([' ', '"', '\'', '=', '+']).next()?;
        let digits = after.strip_prefix(if word.ends_with("/dev/tcp/") { '/' } else { ':' });
        let given = digits.and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
        given.or_else(|| match word.split_once("://") {
            Some((scheme, _)) => port_of(scheme),
            None if program == "ssh" => flagged().or(Some(22)),
            None => ["curl", "wget"].contains(&program).then_some(80),
        })
    })
}

fn port_of(scheme: &str) -> Option<u16> {
    SCHEMES.iter().find(|(known, _)| *known == scheme).map(|(_, port)| *port)
}
