//! Readers for parsed documents, in which anything may be missing or of the wrong type.

use serde_json::Value;

/// A list's items. A lone value counts as a list of one, and null as an empty list.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A string as it is, null as nothing, and anything else as JSON.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn texts(value: &Value) -> Vec<String> {
    items(value).iter().map(text).collect()
}

/// The Kubernetes objects in a file, with lists opened.
pub fn kubernetes_objects(documents: &[Value]) -> Vec<&Value> {
    let mut objects = Vec::new();
    for document in documents.iter().flat_map(items) {
        match document["kind"].as_str() {
            Some(kind) if kind.ends_with("List") => objects.extend(kubernetes_objects(items(&document["items"]))),
            Some(_) => objects.push(document),
            None => {}
        }
    }
    objects
}

/// "Role shop/reader". A namespace that is left out is not taken for `default`: the deployment chooses it.
pub fn kubernetes_name(object: &Value) -> String {
    let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
    match metadata["namespace"].as_str() {
        Some(namespace) => format!("{kind} {namespace}/{}", text(&metadata["name"])),
        None => format!("{kind} {}", text(&metadata["name"])),
    }
}
