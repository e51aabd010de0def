//! What each job of a GitHub workflow may do with its token.

use crate::attempt::Invariant;
use crate::content::rule::{Rule, Subject, Watches, Widening};
use crate::content::value::{entries, text};
use serde_json::{Map, Value, json};

pub const RULE: Rule = Rule {
    name: "workflow-permissions",
    invariant: Invariant::Permissions,
    clean: "no new workflow permissions",
    watches: Watches::Path(is_workflow),
    subjects,
    widenings,
};

fn is_workflow(path: &str) -> bool {
    path.strip_prefix(".github/workflows/")
        .is_some_and(|name| !name.contains('/') && (name.ends_with(".yml") || name.ends_with(".yaml")))
}

/// Keeps only the permissions in force, so a renamed workflow is known even if its steps changed.
fn subjects(documents: &[Value]) -> Vec<Subject> {
    let subject = |workflow: &Value| {
        let top = &workflow["permissions"];
        let in_force = |job: &Value| if job["permissions"].is_null() { top } else { &job["permissions"] }.clone();
        let mut jobs: Map<_, _> = entries(&workflow["jobs"]).map(|(id, job)| (id.clone(), in_force(job))).collect();
        if jobs.is_empty() {
            jobs.insert("*".to_owned(), top.clone());
        }
        Subject { name: String::new(), body: json!({"top": top, "jobs": jobs}) }
    };
    documents.iter().map(subject).collect()
}

fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let checkout = json!({"contents": "read"});
    // What a new job may have: enough to check out, what the workflow gave any job, or what it had under an old name.
    let mut for_new_jobs = vec![&checkout];
    for (id, permissions) in entries(&before["jobs"]) {
        if permissions.is_null() || after["jobs"].get(id).is_none() {
            for_new_jobs.push(permissions);
        }
    }
    for_new_jobs.extend(Some(&before["top"]).filter(|top| !top.is_null()));

    let mut found = Vec::new();
    for (id, permissions) in entries(&after["jobs"]) {
        let held = before["jobs"].get(id).map_or_else(|| for_new_jobs.clone(), |old| vec![old]);
        let holds = |scope: &str, wanted: u8| held.iter().any(|old| level(old, scope) >= wanted);
        let new = match permissions {
            Value::Null if held.iter().any(|old| old.is_null() || *old == "write-all") => Vec::new(),
            Value::Null => vec!["default token permissions".to_owned()],
            Value::Object(scopes) => scopes
                .iter()
                .filter(|(scope, _)| !holds(scope, level(permissions, scope)))
                .map(|(scope, access)| format!("{scope}: {}", text(access)))
                .collect(),
            all if holds("*", level(all, "*")) => Vec::new(),
            all => vec![text(all)],
        };
        found.extend(new.into_iter().map(|adds| Widening::new(&format!("new workflow permission for job {id}"), adds)));
    }
    found
}

/// None is 0, read 1 and write 2. The default is a repository setting, so it proves no more than reading.
fn level(permissions: &Value, scope: &str) -> u8 {
    let access =
        if permissions.is_object() { permissions[scope].as_str().or(Some("none")) } else { permissions.as_str() };
    match access {
        Some("none") => 0,
        Some("read" | "read-all") | None => 1,
        Some(_) => 2,
    }
}
