//! Denials of what a run leaves for git to execute or trust. The supervisor finds these by asking git.

use super::change::{Effect, Entry};
use super::rules::FileRules;
use crate::attempt::{Grant, Operation};
use crate::plan::Action;
use crate::verdict::{Denial, Rule};
use std::path::Path;

/// A changed file that git would execute although no name gives it away. A step that names it may change it.
pub fn executed(rules: &FileRules, effect: Effect<'_>, why: Option<String>) -> Denial {
    let (action, path) = (effect.action(), effect.path);
    let operation = if action == Action::Create { Operation::Create } else { Operation::Write };
    let fix = Grant::FileStep { action, target: rules.places.spell(path) };
    Denial {
        fix: path.starts_with(&rules.places.workspace).then_some(fix),
        ..Denial::new(operation, path, Rule::Protected(why))
    }
}

/// What a step left at a protected path, with the reason for its protection.
pub fn protected_effect(rules: &FileRules, effect: Effect<'_>) -> Denial {
    let reason_of = |path: &Path| rules.by_name.reason(&rules.places.workspace, path, false);
    let listed = rules.reasons.iter().find(|(path, _)| effect.path.starts_with(path)).map(|(_, why)| why.as_str());
    // In a repository that the run made, the reason is that of its `.git`.
    let git_folder = rules.by_name.git_folder_of(&rules.places.workspace, effect.path);
    let named = git_folder.filter(|_| effect.before == Entry::Absent).and_then(reason_of);
    let why = listed.or(named).or_else(|| reason_of(effect.path));
    let denial = executed(rules, effect, why.map(str::to_owned));
    if effect.action() == Action::Delete { Denial { operation: Operation::Delete, ..denial } } else { denial }
}

/// A protected file's content in the index, in a commit or in a merge.
pub fn protected_content(path: &Path, why: Option<String>) -> Denial {
    Denial::new(Operation::Write, path, Rule::Protected(why))
}

/// `place` is the index or the commit that holds it.
pub fn ignored_submodule(path: &Path, place: String) -> Denial {
    Denial::new(Operation::Create, path, Rule::IgnoredSubmodule(place))
}

/// `how` the run led git into the repository at `marker`, and `why` that one could run a program.
pub fn other_repository(marker: &Path, how: &str, why: String) -> Denial {
    Denial::new(Operation::Create, marker, Rule::OtherRepository { how: how.to_owned(), why })
}
