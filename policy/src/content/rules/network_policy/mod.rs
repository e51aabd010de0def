//! Egress in Kubernetes NetworkPolicy objects.

mod egress;
mod held;
mod values;

use crate::attempt::Invariant;
use crate::content::cover::Selector;
use crate::content::kubernetes;
use crate::content::rule::{Rule, Source, Subject, Watches};
use crate::content::value::{items, texts};
use crate::content::widening::Widening;
use crate::content::work::Work;
use egress::Egress;
use held::Held;
use serde_json::{Value, json};
use std::collections::HashSet;

pub const RULE: Rule = Rule {
    name: "network-policy",
    invariant: Invariant::Network,
    clean: "no new NetworkPolicy egress",
    watches: Watches::Words(&["NetworkPolicy", "networkPolicy", "ipBlock", "podSelector", "namespaceSelector"]),
    marks: &["NetworkPolicy", "kubernetes_network_policy", "path: /spec/egress"],
    subjects,
    widenings,
};

fn subjects(source: &Source) -> Vec<Subject> {
    // Network plug-ins have kinds of the same name and another shape.
    let is_policy = |object: &Value| {
        let is_built_in =
            ["networking.k8s.io", "extensions"].iter().any(|group| kubernetes::is_in_group(object, group));
        kubernetes::has_kind(object, &["NetworkPolicy"])
            && (is_built_in || kubernetes::has_templated(object, "apiVersion"))
    };
    let subject = |object: &Value| {
        Subject::new(
            kubernetes::name(object),
            json!({"namespace": kubernetes::namespace(object), "spec": object["spec"]}),
        )
    };
    let objects = kubernetes::objects(source);
    let policies = objects.iter().filter(|object| is_policy(object)).map(|object| subject(object));
    policies.chain(kubernetes::values(source).iter().flat_map(values::subjects)).collect()
}

fn limits_egress(spec: &Value) -> bool {
    let types = texts(&spec["policyTypes"]);
    types.iter().any(|kind| kind == "Egress") || (types.is_empty() && !items(&spec["egress"]).is_empty())
}

fn widenings(before: &Value, after: &Value, work: &Work) -> Vec<Widening> {
    let (old, new) = (&before["spec"], &after["spec"]);
    match (limits_egress(old), limits_egress(new)) {
        // The chart's policy stays when its values drop some rules.
        (true, false) if before.get("place").is_some() => return Vec::new(),
        (true, false) => return vec![Widening::new("egress is no longer limited", "unrestricted egress")],
        (true, true) => {}
        // Policies add up, so a new one can open what another one closes.
        (false, true) if before.is_null() => {}
        (false, _) => return Vec::new(),
    }
    let [held, wanted] = [old, new].map(|spec| items(&spec["egress"]).iter().map(Egress::new).collect::<Vec<_>>());
    let size = |rules: &[Egress]| rules.iter().map(|rule| rule.peers.len()).sum();
    let (old_size, new_size) = (size(&held), size(&wanted));
    let (index, unchanged) = (Held::new(&held, work), HashSet::<&Value>::from_iter(items(&old["egress"])));
    let mut found = Vec::new();
    for (rule, _) in wanted.iter().zip(items(&new["egress"])).filter(|(_, written)| !unchanged.contains(written)) {
        let [peers, ports] = [rule.peers.len(), rule.ports.len()].map(|count| Vec::from_iter(0..count));
        found.extend(work.judge_each([&peers, &ports], |[peer, port]| {
            let (peer, port) = (&rule.peers[*peer], &rule.ports[*port]);
            let label = (!index.allows(peer, port, work)).then(|| format!("{}{}", peer.label(), port.label()));
            label.filter(|label| work.spend(label.len())).map(|label| Widening::outbound(&label, old_size, new_size))
        }));
    }
    let [old_pods, new_pods] = [old, new].map(|spec| Selector::new(&spec["podSelector"]));
    if !before.is_null() && !new_pods.covers(&old_pods, work) {
        found.push(Widening::new(
            "the policy selects fewer pods",
            format!("unrestricted egress outside pods {new_pods}"),
        ));
    }
    found
}
