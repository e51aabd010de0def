//! Applying a preview to the real workspace.

use super::previewed::{Previewed, damaged};
use super::three_way::{self, Resolution};
use crate::error::{Context, Error, Result, exit};
use crate::paths::first_ten;
use crate::project::Project;
use crate::run::Merge;
use crate::undoing::roll_back;
use policy::report::{Event, Report, State};
use std::path::PathBuf;
use undo::{State as FileState, UndoLog, put};

pub struct Merged {
    pub report: Report,
    /// How many paths the merge changed.
    pub changed: usize,
    /// Files that now hold both the preview's change and someone else's.
    pub combined: Vec<PathBuf>,
}

/// Applies a passed preview to the workspace, all or nothing.
pub fn merge(project: &Project, id: &str) -> Result<Merged> {
    let mut previewed = Previewed::open(project, id)?;
    let mut undo = previewed.run.undo_log(false)?;
    if previewed.report.state == State::Merged {
        return Err(Error::usage(
            format!("run {id} is merged already"),
            format!("to take it back: planlock undo {id}"),
        ));
    }
    if !undo.is_empty() {
        return Err(Error::usage(
            format!("an earlier merge of {id} was cut short"),
            format!("planlock undo {id}, then merge again"),
        ));
    }
    let resolution = three_way::resolve(&previewed)?;
    if !resolution.conflicts.is_empty() {
        let paths = first_ten(&resolution.conflicts, &project.root);
        return Err(Error::new(
            exit::NOT_APPROVED,
            format!("nothing was merged: the workspace's version of {paths} conflicts with the preview's"),
            "preview the plan again, with --uncommitted if your version is not committed",
        ));
    }
    if let Err(error) = apply(&previewed, &resolution, &mut undo) {
        roll_back(project, &previewed.run, &mut undo)?;
        return Err(Error { problem: format!("nothing was merged: {}", error.problem), ..error });
    }
    previewed.journal.record(Event::Merged);
    let report = previewed.run.close(&mut previewed.journal)?;
    Ok(Merged { report, changed: resolution.changes.len(), combined: resolution.combined.into_keys().collect() })
}

fn apply(previewed: &Previewed, resolution: &Resolution, undo: &mut UndoLog) -> Result<()> {
    let (destination, changes) = (previewed.destination()?, &resolution.changes);
    let merge = Merge::admit(&destination, changes)?;
    changes.iter().try_for_each(|change| undo.save(&change.path).at("save for undo", &change.path))?;
    undo.save_final_state(changes).at("write the undo data in", &previewed.run.path)?;
    let mut read_only = Vec::new();
    for change in changes {
        let (path, mut state) = (&change.path, change.after.clone());
        // A folder is closed only once it is filled.
        if let FileState::Folder { mode } = &mut state
            && *mode & 0o700 != 0o700
        {
            *mode |= 0o700;
            read_only.push(change);
        }
        put(path, &state, Some(&resolution.content(previewed, path))).at("write", path)?;
        if FileState::of(path).at("read", path)? != state {
            return Err(damaged(path));
        }
    }
    merge.confirm(undo)?;
    read_only.iter().rev().try_for_each(|folder| put(&folder.path, &folder.after, None).at("write", &folder.path))?;
    // Again, now with what the merge left, so that undo can tell later edits from it.
    undo.end_step();
    undo.save_final_state(changes).at("write the undo data in", &previewed.run.path)
}
