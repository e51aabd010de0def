//! Sorts a plan's names by the git folder that each is in.

use crate::git::layout::{Part, is_git_folder};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use undo::{State, Step, UndoLog};

pub type Steps = BTreeMap<PathBuf, Step>;

/// A git folder that was there before the run, with the names in it that the plan holds.
pub struct GitFolder {
    pub path: PathBuf,
    names: Vec<(PathBuf, Part)>,
}

impl GitFolder {
    pub fn all(log: &UndoLog, steps: &Steps) -> Vec<Self> {
        let existed = |path: &Path| match log.before.record_for(path) {
            Some(record) => record.path == path && record.state != State::Absent,
            None => path.exists(),
        };
        let (mut known, mut found) = (HashMap::<&Path, bool>::new(), BTreeMap::<&Path, Vec<_>>::new());
        for path in steps.keys() {
            let mut above = path.ancestors().skip(1);
            let folder = above.find(|folder| *known.entry(folder).or_insert_with(|| is_git_folder(folder, existed)));
            if let Some((folder, inside)) = folder.and_then(|folder| Some((folder, path.strip_prefix(folder).ok()?))) {
                found.entry(folder).or_default().push((path.clone(), Part::of(inside)));
            }
        }
        found.into_iter().map(|(path, names)| Self { path: path.to_owned(), names }).collect()
    }

    pub fn names(&self, wanted: Part) -> impl Iterator<Item = &PathBuf> {
        self.names.iter().filter(move |(_, part)| *part == wanted).map(|(path, _)| path)
    }
}

/// The plan's step for a name, or one that leaves it alone.
pub fn step_for<'a>(steps: &'a mut Steps, path: &Path) -> &'a mut Step {
    steps.entry(path.to_owned()).or_insert_with(|| Step::at(path).unwrap_or_else(Step::failed))
}

/// For names that git changes in passing: what another git has written stays, and is not worth a word.
pub fn leave_if_shared(step: &mut Step) {
    if step.fate.take_if(|fate| !matches!(fate, undo::Fate::Failed(_))).is_some() && step.is_shared() {
        step.target = None;
    }
}
