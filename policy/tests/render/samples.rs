//! Reports to render.

use policy::report::Report;
use serde_json::{Value, json};

pub const PATCH: &str = "diff --git a/src/parser.rs b/src/parser.rs\n--- a/src/parser.rs\n+++ b/src/parser.rs\n\
@@ -1,3 +1,3 @@\n fn first(input: &str) -> Option<char> {\n-\tSome(input.chars().next().unwrap())\n+\tinput.chars().next()\n }\n";

/// A stopped run with something under every key.
pub fn stopped() -> Report {
    serde_json::from_str(include_str!("stopped.json")).unwrap()
}

pub fn passed() -> Report {
    with(json!({
        "result": "pass", "state": "finished", "exitCode": 0, "invariants": policy::report::Invariants::default(),
        "blocking": [], "required_actions": [], "attempts": [], "departures": [],
    }))
}

pub fn failed() -> Report {
    with(json!({
        "state": "finished", "exitCode": 1, "invariants": policy::report::Invariants::default(), "departures": [],
        "blocking": ["step P-4 failed"], "required_actions": ["planlock undo run_42"], "attempts": [], "review": [],
    }))
}

pub fn parked() -> Report {
    let mut report = with(json!({
        "result": "parked", "state": "finished", "exitCode": 75, "invariants": policy::report::Invariants::default(),
        "blocking": ["step P-3 asked a question"], "required_actions": ["planlock answer run_42 TEXT"], "review": [],
        "departures": [{ "kind": "narrows", "step": "P-2", "what": "step P-2 (create tests/empty.rs) never happened" }],
        "questions": [{ "step": "P-3", "question": "Keep the old API?", "options": ["keep", "drop"] }],
    }));
    report.steps.truncate(3);
    report
}

/// The stopped run with `text` in every string that is not one of planlock's own words.
pub fn saying(text: &str) -> Report {
    fn replace(value: &mut Value, text: &str) {
        const OWN: &str =
            "result mode state status action kind change choice operation invariant reads at startedAt finishedAt";
        match value {
            Value::String(old) => text.clone_into(old),
            Value::Array(items) => items.iter_mut().for_each(|item| replace(item, text)),
            Value::Object(keys) => keys
                .iter_mut()
                .filter(|(key, _)| !OWN.split(' ').any(|own| own == *key))
                .for_each(|(_, item)| replace(item, text)),
            _ => {}
        }
    }
    let mut report = json!(stopped());
    replace(&mut report, text);
    serde_json::from_value(report).unwrap()
}

fn with(changes: Value) -> Report {
    let mut report = json!(stopped());
    report.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(report).unwrap()
}
