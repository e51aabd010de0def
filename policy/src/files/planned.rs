//! The files that a plan's steps name.

use crate::plan::{Action, Plan};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// A plan's file steps, by path.
#[derive(Clone, Debug, Default)]
pub struct Planned {
    actions: HashMap<PathBuf, Vec<Action>>,
    /// The folders that hold a target, and all folders above those.
    pub(super) folders: HashSet<PathBuf>,
    pub(super) ancestors: HashSet<PathBuf>,
}

pub fn target_path(workspace: &Path, target: &str) -> PathBuf {
    crate::pattern::names(target.as_ref()).into_iter().fold(workspace.to_owned(), |path, name| path.join(name))
}

impl Planned {
    pub fn new(plan: &Plan, workspace: &Path) -> Self {
        let mut planned = Self::default();
        for step in plan.file_steps() {
            let path = target_path(workspace, &step.target);
            planned.folders.extend(path.parent().map(Path::to_owned));
            planned
                .ancestors
                .extend(path.ancestors().skip(1).take_while(|folder| *folder != workspace).map(Path::to_owned));
            planned.actions.entry(path).or_default().push(step.action);
        }
        planned
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    pub fn actions(&self, path: &Path) -> &[Action] {
        self.actions.get(path).map_or(&[], Vec::as_slice)
    }

    /// Deleting a folder takes in what it holds.
    pub(super) fn deletes(&self, path: &Path) -> bool {
        !self.is_empty() && path.ancestors().any(|above| self.actions(above).contains(&Action::Delete))
    }
}
