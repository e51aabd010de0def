//! The permissions of each job's token.

use crate::content::value::{entries, text};
use crate::content::widening::Widening;
use crate::content::work::{GRANT, Work};
use serde_json::{Map, Value, json};
use std::collections::HashMap;

pub fn read(workflow: &Value) -> Value {
    let mut jobs: Map<_, _> =
        entries(&workflow["jobs"]).map(|(id, job)| (id.clone(), job["permissions"].clone())).collect();
    if jobs.is_empty() {
        jobs.insert("*".to_owned(), Value::Null);
    }
    json!({"top": workflow["permissions"], "jobs": jobs})
}

pub fn widenings(before: &Value, after: &Value, work: &Work) -> Vec<Widening> {
    // What a new job may have: enough to check out, what the workflow gave any job, or what it had under an old name.
    let checkout = json!({"contents": "read"});
    let renamed = entries(&before["jobs"]).filter(|(id, own)| !own.is_null() && after["jobs"].get(id).is_none());
    let has_top = !before["top"].is_null() || entries(&before["jobs"]).any(|(_, own)| own.is_null());
    let for_new_jobs =
        Held::new(renamed.map(|(_, own)| own).chain([&checkout]).chain(has_top.then_some(&before["top"])));
    let top = Held::new([&before["top"]]);

    let mut found = Vec::new();
    for (id, own) in entries(&after["jobs"]) {
        let wanted = if own.is_null() { &after["top"] } else { own };
        let new = match before["jobs"].get(id) {
            Some(Value::Null) => top.lacks(wanted, work),
            Some(old) => Held::new([old]).lacks(wanted, work),
            None => for_new_jobs.lacks(wanted, work),
        };
        found.extend(new.into_iter().map(|adds| Widening::new(&format!("new workflow permission for job {id}"), adds)));
    }
    found
}

/// The highest levels among some `permissions` blocks.
#[derive(Default)]
struct Held<'a> {
    by_scope: HashMap<&'a str, u8>,
    for_all: u8,
    has_default: bool,
}

impl<'a> Held<'a> {
    fn new(blocks: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut held = Self::default();
        for block in blocks {
            held.has_default |= block.is_null() || block == "write-all";
            if !block.is_object() {
                // The default is a repository setting, so it proves no more than reading.
                held.for_all = held.for_all.max(block.as_str().map_or(1, level));
            }
            for (scope, access) in entries(block) {
                let own = held.by_scope.entry(scope).or_default();
                *own = (*own).max(access.as_str().map_or(0, level));
            }
        }
        held
    }

    fn lacks(&self, wanted: &Value, work: &Work) -> Vec<String> {
        let held = |scope: &str| self.by_scope.get(scope).copied().unwrap_or_default().max(self.for_all);
        match wanted {
            Value::Null if self.has_default => Vec::new(),
            Value::Null => vec!["default token permissions".to_owned()],
            Value::Object(scopes) => scopes
                .iter()
                .take_while(|_| work.spend(GRANT / 4))
                .filter(|(scope, access)| access.as_str().map_or(0, level) > held(scope))
                .map(|(scope, access)| format!("{scope}: {}", text(access)))
                .collect(),
            all if all.as_str().map_or(1, level) <= self.for_all => Vec::new(),
            all => vec![text(all)],
        }
    }
}

fn level(access: &str) -> u8 {
    match access {
        "none" => 0,
        "read" | "read-all" => 1,
        _ => 2,
    }
}
