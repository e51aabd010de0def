//! Kubernetes roles and bindings.

use crate::attempt::Invariant;
use crate::content::cover::Selector;
use crate::content::rule::{Rule, Subject, Watches, Widening, judge_each};
use crate::content::value::{entries, items, kubernetes_name, kubernetes_objects, text, texts};
use serde_json::Value;

pub const RULE: Rule = Rule {
    name: "rbac",
    invariant: Invariant::Permissions,
    clean: "no RBAC role delta",
    watches: Watches::Words(&["rbac.authorization.k8s.io"]),
    subjects,
    widenings,
};

const HEADING: &str = "new RBAC permission";

fn subjects(documents: &[Value]) -> Vec<Subject> {
    let is_rbac = |object: &&Value| text(&object["apiVersion"]).starts_with("rbac.authorization.k8s.io/");
    let subject = |object: &Value| Subject { name: kubernetes_name(object), body: object.clone() };
    kubernetes_objects(documents).into_iter().filter(is_rbac).map(subject).collect()
}

fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let old = items(&before["rules"]);
    let changed = || items(&after["rules"]).iter().filter(|rule| !old.contains(rule));
    let mut found = judge_each(changed().flat_map(resource_grants), |grant| new_resource_grant(old, grant));
    found.extend(judge_each(
        changed().flat_map(|rule| pairs(&rule["verbs"], &rule["nonResourceURLs"])),
        |(verb, url)| {
            let reaches = |own: &str| own == url || own.strip_suffix('*').is_some_and(|start| url.starts_with(start));
            let held =
                old.iter().any(|rule| lists(&rule["verbs"], verb) && words(&rule["nonResourceURLs"]).any(reaches));
            (!held).then(|| Widening::new(HEADING, format!("{verb} {url}")))
        },
    ));
    found.extend(aggregation(before, after).into_iter().map(|adds| Widening::new(HEADING, adds)));
    let bound = bindings(before);
    let new_bindings = bindings(after).into_iter().filter(|binding| !bound.contains(binding));
    found.extend(new_bindings.map(|adds| Widening::new("new RBAC binding", adds)));
    found
}

/// A null item is the empty string, which names the core group.
fn words(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().map(|item| item.as_str().unwrap_or_default())
}

fn lists(list: &Value, word: &str) -> bool {
    words(list).any(|own| own == "*" || own == word)
}

fn pairs<'a>(left: &'a Value, right: &'a Value) -> impl Iterator<Item = (&'a str, &'a str)> {
    words(left).flat_map(move |first| words(right).map(move |second| (first, second)))
}

struct Grant<'a> {
    verb: &'a str,
    group: &'a str,
    resource: &'a str,
    /// `None` is every object.
    name: Option<String>,
}

fn resource_grants(rule: &Value) -> impl Iterator<Item = Grant<'_>> {
    let names = items(&rule["resourceNames"]);
    pairs(&rule["apiGroups"], &rule["resources"]).flat_map(move |(group, resource)| {
        words(&rule["verbs"]).flat_map(move |verb| {
            let names = names.iter().map(|name| Some(text(name))).chain(names.is_empty().then_some(None));
            names.map(move |name| Grant { verb, group, resource, name })
        })
    })
}

fn new_resource_grant(old: &[Value], Grant { verb, group, resource, name }: Grant) -> Option<Widening> {
    let on_any_resource = resource.split_once('/').map(|(_, subresource)| format!("*/{subresource}"));
    let held = old.iter().any(|rule| {
        let names = texts(&rule["resourceNames"]);
        lists(&rule["verbs"], verb)
            && lists(&rule["apiGroups"], group)
            && (lists(&rule["resources"], resource)
                || on_any_resource.as_ref().is_some_and(|any| lists(&rule["resources"], any)))
            && (names.is_empty() || name.as_ref().is_some_and(|name| names.contains(name)))
    });
    let group = if group.is_empty() { String::new() } else { format!(" in {group}") };
    let name = name.map(|name| format!(" named {name}")).unwrap_or_default();
    (!held).then(|| Widening::new(HEADING, format!("{verb} {resource}{group}{name}")))
}

/// Rules that a ClusterRole newly takes from others, or gives to them.
fn aggregation(before: &Value, after: &Value) -> Vec<String> {
    let selectors = |role: &Value| -> Vec<Selector> {
        items(&role["aggregationRule"]["clusterRoleSelectors"]).iter().map(Selector::new).collect()
    };
    let old = selectors(before);
    let takes = selectors(after).into_iter().filter(|new| !old.iter().any(|own| own.covers(new)));
    let gives = entries(&after["metadata"]["labels"]).filter(|(label, value)| {
        after["kind"] == "ClusterRole"
            && label.contains("aggregate-to-")
            && text(value) == "true"
            && text(&before["metadata"]["labels"][label]) != "true"
    });
    takes.map(|new| format!("rules of roles {new}")).chain(gives.map(|(label, _)| format!("label {label}"))).collect()
}

fn bindings(binding: &Value) -> Vec<String> {
    let role = format!("{} {}", text(&binding["roleRef"]["kind"]), text(&binding["roleRef"]["name"]));
    let describe = |subject: &Value| {
        let (kind, name) = (text(&subject["kind"]), text(&subject["name"]));
        match subject["namespace"].as_str().or(binding["metadata"]["namespace"].as_str()) {
            Some(namespace) if kind == "ServiceAccount" => format!("{role} for {kind} {namespace}/{name}"),
            _ => format!("{role} for {kind} {name}"),
        }
    };
    items(&binding["subjects"]).iter().map(describe).collect()
}
