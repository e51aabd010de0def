//! The Pod Security level that a namespace enforces.

use crate::content::kubernetes;
use crate::content::rule::Subject;
use crate::content::value::{text, texts};
use crate::content::widening::Widening;
use serde_json::{Value, json};

const LEVEL: &str = "pod-security.kubernetes.io/enforce";
const VERSION: &str = "pod-security.kubernetes.io/enforce-version";

pub fn subject(object: &Value) -> Option<Subject> {
    let labels = &object["metadata"]["labels"];
    kubernetes::has_kind(object, &["Namespace"]).then(|| Subject {
        name: kubernetes::name(object),
        body: json!({"name": object["metadata"]["name"], "level": labels[LEVEL], "version": labels[VERSION]}),
        is_empty: labels[LEVEL].is_null(),
    })
}

pub fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let weakest = |side: &Value| texts(&side["level"]).into_iter().min_by_key(|level| strength(level));
    let adds = match (weakest(before), weakest(after)) {
        (Some(old), new) if strength(new.as_deref().unwrap_or("privileged")) < strength(&old) => {
            format!("{LEVEL}: {}", new.as_deref().unwrap_or("privileged"))
        }
        // The cluster's default, which a namespace without the label gets, may be stricter.
        (None, Some(new)) if strength(&new) == 0 => format!("{LEVEL}: {new}"),
        // Each version of the standards has added checks. Pinning `latest` is the usual practice.
        (Some(old), _) if strength(&old) > 0 && minor(after).zip(minor(before)).is_some_and(|(new, old)| new < old) => {
            format!("{VERSION}: {}", text(&after["version"]))
        }
        _ => return Vec::new(),
    };
    vec![Widening::new("weaker Pod Security level", adds)]
}

fn strength(level: &str) -> usize {
    ["baseline", "restricted"].iter().position(|known| *known == level).map_or(0, |position| position + 1)
}

fn minor(namespace: &Value) -> Option<u32> {
    namespace["version"].as_str()?.strip_prefix("v1.")?.parse().ok()
}
