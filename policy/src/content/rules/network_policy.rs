//! Egress in Kubernetes NetworkPolicy objects.

use crate::attempt::Invariant;
use crate::content::cover::{Selector, Span, subtract};
use crate::content::rule::{Rule, Subject, Watches, Widening, judge_each};
use crate::content::value::{items, kubernetes_name, kubernetes_objects, text, texts};
use ipnet::IpNet;
use serde_json::{Value, json};

pub const RULE: Rule = Rule {
    name: "network-policy",
    invariant: Invariant::Network,
    clean: "no new NetworkPolicy egress",
    watches: Watches::Words(&["NetworkPolicy"]),
    subjects,
    widenings,
};

const ALL_PORTS: Span = (1, 65535);

fn subjects(documents: &[Value]) -> Vec<Subject> {
    // Network plug-ins have kinds of the same name and another shape.
    let is_policy = |object: &&Value| {
        let group = text(&object["apiVersion"]);
        object["kind"] == "NetworkPolicy"
            && (group.starts_with("networking.k8s.io/") || group.starts_with("extensions/"))
    };
    let subject = |object: &Value| Subject {
        name: kubernetes_name(object),
        body: json!({"namespace": object["metadata"]["namespace"], "spec": object["spec"]}),
    };
    kubernetes_objects(documents).into_iter().filter(is_policy).map(subject).collect()
}

fn limits_egress(spec: &Value) -> bool {
    let types = texts(&spec["policyTypes"]);
    types.iter().any(|kind| kind == "Egress") || (types.is_empty() && !items(&spec["egress"]).is_empty())
}

fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let (old, new) = (&before["spec"], &after["spec"]);
    match (limits_egress(old), limits_egress(new)) {
        (true, false) => return vec![Widening::new("egress is no longer limited", "unrestricted egress")],
        (true, true) => {}
        // Policies add up, so a new one can open what another one closes.
        (false, true) if before.is_null() => {}
        (false, _) => return Vec::new(),
    }
    let [held, wanted] = [old, new].map(|spec| items(&spec["egress"]).iter().map(Egress::new).collect::<Vec<_>>());
    let size = |rules: &[Egress]| rules.iter().map(|rule| rule.peers.len()).sum();
    let (old_size, new_size) = (size(&held), size(&wanted));
    let grants = wanted
        .iter()
        .flat_map(|rule| rule.peers.iter().flat_map(|peer| rule.ports.iter().map(move |port| (peer, port))));
    let mut found = judge_each(grants, |(peer, port)| {
        let by_peers = held.iter().filter(|rule| port.is_within(rule.ports.iter())).flat_map(|rule| &rule.peers);
        let by_ports = held.iter().filter(|rule| peer.is_within(rule.peers.iter())).flat_map(|rule| &rule.ports);
        let is_held = peer.is_within(by_peers) || port.is_within(by_ports);
        (!is_held).then(|| Widening::outbound(&format!("{}{}", peer.label(), port.label()), old_size, new_size))
    });
    let [old_pods, new_pods] = [old, new].map(|spec| Selector::new(&spec["podSelector"]));
    if !before.is_null() && !new_pods.covers(&old_pods) {
        found.push(Widening::new(
            "the policy selects fewer pods",
            format!("unrestricted egress outside pods {new_pods}"),
        ));
    }
    found
}

struct Egress {
    peers: Vec<Peer>,
    ports: Vec<Port>,
}

impl Egress {
    /// An empty list means everything.
    fn new(rule: &Value) -> Self {
        let (to, ports) = (items(&rule["to"]), items(&rule["ports"]));
        Self {
            peers: if to.is_empty() { vec![Peer::Anywhere] } else { to.iter().map(Peer::new).collect() },
            ports: if ports.is_empty() { vec![Port::Any] } else { ports.iter().map(Port::new).collect() },
        }
    }
}

enum Peer {
    Anywhere,
    Block {
        label: String,
        is_v6: bool,
        spans: Vec<Span>,
    },
    /// Without a namespace selector, the policy's own namespace.
    Pods {
        namespaces: Option<Selector>,
        pods: Selector,
    },
    /// An address that a template fills in.
    Opaque(String),
}

fn span(net: IpNet) -> Span {
    match net {
        IpNet::V4(net) => (net.network().to_bits().into(), net.broadcast().to_bits().into()),
        IpNet::V6(net) => (net.network().to_bits(), net.broadcast().to_bits()),
    }
}

impl Peer {
    fn new(peer: &Value) -> Self {
        let (block, namespaces) = (&peer["ipBlock"], &peer["namespaceSelector"]);
        if block.is_null() {
            let namespaces = (!namespaces.is_null()).then(|| Selector::new(namespaces));
            return Self::Pods { namespaces, pods: Selector::new(&peer["podSelector"]) };
        }
        let (cidr, mut except) = (text(&block["cidr"]), texts(&block["except"]));
        except.sort();
        let label = if except.is_empty() { cidr.clone() } else { format!("{cidr} (except {})", except.join(", ")) };
        let Ok(net) = cidr.parse::<IpNet>() else { return Self::Opaque(label) };
        let holes = except.iter().filter_map(|hole| hole.parse().ok()).filter(|hole: &IpNet| net.contains(hole));
        Self::Block { label, is_v6: net.addr().is_ipv6(), spans: subtract(vec![span(net)], holes.map(span)) }
    }

    fn is_within<'a>(&self, mut others: impl Iterator<Item = &'a Self>) -> bool {
        let mut left = if let Self::Block { spans, .. } = self { spans.clone() } else { Vec::new() };
        others.any(|other| match (other, self) {
            (Self::Anywhere, _) => true,
            (Self::Block { is_v6, spans, .. }, Self::Block { is_v6: own, .. }) if is_v6 == own => {
                left = subtract(std::mem::take(&mut left), spans.iter().copied());
                left.is_empty()
            }
            (Self::Pods { namespaces, pods }, Self::Pods { namespaces: own_namespaces, pods: own_pods }) => {
                let any = Selector::new(&Value::Null);
                let reaches = match namespaces {
                    Some(outer) => outer.covers(own_namespaces.as_ref().unwrap_or(&any)),
                    None => own_namespaces.is_none(),
                };
                reaches && pods.covers(own_pods)
            }
            (Self::Opaque(label), Self::Opaque(own)) => label == own,
            _ => false,
        })
    }

    fn label(&self) -> String {
        match self {
            Self::Anywhere => "*".to_owned(),
            Self::Block { label, .. } | Self::Opaque(label) => label.clone(),
            Self::Pods { namespaces: None, pods } => format!("pods {pods}"),
            Self::Pods { namespaces: Some(namespaces), pods } => format!("pods {pods} in namespaces {namespaces}"),
        }
    }
}

/// Each with its protocol.
enum Port {
    Any,
    Numbers(String, Span),
    Named(String, String),
}

impl Port {
    fn new(port: &Value) -> Self {
        let protocol = port["protocol"].as_str().unwrap_or("TCP").to_uppercase();
        match (&port["port"], port["port"].as_u64()) {
            (Value::Null, _) => Self::Numbers(protocol, ALL_PORTS),
            (_, Some(first)) => {
                Self::Numbers(protocol, (first.into(), port["endPort"].as_u64().unwrap_or(first).max(first).into()))
            }
            (name, None) => Self::Named(protocol, text(name)),
        }
    }

    fn is_within<'a>(&self, mut others: impl Iterator<Item = &'a Self>) -> bool {
        let mut left = vec![if let Self::Numbers(_, span) = self { *span } else { ALL_PORTS }];
        others.any(|other| match (other, self) {
            (Self::Any, _) => true,
            (Self::Numbers(protocol, span), Self::Numbers(own, _) | Self::Named(own, _)) if protocol == own => {
                left = subtract(std::mem::take(&mut left), [*span]);
                left.is_empty()
            }
            (Self::Named(protocol, name), Self::Named(own, own_name)) => protocol == own && name == own_name,
            _ => false,
        })
    }

    fn label(&self) -> String {
        let (protocol, ports) = match self {
            Self::Any => return String::new(),
            Self::Numbers(protocol, (first, last)) if first == last => (protocol, first.to_string()),
            Self::Numbers(protocol, (first, last)) => (protocol, format!("{first}-{last}")),
            Self::Named(protocol, name) => (protocol, name.clone()),
        };
        if protocol == "TCP" { format!(":{ports}") } else { format!(":{ports}/{protocol}") }
    }
}
