//! What a rule gives the engine.

use super::widening::Widening;
use super::work::Work;
use crate::attempt::Invariant;
use serde_json::Value;

pub struct Rule {
    pub name: &'static str,
    pub invariant: Invariant,
    /// The evidence when nothing widened.
    pub clean: &'static str,
    pub watches: Watches,
    /// The words that give one of its subjects away in a file that it cannot read.
    pub marks: &'static [&'static str],
    /// Picks what the rule judges out of one file's documents.
    pub subjects: fn(&Source) -> Vec<Subject>,
    /// Compares two bodies of one subject. The side on which it does not exist is `Null`.
    pub widenings: fn(before: &Value, after: &Value, work: &Work) -> Vec<Widening>,
}

pub enum Watches {
    /// Files by their path in the repository. They must parse.
    Path(fn(&str) -> bool),
    /// The files that `planlock.toml` names. They must parse.
    AllowLists,
    /// JSON and YAML files, and templates of them, that hold one of these words.
    Words(&'static [&'static str]),
}

/// One version of a file.
pub struct Source<'a> {
    /// From the repository root.
    pub path: &'a str,
    pub documents: &'a [Value],
    /// The same, with CloudFormation's tags as functions.
    pub tagged: &'a [Value],
}

/// One role, policy, workflow or list.
pub struct Subject {
    /// Identifies it across files. Empty if only its file does.
    pub name: String,
    /// An equal body that vanishes in one place and appears in another has only moved.
    pub body: Value,
    /// It neither grants nor restricts, and only tells an emptied subject from a deleted one.
    pub is_empty: bool,
}

impl Subject {
    pub fn new(name: impl Into<String>, body: Value) -> Self {
        Self { name: name.into(), body, is_empty: false }
    }
}

/// Declaring this accepts content that cannot be judged, such as a manifest that no longer parses.
pub const UNREADABLE: &str = "unreadable content";
