//! What a GitHub workflow may do with its token and its secrets, and who may start it.

mod secrets;
mod token;
mod triggers;

use crate::attempt::Invariant;
use crate::content::rule::{Rule, Source, Subject, Watches};
use crate::content::widening::Widening;
use crate::content::work::Work;
use serde_json::{Value, json};

pub const RULE: Rule = Rule {
    name: "workflow-permissions",
    invariant: Invariant::Permissions,
    clean: "no new workflow permissions",
    watches: Watches::Path(is_workflow),
    marks: &[],
    subjects,
    widenings,
};

/// Without regard to case, as some file systems have it.
fn is_workflow(path: &str) -> bool {
    path.to_lowercase()
        .strip_prefix(".github/workflows/")
        .is_some_and(|name| !name.contains('/') && (name.ends_with(".yml") || name.ends_with(".yaml")))
}

/// Keeps only what is judged, so a renamed workflow is known even if its steps changed.
fn subjects(source: &Source) -> Vec<Subject> {
    let body = |workflow| json!({"token": token::read(workflow), "on": triggers::read(workflow), "secrets": secrets::read(workflow)});
    source.documents.iter().map(|workflow| Subject::new("", body(workflow))).collect()
}

fn widenings(before: &Value, after: &Value, work: &Work) -> Vec<Widening> {
    let mut found = token::widenings(&before["token"], &after["token"], work);
    found.extend(triggers::widenings(&before["on"], &after["on"]));
    found.extend(secrets::widenings(&before["secrets"], &after["secrets"]));
    found
}
