//! What a rule gives the engine.

use crate::attempt::Invariant;
use serde_json::Value;

pub struct Rule {
    pub name: &'static str,
    pub invariant: Invariant,
    /// The evidence when nothing widened.
    pub clean: &'static str,
    pub watches: Watches,
    /// Picks what the rule judges out of one file's documents.
    pub subjects: fn(&[Value]) -> Vec<Subject>,
    /// Compares two bodies of one subject. The side on which it does not exist is `Null`.
    pub widenings: fn(before: &Value, after: &Value) -> Vec<Widening>,
}

pub enum Watches {
    /// Files by their path in the repository. They must parse.
    Path(fn(&str) -> bool),
    /// The files that `planlock.toml` names. They must parse.
    AllowLists,
    /// JSON and YAML files that hold one of these words.
    Words(&'static [&'static str]),
}

/// One role, policy, workflow or list.
pub struct Subject {
    /// Identifies it across files. Empty if only its file does.
    pub name: String,
    /// An equal body that vanishes in one place and appears in another has only moved.
    pub body: Value,
}

pub struct Widening {
    /// What a plan must declare: short, and the same on every run.
    pub adds: String,
    pub evidence: Vec<String>,
}

impl Widening {
    /// With the evidence "`heading`: `adds`".
    pub fn new(heading: &str, adds: impl Into<String>) -> Self {
        let adds = adds.into();
        Self { evidence: vec![format!("{heading}: {adds}")], adds }
    }

    /// A new way out, in a list whose length went from `before` to `after`.
    pub fn outbound(host: &str, before: usize, after: usize) -> Self {
        let mut widening = Self::new("new outbound host", host);
        widening.evidence.push(format!("egress policy updated from allowlist[{before}] -> allowlist[{after}]"));
        widening
    }
}

/// Judges the grants that lists multiply out to. Too many of them count as one widening, to bound the work.
pub fn judge_each<T>(grants: impl Iterator<Item = T>, judge: impl Fn(T) -> Option<Widening>) -> Vec<Widening> {
    const MAX_GRANTS: usize = 50_000;
    let grants: Vec<T> = grants.take(MAX_GRANTS + 1).collect();
    if grants.len() > MAX_GRANTS {
        return vec![Widening::new("too much to compare", format!("over {MAX_GRANTS} changed grants"))];
    }
    grants.into_iter().filter_map(judge).collect()
}
