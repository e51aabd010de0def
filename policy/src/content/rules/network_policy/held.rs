//! Whether the earlier egress rules, taken together, allow a peer on a port.

use super::egress::{ALL_PORTS, Egress, Peer, Port};
use crate::content::cover::Span;
use crate::content::index::{Index, Positions, Ranges, Selectors, common};
use crate::content::work::{LOOK_UP, Work};
use std::collections::HashMap;

/// The positions of rules, by what they allow.
pub struct Held<'a> {
    anywhere: Vec<usize>,
    /// IPv4, then IPv6.
    addresses: [Ranges; 2],
    opaque: Index<&'a str>,
    pods: Vec<(&'a Peer, usize)>,
    selectors: Selectors<'a>,
    any_port: Vec<usize>,
    numbers: HashMap<&'a str, Ranges>,
    names: Index<(String, String)>,
}

impl<'a> Held<'a> {
    pub fn new(rules: &'a [Egress], work: &Work) -> Self {
        let (mut anywhere, mut addresses, mut opaque, mut pods) = <(Vec<_>, [Ranges; 2], Index<_>, Vec<_>)>::default();
        let (mut any_port, mut numbers, mut names) = <(Vec<_>, HashMap<_, Ranges>, Index<_>)>::default();
        for (position, rule) in rules.iter().enumerate() {
            for peer in &rule.peers {
                match peer {
                    Peer::Anywhere => anywhere.push(position),
                    Peer::Block { is_v6, spans, .. } => {
                        spans.iter().for_each(|span| addresses[usize::from(*is_v6)].insert(*span, position, work));
                    }
                    Peer::Pods { .. } => pods.push((peer, position)),
                    Peer::Opaque(label) => opaque.insert(label.as_str(), position),
                }
            }
            for port in &rule.ports {
                match port {
                    Port::Any => any_port.push(position),
                    Port::Numbers(protocol, span) => {
                        numbers.entry(protocol.as_str()).or_default().insert(*span, position, work)
                    }
                    Port::Named(protocol, name) => names.insert((protocol.clone(), name.clone()), position),
                }
            }
        }
        let selectors = Selectors::new(&pods.iter().map(|(peer, _)| peer.selectors()).collect::<Vec<_>>());
        Self { anywhere, addresses, opaque, pods, selectors, any_port, numbers, names }
    }

    pub fn allows(&self, peer: &'a Peer, port: &Port, work: &Work) -> bool {
        let allowed_by = |rules: &[usize]| self.allows_port(&vec![&self.anywhere, rules], port, work);
        match peer {
            Peer::Anywhere => allowed_by(&[]),
            Peer::Opaque(label) => allowed_by(self.opaque.get(label.as_str())),
            Peer::Pods { .. } => {
                let wanted = peer.selectors();
                let candidates = self.selectors.candidates(&wanted).take_while(|_| work.spend(LOOK_UP));
                let mut rules = Vec::new();
                for (_, rule) in candidates.map(|at| self.pods[at]).filter(|(own, _)| own.selects_all_of(peer, work)) {
                    // One rule is usually enough, and many may select these pods.
                    if allowed_by(&[rule]) {
                        return true;
                    }
                    rules.push(rule);
                }
                rules.sort_unstable();
                allowed_by(&rules)
            }
            Peer::Block { is_v6, spans, .. } => {
                let reach = |address: u128| {
                    // Each smaller block brings more rules, which hold for fewer addresses.
                    let mut rules = vec![self.anywhere.as_slice()];
                    self.addresses[usize::from(*is_v6)].around(address).find_map(|(end, more)| {
                        rules.push(more);
                        self.allows_port(&rules, port, work).then_some(end)
                    })
                };
                allowed_by(&[]) || spans.iter().all(|span| is_covered(*span, reach, work))
            }
        }
    }

    fn allows_port(&self, rules: &Positions, port: &Port, work: &Work) -> bool {
        let has_one_of = |others: &[usize]| common(&[rules, &vec![others]], work).next().is_some();
        let has_numbers = |protocol: &str, span: Span| {
            self.numbers.get(protocol).is_some_and(|ranges| {
                is_covered(span, |port| Some(ranges.around(port).find(|(_, others)| has_one_of(others))?.0), work)
            })
        };
        has_one_of(&self.any_port)
            || match port {
                Port::Any => false,
                Port::Numbers(protocol, span) => has_numbers(protocol, *span),
                Port::Named(protocol, name) => {
                    has_one_of(self.names.get(&(protocol.clone(), name.clone()))) || has_numbers(protocol, ALL_PORTS)
                }
            }
    }
}

/// `reach` gives the last number up to which all is allowed from the one that it is given.
fn is_covered((mut next, last): Span, reach: impl Fn(u128) -> Option<u128>, work: &Work) -> bool {
    while let Some(end) = reach(next).filter(|_| work.spend(16 * LOOK_UP)) {
        if end >= last {
            return true;
        }
        next = end + 1;
    }
    false
}
