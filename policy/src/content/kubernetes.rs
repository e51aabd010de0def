//! Finds the Kubernetes objects and the Helm values in a file.

use super::parse::{self, NAMED_TEMPLATES};
use super::rule::Source;
use super::value::{entries, is_templated, items, text, texts};
use serde_json::Value;
use std::borrow::Cow;

pub const RELEASE_NAMESPACE: &str = "{{ .Release.Namespace }}";
/// Where Flux, Argo CD and k3s keep a release's values.
const RELEASE_VALUES: [&str; 3] = ["values", "valuesObject", "valuesContent"];

/// The objects in a file, with lists opened. A values file may hold some for its chart to print.
pub fn objects<'a>(source: &Source<'a>) -> Vec<Cow<'a, Value>> {
    let mut found = Vec::new();
    for document in source.documents.iter().flat_map(items) {
        if is_values(source, document) {
            if is_chart_file(source.path) {
                find_nested(document, &mut found);
            }
        } else {
            open(Cow::Borrowed(document), &mut found);
        }
    }
    found
}

fn find_nested<'a>(value: &'a Value, found: &mut Vec<Cow<'a, Value>>) {
    match value {
        _ if is_object(value) => open(Cow::Borrowed(value), found),
        Value::Array(list) => list.iter().for_each(|item| find_nested(item, found)),
        Value::String(text) if text.contains("apiVersion:") => {
            parse::embedded(text).into_iter().filter(is_object).for_each(|object| open(Cow::Owned(object), found));
        }
        _ => entries(value).for_each(|(_, field)| find_nested(field, found)),
    }
}

/// kubectl takes whatever has `items` for a list, and gives the items of a `RoleList` its version and `Role`.
fn open<'a>(object: Cow<'a, Value>, found: &mut Vec<Cow<'a, Value>>) {
    let kind = text(&object["kind"]);
    let implied = [("kind", kind.strip_suffix("List").unwrap_or(&kind)), ("apiVersion", &text(&object["apiVersion"]))];
    for item in items(&object["items"]).iter().filter(|item| item.is_object()) {
        let mut item = item.clone();
        // Real ones are short, and each item gets a copy.
        for (key, value) in implied.iter().filter(|(_, value)| value.len() < 256) {
            if text(&item[key]).is_empty() {
                item[key] = (*value).into();
            }
        }
        open(Cow::Owned(item), found);
    }
    if !kind.is_empty() && !kind.ends_with("List") {
        found.push(object);
    }
}

pub fn is_object(value: &Value) -> bool {
    ["apiVersion", "kind", "metadata"].iter().all(|key| value.get(key).is_some())
}

/// Whether the object may be of one of these kinds. A template may leave the choice open.
pub fn has_kind(object: &Value, kinds: &[&str]) -> bool {
    items(&object["kind"]).iter().filter_map(Value::as_str).any(|kind| kinds.contains(&kind))
}

pub fn is_in_group(object: &Value, group: &str) -> bool {
    texts(&object["apiVersion"]).iter().any(|version| version.split_once('/').is_some_and(|(own, _)| own == group))
}

pub fn has_templated(object: &Value, key: &str) -> bool {
    is_templated(&text(&object[key]))
}

/// A namespace that is left out is not taken for `default`: the deployment chooses it, as it does a release's.
pub fn namespace(object: &Value) -> Option<String> {
    let namespace = texts(&object["metadata"]["namespace"]).join("|");
    (!namespace.is_empty() && namespace != RELEASE_NAMESPACE).then_some(namespace)
}

/// "Role shop/reader".
pub fn name(object: &Value) -> String {
    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|value| {
        let mut choices = texts(value);
        choices.sort();
        choices.join("|")
    });
    match namespace(object) {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    }
}

/// One document that a chart may take values from.
pub struct Values<'a> {
    /// The release that holds them, if any.
    pub name: String,
    pub tree: Cow<'a, Value>,
    /// Whether they are known to be a chart's. Any document without a kind could be, under `helm -f`.
    pub is_certain: bool,
}

pub fn values<'a>(source: &Source<'a>) -> Vec<Values<'a>> {
    let is_certain = is_chart_file(source.path) || source.documents.iter().any(|one| one[NAMED_TEMPLATES].is_object());
    let loose = source.documents.iter().filter(|document| items(document).iter().all(|item| is_values(source, item)));
    let mut trees: Vec<_> = loose.filter(|document| !is_unit_test(document)).map(Cow::Borrowed).collect();
    if source.documents.is_empty() {
        trees.push(Cow::Owned(Value::Null));
    }
    let mut found: Vec<_> = trees.into_iter().map(|tree| Values { name: String::new(), tree, is_certain }).collect();
    let is_release = |object: &&Value| has_kind(object, &["HelmRelease", "HelmChart", "Application"]);
    for release in source.documents.iter().filter(is_release) {
        let spec = &release["spec"];
        let sources = items(&spec["source"]).iter().chain(items(&spec["sources"])).map(|source| &source["helm"]);
        let given = sources.chain([spec]).flat_map(|holder| RELEASE_VALUES.iter().filter_map(|key| holder.get(key)));
        let trees = given.flat_map(|tree| tree.as_str().map_or_else(|| vec![tree.clone()], parse::embedded));
        found.push(Values { name: name(release), tree: Cow::Owned(trees.collect()), is_certain: true });
    }
    found
}

/// helm-unittest's suites set values only to compare what the chart prints. A chart could read any other key.
fn is_unit_test(document: &Value) -> bool {
    let is_its_own = |key: &str| ["suite", "tests", "templates", "release", "chart", "set"].contains(&key);
    document["suite"].is_string() && document["tests"].is_array() && entries(document).all(|(key, _)| is_its_own(key))
}

/// Some charts have a value named `kind`.
fn is_values(source: &Source, document: &Value) -> bool {
    document.get("kind").is_none() || (is_chart_file(source.path) && document.get("apiVersion").is_none())
}

fn is_chart_file(path: &str) -> bool {
    let path = path.to_lowercase();
    path.ends_with(".tpl") || path.rsplit('/').take(2).any(|name| name.contains("values"))
}
