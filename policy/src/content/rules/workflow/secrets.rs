//! The secrets that jobs hand to reusable workflows.

use crate::content::value::{entries, text};
use crate::content::widening::Widening;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const INHERIT: &str = "secrets: inherit";

/// By the workflow that is called, so renaming a job or moving to another version changes nothing.
pub fn read(workflow: &Value) -> Value {
    let mut passed: BTreeMap<String, BTreeMap<String, bool>> = BTreeMap::new();
    for (_, job) in entries(&workflow["jobs"]).filter(|(_, job)| !job["secrets"].is_null()) {
        let callee = text(&job["uses"]).split('@').next().unwrap_or_default().to_lowercase();
        let named = entries(&job["secrets"]).flat_map(|(_, value)| secrets_in(&text(value)));
        let all = named.chain(job["secrets"].is_string().then(|| INHERIT.to_owned()));
        passed.entry(callee).or_default().extend(all.map(|adds| (adds, true)));
    }
    json!(passed)
}

/// A use of the context that names no one secret, such as `toJSON(secrets)`, counts as written.
fn secrets_in(expression: &str) -> BTreeSet<String> {
    let upper = expression.to_uppercase();
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let uses = upper.match_indices("SECRETS").filter(|(at, _)| !upper[..*at].ends_with(|c| is_name(c) || c == '.'));
    let names: BTreeSet<&str> = uses
        .map(|(at, word)| {
            let rest = &upper[at + word.len()..];
            let name = rest.strip_prefix('.').or_else(|| rest.strip_prefix("['")).unwrap_or_default();
            name.split(|c| !is_name(c)).next().unwrap_or_default()
        })
        // A called workflow has the token anyway.
        .filter(|name| *name != "GITHUB_TOKEN")
        .collect();
    names.into_iter().map(|name| format!("secret {}", if name.is_empty() { expression } else { name })).collect()
}

pub fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let mut found = Vec::new();
    for (callee, passed) in entries(after).filter(|(callee, _)| before[callee].get(INHERIT).is_none()) {
        let new = entries(passed).filter(|(adds, _)| before[callee].get(adds).is_none());
        found.extend(new.map(|(adds, _)| Widening::new(&format!("newly passed to {callee}"), adds)));
    }
    found
}
