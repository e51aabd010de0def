//! `HEAD` and the index follow the branch: where someone else has built on the run's commit, all three stay.

use super::folders::{GitFolder, Steps};
use super::references::{Moves, branch_of};
use crate::git::index;
use crate::git::layout::{TABLE_LIST, common_folder};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use undo::{Fate, State, Step, UndoLog, Version};

/// The branches that will be checked out by someone else's choice: in another worktree, or by a later switch.
pub fn branches_in_use(common: &Path, own: Option<&Path>, steps: &Steps) -> BTreeSet<PathBuf> {
    let linked = std::fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_theirs = |folder: &PathBuf| match steps.get(&folder.join("HEAD")) {
        Some(step) if step.left.as_ref().is_none_or(|left| left.state != step.saved.state) => step.is_shared(),
        Some(step) if step.is_shared() => true,
        // A repository's first branch has no commit, before the run as after the undo.
        _ => Some(folder.as_path()) != own && own.is_some_and(|own| common_folder(own) == common),
    };
    let folders = linked.chain([common.to_owned()]).filter(is_theirs);
    folders.filter_map(|folder| branch_of(&Version::at(&folder.join("HEAD")).ok()?, common)).collect()
}

pub fn decide(folder: &GitFolder, log: &UndoLog, steps: &mut Steps, moves: &Moves, git: Option<&Path>) {
    let (head, index) = (folder.path.join("HEAD"), folder.path.join("index"));
    let branch = Version::at(&head).ok().and_then(|now| branch_of(&now, common_folder(&folder.path)));
    let mut stays: bool = branch.as_ref().is_some_and(|branch| moves.staying.contains(branch))
        || [&folder.path, common_folder(&folder.path)].iter().any(|it| moves.staying.contains(&it.join(TABLE_LIST)));
    if let Some(step) = steps.get_mut(&head).filter(|step| step.target.is_some() && !step.now.is_absent()) {
        stays |= step.is_shared() && step.now.state != step.saved.state;
        if stays {
            (step.target, step.fate) = (None, (step.now.state != step.saved.state).then_some(Fate::Theirs));
        }
    }
    let Some(step) = steps.get_mut(&index).filter(|step| !matches!(step.fate, Some(Fate::Failed(_)))) else { return };
    if stays && !step.now.is_absent() {
        (step.target, step.fate) = (None, None);
        return;
    }
    step.fate = None;
    if let Some(theirs) = log.found_at(&index) {
        // The branch goes back to their commit, so the index goes back to the one that they left.
        if branch.is_some_and(|branch| log.found_at(&branch).is_some()) {
            (step.saved, step.target) = (theirs.clone(), Some(theirs));
        } else {
            step.fate =
                Some(Fate::Noted("was written by another git during the run, and has lost what that staged".into()));
        }
    }
    if step.is_shared() && step.target.is_some() && step.now.state != step.saved.state {
        match git.and_then(|git| reverted(git, &folder.path, step)) {
            Some(version) => step.target = Some(version),
            None => (step.target, step.fate) = (Some(step.saved.clone()), Some(Fate::Overwritten)),
        }
    }
}

fn reverted(git: &Path, folder: &Path, step: &Step) -> Option<Version> {
    let bytes = |version: &Version| if version.is_absent() { Some(Vec::new()) } else { version.bytes() };
    let (saved, left, now) = (bytes(&step.saved)?, bytes(step.left.as_ref()?)?, bytes(&step.now)?);
    let merged: Vec<u8> = index::revert(git, folder, [&saved, &left, &now])?;
    let mode: u32 = if let State::File { mode, .. } = step.now.state { mode } else { 0o644 };
    Some(if merged == saved { step.saved.clone() } else { Version::of_bytes(mode, merged) })
}
