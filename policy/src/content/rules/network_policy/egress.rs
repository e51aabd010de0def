//! One egress rule: where it leads, and on which ports.

use crate::content::cover::{Selector, Span, subtract};
use crate::content::value::{items, number, text, texts};
use crate::content::work::Work;
use ipnet::IpNet;
use serde_json::Value;

pub const ALL_PORTS: Span = (1, 65535);

pub struct Egress {
    pub peers: Vec<Peer>,
    pub ports: Vec<Port>,
}

impl Egress {
    /// An empty list means everything.
    pub fn new(rule: &Value) -> Self {
        if let Value::String(action) = rule {
            return Self { peers: vec![Peer::Opaque(action.clone())], ports: vec![Port::Any] };
        }
        let (to, ports) = (items(&rule["to"]), items(&rule["ports"]));
        Self {
            peers: if to.is_empty() { vec![Peer::Anywhere] } else { to.iter().map(Peer::new).collect() },
            ports: if ports.is_empty() { vec![Port::Any] } else { ports.iter().map(Port::new).collect() },
        }
    }
}

pub enum Peer {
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
    /// What a template fills in.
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
        if let Value::String(action) = peer {
            return Self::Opaque(action.clone());
        }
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
        Self::Block { label, is_v6: net.addr().is_ipv6(), spans: subtract(span(net), holes.map(span).collect()) }
    }

    pub fn selectors(&self) -> Vec<&Selector> {
        match self {
            Self::Pods { namespaces, pods } => namespaces.iter().chain([pods]).collect(),
            _ => Vec::new(),
        }
    }

    pub fn selects_all_of(&self, other: &Self, work: &Work) -> bool {
        let (Self::Pods { namespaces, pods }, Self::Pods { namespaces: inner_namespaces, pods: inner_pods }) =
            (self, other)
        else {
            return false;
        };
        let reaches = match namespaces {
            Some(outer) => outer.covers(inner_namespaces.as_ref().unwrap_or(&Selector::new(&Value::Null)), work),
            None => inner_namespaces.is_none(),
        };
        reaches && pods.covers(inner_pods, work)
    }

    pub fn label(&self) -> String {
        match self {
            Self::Anywhere => "*".to_owned(),
            Self::Block { label, .. } | Self::Opaque(label) => label.clone(),
            Self::Pods { namespaces: None, pods } => format!("pods {pods}"),
            Self::Pods { namespaces: Some(namespaces), pods } => format!("pods {pods} in namespaces {namespaces}"),
        }
    }
}

/// Each with its protocol.
pub enum Port {
    Any,
    Numbers(String, Span),
    Named(String, String),
}

impl Port {
    fn new(port: &Value) -> Self {
        let protocol = Some(texts(&port["protocol"]).join("|").to_uppercase()).filter(|name| !name.is_empty());
        let protocol = protocol.unwrap_or_else(|| "TCP".to_owned());
        let whole = |key: &str| number(&port[key]).map(|number| number as u128);
        match (port.get("port").unwrap_or(if port.is_string() { port } else { &Value::Null }), whole("port")) {
            (Value::Null, _) => Self::Numbers(protocol, ALL_PORTS),
            (_, Some(first)) => {
                let unknown_end = if port["endPort"].is_null() { first } else { ALL_PORTS.1 };
                Self::Numbers(protocol, (first, whole("endPort").unwrap_or(unknown_end).max(first)))
            }
            (name, None) => Self::Named(protocol, text(name)),
        }
    }

    pub fn label(&self) -> String {
        let (protocol, ports) = match self {
            Self::Any => return String::new(),
            Self::Numbers(protocol, (first, last)) if first == last => (protocol, first.to_string()),
            Self::Numbers(protocol, (first, last)) => (protocol, format!("{first}-{last}")),
            Self::Named(protocol, name) => (protocol, name.clone()),
        };
        if protocol == "TCP" { format!(":{ports}") } else { format!(":{ports}/{protocol}") }
    }
}
