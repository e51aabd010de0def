//! What a report says about changes that are too many to list, and about an undo.

use serde::{Deserialize, Serialize};
use std::fmt;

const MOST_WARNINGS: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeCount {
    pub paths: usize,
    /// The paths that are not folders.
    pub files: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoReport {
    /// How many names `planlock recover` can give back.
    pub kept: usize,
    /// How many exceptions there are. The list may be shorter.
    pub total: usize,
    /// The gravest come first.
    pub exceptions: Vec<Exception>,
}

/// A name that was not simply put back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exception {
    pub path: String,
    pub kind: ExceptionKind,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExceptionKind {
    Failed,
    Overwritten,
    Uncovered,
    Theirs,
    Merged,
    Noted,
}

impl UndoReport {
    /// The names that are still to be put back.
    pub fn failures(&self) -> impl Iterator<Item = &Exception> {
        self.exceptions.iter().filter(|exception| exception.kind == ExceptionKind::Failed)
    }

    /// The first exceptions in words, and a count of the rest.
    pub fn warnings(&self) -> Vec<String> {
        let more = self.total.checked_sub(MOST_WARNINGS).filter(|more| *more > 0);
        let more = more.map(|more| format!("and {more} more such names; the JSON report has them under `undo`"));
        self.exceptions.iter().take(MOST_WARNINGS).map(Exception::to_string).chain(more).collect()
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.path, self.why)
    }
}
