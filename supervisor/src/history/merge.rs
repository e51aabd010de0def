//! Applying a preview to the real workspace.

use super::History;
use crate::error::{Context, Error, Result, exit};
use crate::project::Project;
use crate::run::{Merge, Patch};
use crate::undoing::roll_back;
use policy::files::Entry;
use policy::report::{Event, Mode, Outcome, Report, State};
use undo::{Changed, State as FileState, put};

/// Applies a passed preview to the workspace, all or nothing.
pub fn merge(project: &Project, id: &str) -> Result<Report> {
    let (run, _lock) = (project.store.find_run(id)?, project.store.lock()?);
    let (mut journal, mut undo) = (run.journal()?, run.undo_log(false)?);
    require_mergeable(
        &History::of(project)
            .verify(id)
            .or_else(|error| run.report().and_then(|report| require_mergeable(&report)).and(Err(error)))?,
    )?;
    if !undo.is_empty() {
        return Err(Error::usage(
            format!("an earlier merge of {id} was cut short"),
            format!("planlock undo {id}, then merge again"),
        ));
    }
    let top = project.top();
    let mut changes = Vec::new();
    let mut conflicts = Vec::new();
    for previewed in
        if journal.report().changes.is_empty() { Vec::new() } else { Patch::of(&run).previewed_changes()? }
    {
        let path = top.join(&previewed.path);
        let now = FileState::of(&path).at("read", &path)?;
        let folder_is_there = now.entry() == Entry::Folder && alike(&now, &previewed.after);
        if !(alike(&now, &previewed.before) || folder_is_there) {
            conflicts.push(path.clone());
        }
        let after = merged_state(&previewed, &now);
        changes.push((Patch::of(&run).previewed_content(&previewed.path), Changed { path, before: now, after }));
    }
    // A folder goes only if the preview knew all that is in it.
    for (_, gone) in changes
        .iter()
        .filter(|(_, change)| change.before.entry() == Entry::Folder && change.after.entry() != change.before.entry())
    {
        let listed = std::fs::read_dir(&gone.path).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let inside = listed.at("read", &gone.path)?.into_iter().map(|entry| entry.path());
        conflicts.extend(inside.filter(|path| changes.binary_search_by(|(_, change)| change.path.cmp(path)).is_err()));
    }
    if !conflicts.is_empty() {
        let problem = format!(
            "nothing was merged: {} changed since the preview's base commit",
            History::of(project).list(&conflicts)
        );
        return Err(Error::new(
            exit::NOT_APPROVED,
            problem,
            "commit or stash those changes, then preview the plan again",
        ));
    }
    let made: Vec<Changed> = changes.iter().map(|(_, change)| change.clone()).collect();
    let mut apply = || -> Result<()> {
        let merge = Merge::admit(project, &journal.plan(), &made)?;
        changes.iter().try_for_each(|(_, change)| undo.save(&change.path).at("save for undo", &change.path))?;
        undo.save_final_state(&made).at("write the undo data in", &run.path)?;
        for (content, change) in &changes {
            put(&change.path, &change.after, Some(content)).at("write", &change.path)?;
            if FileState::of(&change.path).at("read", &change.path)? != change.after {
                return Err(Error::new(
                    exit::VIOLATION,
                    format!("the stored copy of {} is not what the preview made", change.path.display()),
                    "preview the plan again",
                ));
            }
        }
        merge.confirm(&undo)
    };
    if let Err(error) = apply() {
        roll_back(project, &run, &mut undo)?;
        return Err(Error { problem: format!("nothing was merged: {}", error.problem), ..error });
    }
    journal.record(Event::Merged);
    run.close(&mut journal)
}

fn require_mergeable(report: &Report) -> Result<()> {
    let id = &report.run_id;
    match (report.result, report.mode, report.state) {
        (Outcome::Fail, ..) => Err(Error::new(
            exit::VIOLATION,
            format!("run {id} failed, so it cannot be merged: {}", report.blocking.join("; ")),
            format!("see why with: planlock report {id}"),
        )),
        (Outcome::Parked, ..) => Err(Error::new(
            exit::PARKED,
            format!("run {id} is parked"),
            format!("settle it, then: planlock resume {id}"),
        )),
        (_, Mode::Preview, State::Merged) => {
            Err(Error::usage(format!("run {id} is merged already"), format!("to take it back: planlock undo {id}")))
        }
        (_, Mode::Preview, _) => Ok(()),
        _ => Err(Error::usage(
            format!("run {id} was not a preview, so its changes were made in place"),
            "there is nothing to merge",
        )),
    }
}

/// As git compares: two checkouts may differ in every mode bit but the owner's execute bit.
fn alike(one: &FileState, other: &FileState) -> bool {
    match (one, other) {
        (FileState::File { mode, sha256 }, FileState::File { mode: other_mode, sha256: other_sha256 }) => {
            sha256 == other_sha256 && (mode ^ other_mode) & 0o100 == 0
        }
        (FileState::Folder { .. }, FileState::Folder { .. }) => true,
        _ => one == other,
    }
}

/// A file keeps its own mode unless the preview changed it.
fn merged_state(previewed: &Changed, now: &FileState) -> FileState {
    match (&previewed.before, &previewed.after, now) {
        (
            FileState::File { mode: before, .. },
            FileState::File { mode: after, sha256 },
            FileState::File { mode, .. },
        ) if before == after => FileState::File { mode: *mode, sha256: sha256.clone() },
        (FileState::Absent, FileState::Folder { .. }, FileState::Folder { .. }) => now.clone(),
        _ => previewed.after.clone(),
    }
}
