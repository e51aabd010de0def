//! Pod settings in Helm values. Each map is read as a pod, whose containers are its security contexts.

use super::pod;
use crate::content::kubernetes::{self, Values};
use crate::content::parse;
use crate::content::rule::Subject;
use crate::content::value::{combine, entries, items};
use crate::content::widening::Widening;
use crate::content::work::Work;
use serde_json::{Map, Value, json};

const POD_KEYS: [&str; 4] = ["hostNetwork", "hostPID", "hostIPC", "hostUsers"];
/// Other tools use these words too, so outside a context they count only in what is surely a chart's.
const CONTEXT_KEYS: [&str; 11] = [
    "privileged",
    "allowPrivilegeEscalation",
    "runAsUser",
    "runAsNonRoot",
    "readOnlyRootFilesystem",
    "capabilities",
    "seccompProfile",
    "appArmorProfile",
    "seLinuxOptions",
    "procMount",
    "windowsOptions",
];
const HANDLER_KEYS: [&str; 4] = ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle"];

pub fn subject(values: &Values) -> Subject {
    let mut is_empty = true;
    let outline = outline(&values.tree, values.is_certain, &mut is_empty);
    Subject { name: values.name.clone(), body: json!({"values": outline}), is_empty }
}

/// The pods in a map, and the same for each map below it. Other values are left out, so editing them changes nothing.
fn outline(value: &Value, is_certain: bool, is_empty: &mut bool) -> Value {
    let (mut node, mut below) = (Map::new(), Map::new());
    let mut unnamed = Value::Null;
    for item in value.as_array().into_iter().flatten().filter(|item| !kubernetes::is_object(item)) {
        match item["name"].as_str() {
            Some(name) => combine(below.entry(name).or_insert(Value::Null), item.clone()),
            // They have no identity, so they are read as one.
            None if item.is_object() => combine(&mut unnamed, item.clone()),
            None => {}
        }
    }
    below.values_mut().for_each(|item| *item = outline(item, is_certain, is_empty));
    let map = if unnamed.is_null() { value } else { &unnamed };
    for (key, field) in entries(map).filter(|(key, field)| !is_volume_list(key, field) && !kubernetes::is_object(field))
    {
        if is_context(key) {
            // Some charts have `securityContext: {pod: …, container: …}`.
            let nested = entries(field).filter(|(key, part)| part.is_object() && !CONTEXT_KEYS.contains(&key.as_str()));
            node.extend(nested.map(|(inner, part)| (format!("{key}.{inner}"), as_pod(part))));
        } else if field.is_object() || field.is_array() {
            below.insert(key.clone(), outline(field, is_certain, is_empty));
        }
    }
    node.extend(contexts(map).map(|pod| ("contexts".to_owned(), pod)));
    node.extend(settings(map, is_certain).map(|pod| ("settings".to_owned(), pod)));
    *is_empty &= node.is_empty();
    json!({"pods": node, "below": below})
}

fn is_context(key: &str) -> bool {
    key.to_ascii_lowercase().contains("securitycontext")
}

fn is_volume_list(key: &str, field: &Value) -> bool {
    field.is_array() && key.to_ascii_lowercase().ends_with("volumes")
}

/// A context that may be a pod's or a container's.
fn as_pod(context: &Value) -> Value {
    json!({"securityContext": context, "containers": [{"securityContext": context}]})
}

fn contexts(map: &Value) -> Option<Value> {
    let read =
        |context: &Value| context.as_str().map_or_else(|| Some(context.clone()), |text| parse::embedded(text).pop());
    let all =
        entries(map).filter(|(key, _)| is_context(key)).filter_map(|(key, field)| Some((key.clone(), read(field)?)));
    let mut all: Map<_, _> = all.filter(|(_, context)| entries(context).next().is_some()).collect();
    if all.is_empty() {
        return None;
    }
    let beside_container = map.get("containerSecurityContext").is_some() && map.get("podSecurityContext").is_none();
    let mut of_pod = all.shift_remove(if beside_container { "securityContext" } else { "podSecurityContext" });
    if all.is_empty() {
        // Which of the two it is, only the chart knows.
        all.extend(of_pod.clone().map(|context| ("podSecurityContext".to_owned(), context)));
    }
    for sysctls in all.values().filter_map(|context| context.get("sysctls")) {
        combine(of_pod.get_or_insert_default(), json!({"sysctls": sysctls}));
    }
    let containers: Vec<Value> =
        all.iter().map(|(key, context)| json!({"name": key, "securityContext": context})).collect();
    Some(json!({"securityContext": of_pod, "containers": containers}))
}

/// What the map sets outside its contexts.
fn settings(map: &Value, is_certain: bool) -> Option<Value> {
    let pick = |keys: &[&str]| -> Map<String, Value> {
        keys.iter().filter_map(|key| Some(((*key).to_owned(), map.get(key)?.clone()))).collect()
    };
    let (mut pod, mut container) = (pick(&POD_KEYS), Map::new());
    let add = |holder: &mut Map<String, Value>, key: &str, value: Value| {
        combine(holder.entry(key).or_insert(Value::Null), value)
    };
    for (key, field) in entries(map) {
        let lower = key.to_ascii_lowercase();
        if is_volume_list(key, field) {
            items(field)
                .iter()
                .filter(|volume| volume.get("hostPath").is_some())
                .for_each(|volume| add(&mut pod, "volumes", json!([volume])));
        } else if lower.ends_with("annotations") {
            pod::annotations(field).into_iter().for_each(|chosen| add(&mut pod, "annotations", chosen.into()));
        } else if key == "hostPath" && (is_certain || field["path"].is_string()) {
            add(&mut pod, "volumes", json!([{"hostPath": field}]));
        } else if is_certain && key == "hostPort" {
            add(&mut container, "ports", json!([{"hostPort": field}]));
        } else if is_certain && key == "sysctls" {
            add(&mut pod, "securityContext", json!({"sysctls": field}));
        } else if is_certain && CONTEXT_KEYS.contains(&key.as_str()) {
            add(&mut container, "securityContext", json!({key: field}));
        } else if is_certain && HANDLER_KEYS.contains(&key.as_str()) && field.to_string().contains("\"host\"") {
            add(&mut container, key, field.clone());
        }
    }
    if pod.contains_key("volumes") {
        let mounts = entries(map).filter(|(key, _)| key.to_ascii_lowercase().ends_with("volumemounts"));
        container.insert("volumeMounts".to_owned(), mounts.flat_map(|(_, list)| items(list)).cloned().collect());
    }
    if !container.is_empty() {
        pod.insert("containers".to_owned(), json!([container]));
    }
    (!pod.is_empty()).then(|| pod.into())
}

/// A map that is gone took its component along. One that stays without its settings has lost them.
pub fn widenings(before: &Value, after: &Value, place: &str, work: &Work) -> Vec<Widening> {
    if after.is_null() {
        return Vec::new();
    }
    let (mut found, empty) = (Vec::new(), json!({}));
    let shown = if place.is_empty() { "the values" } else { place };
    let gone = entries(&before["pods"]).filter(|(key, _)| after["pods"].get(key).is_none());
    for (key, _) in entries(&after["pods"]).chain(gone) {
        let (old, new) = (&before["pods"][key], after["pods"].get(key).unwrap_or(&empty));
        found.extend(pod::widenings(old, new, shown, work));
        // Some charts honour `enabled: false` and some print it, so both readings count.
        let (old_in_force, new_in_force) = (in_force(old), in_force(new));
        if old_in_force != *old || new_in_force != *new {
            found.extend(pod::widenings(&old_in_force, &new_in_force, shown, work));
        }
    }
    for (key, node) in entries(&after["below"]).take_while(|(key, _)| work.spend(place.len() + key.len())) {
        let place = if place.is_empty() { key.clone() } else { format!("{place}.{key}") };
        found.extend(widenings(&before["below"][key], node, &place, work));
    }
    found
}

fn in_force(pod: &Value) -> Value {
    let mut pod = pod.clone();
    let disable = |holder: &mut Value| {
        if let Some(context) = holder.get_mut("securityContext").filter(|context| context["enabled"] == false) {
            *context = Value::Null;
        }
    };
    disable(&mut pod);
    pod.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten().for_each(disable);
    pod
}
