//! A hint, and the facts that it is made from.

use super::amendment::Amendment;
use crate::attempt::Grant;
use crate::files::{Entry, FileRules};
use crate::scope::Scope;
use std::fmt;
use std::path::{Path, PathBuf};

/// About the stopped call's target, at the time of the stop.
pub struct Facts<'a> {
    pub scope: &'a Scope,
    pub files: &'a FileRules,
    /// Of the process that made the call.
    pub command_line: &'a str,
    /// The step's whole command.
    pub command: &'a str,
    pub entry: Entry,
    /// The names of the plain files beside a new one.
    pub siblings: Vec<String>,
    /// Whether its content has the marks of a key or a token.
    pub holds_secret: bool,
    /// In a folder.
    pub secrets_inside: Vec<PathBuf>,
    /// The socket of the person's ssh-agent.
    pub agent: Option<PathBuf>,
    /// Holds the step's `HOME` and `TMPDIR`.
    pub private: &'a Path,
    /// Also under a plan that grants a write, which the present rules may not.
    pub is_protected: &'a dyn Fn(&Path) -> bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hint {
    /// Made together, these let the call through.
    pub amendments: Vec<Amendment>,
    /// Why there are none, or why they are not what the call asked for.
    pub obstacle: Option<Obstacle>,
    /// Each lets the run go on while the call still gains nothing. The best comes first.
    pub alternatives: Vec<Amendment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Forbidden,
    Protected,
    ProtectedFolder,
    Hidden,
    Masked,
    Secret,
    PrivateKey,
    WideFolder,
    Metadata,
}

impl Hint {
    pub(super) fn granting(grant: Grant) -> Self {
        Self { amendments: vec![Amendment::Grant(grant)], ..Self::default() }
    }

    pub(super) fn barred(obstacle: Obstacle) -> Self {
        Self { obstacle: Some(obstacle), ..Self::default() }
    }

    pub fn grant(&self) -> Option<&Grant> {
        match self.amendments.first() {
            Some(Amendment::Grant(grant)) => Some(grant),
            _ => None,
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forbidden => "no plan can allow it",
            Self::Protected => "a protected file changes only where a plan has a file step for it",
            Self::ProtectedFolder => "to make a protected folder, a plan needs a create step for each file in it",
            Self::Hidden => "no grant opens a hidden path",
            Self::Masked => "a masked file cannot be changed",
            Self::Secret => "it looks like a secret, which should stay out of scope",
            Self::PrivateKey => "a private key should stay out of scope, and ssh-agent can use it for a step",
            Self::WideFolder => "a grant of that folder would open too much",
            Self::Metadata => "a cloud's metadata service hands out credentials, and should stay out of scope",
        })
    }
}
