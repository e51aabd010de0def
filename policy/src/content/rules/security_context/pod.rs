//! Finds a workload's pod, and compares each container with its earlier self.

use super::posture::{Pod, Posture};
use crate::content::kubernetes;
use crate::content::rule::Subject;
use crate::content::value::{entries, items, text};
use crate::content::widening::Widening;
use crate::content::work::Work;
use serde_json::{Map, Value, json};
use std::collections::{HashMap, HashSet, VecDeque};

const TEMPLATES: [&str; 3] = ["/spec/template", "/spec/jobTemplate/spec/template", "/template"];

pub fn subject(object: &Value) -> Option<Subject> {
    let is_bare = kubernetes::has_kind(object, &["Pod"]) || object["spec"]["containers"].is_array();
    let is_pod =
        |holder: &&Value| holder["spec"].is_object() || annotations(&holder["metadata"]["annotations"]).is_some();
    let templates = TEMPLATES.iter().filter_map(|place| object.pointer(place));
    let holder = templates.chain(is_bare.then_some(object)).find(is_pod)?;
    let mut pod = holder["spec"].as_object().cloned().unwrap_or_default();
    pod.insert("annotations".to_owned(), annotations(&holder["metadata"]["annotations"]).into());
    Some(Subject::new(kubernetes::name(object), json!({"namespace": kubernetes::namespace(object), "pod": pod})))
}

/// Those that choose an AppArmor or seccomp profile, if there are any.
pub fn annotations(all: &Value) -> Option<Map<String, Value>> {
    let chosen =
        entries(all).filter(|(key, _)| key.contains("apparmor.security.") || key.contains("seccomp.security."));
    Some(chosen.map(|(key, value)| (key.clone(), value.clone())).collect())
        .filter(|chosen: &Map<_, _>| !chosen.is_empty())
}

/// `place` is where values put the pod, and empty for a workload.
pub fn widenings(before: &Value, after: &Value, place: &str, work: &Work) -> Vec<Widening> {
    if after.is_null() || before == after {
        return Vec::new();
    }
    let (old_pod, new_pod) = (Pod::new(before), Pod::new(after));
    let (old, mut new) = (containers(before), containers(after));
    let mut found = Vec::new();
    let mut report = |heading: &str, old: Posture, new: Posture| {
        found.extend(new.beyond(&old, work).map(|adds| Widening::new(heading, adds)));
    };
    let in_values = format!("new privilege in {place}");
    let heading = if place.is_empty() { "new pod privilege" } else { &in_values };
    report(heading, old_pod.posture(&old), new_pod.posture(&new));
    if new.is_empty() {
        // A patch may set the pod's context and name no container.
        new.push(&Value::Null);
    }
    let kept: HashSet<String> = new.iter().map(|container| text(&container["name"])).collect();
    let mut renamed = old.iter().copied().filter(|container| !kept.contains(&text(&container["name"])));
    // The branches of a template may each have a container of one name.
    let mut by_name: HashMap<String, VecDeque<&Value>> = HashMap::new();
    old.iter().for_each(|container| by_name.entry(text(&container["name"])).or_default().push_back(container));
    for container in new.iter().take_while(|_| !work.is_spent()) {
        let name = text(&container["name"]);
        let earlier = by_name.get_mut(&name).and_then(VecDeque::pop_front).or_else(|| renamed.next());
        let of_container = format!("new privilege for container {}", if name.is_empty() { "*" } else { &name });
        let held = old_pod.posture_of(earlier.unwrap_or(&Value::Null), work);
        report(if place.is_empty() { &of_container } else { heading }, held, new_pod.posture_of(container, work));
    }
    if !place.is_empty() {
        // A block that leaves the values leaves its container behind, with the pod's context.
        for gone in renamed.take_while(|_| !work.is_spent()) {
            report(heading, old_pod.posture_of(gone, work), new_pod.posture_of(&Value::Null, work));
        }
    }
    found
}

fn containers(pod: &Value) -> Vec<&Value> {
    let all = ["containers", "initContainers", "ephemeralContainers"].iter().flat_map(|key| items(&pod[key]));
    all.filter(|container| container.is_object()).collect()
}
