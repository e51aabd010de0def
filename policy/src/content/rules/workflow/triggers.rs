//! Events that an outsider can cause, and whose runs still get the repository's secrets and token.

use crate::content::value::{entries, items, texts};
use crate::content::widening::Widening;
use serde_json::{Value, json};
use std::collections::HashSet;

const PRIVILEGED: [&str; 7] =
    ["pull_request_target", "workflow_run", "issue_comment", "issues", "discussion", "discussion_comment", "watch"];
/// The filters that decide who can cause a run. One that is left out lets everything through.
const FILTERS: [&str; 3] = ["types", "workflows", "branches"];

/// Each privileged event with its filters.
pub fn read(workflow: &Value) -> Value {
    // A YAML 1.1 tool reads the key as a boolean, and may write it back as one.
    let listed = ["on", "true"].iter().flat_map(|key| items(&workflow[key]));
    let events = listed.flat_map(|item| {
        let bare = item.as_str().map(|event| (event, &Value::Null));
        entries(item).map(|(event, filters)| (event.as_str(), filters)).chain(bare)
    });
    let with_filters = |(event, given): (&str, &Value)| {
        let mut filters: Value = FILTERS.iter().map(|key| (*key, texts(&given[key]))).collect();
        if event == "pull_request_target" && given["types"].is_null() {
            filters["types"] = json!(["opened", "synchronize", "reopened"]);
        }
        (event.to_owned(), filters)
    };
    events.filter(|(event, _)| PRIVILEGED.contains(event)).map(with_filters).collect()
}

pub fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let mut found = Vec::new();
    for (event, filters) in entries(after) {
        let Some(old_filters) = before.get(event) else {
            found.push(format!("trigger {event}"));
            continue;
        };
        for key in FILTERS {
            let (old, new): (HashSet<String>, _) = (HashSet::from_iter(texts(&old_filters[key])), texts(&filters[key]));
            if old.is_empty() {
                continue;
            }
            let kept: HashSet<&String> = new.iter().collect();
            let loses_exception = old.iter().any(|value| value.starts_with('!') && !kept.contains(value));
            if new.is_empty() || loses_exception {
                found.push(format!("trigger {event} for more {key}"));
            }
            let added =
                new.iter().filter(|value| !value.starts_with('!') && !old.contains(*value) && !old.contains("**"));
            found.extend(added.map(|value| format!("trigger {event} {key}: {value}")));
        }
    }
    found.into_iter().map(|adds| Widening::new("new privileged trigger", adds)).collect()
}
