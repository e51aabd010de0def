//! What can be done with a run after it has ended: read, verify, answer, merge, undo, prune.

use crate::error::{Context, Error, Result, exit};
use crate::state::RunFolder;
use crate::undo::{Changed, State as FileState, put, remove_tree};
use crate::workspace::{Workspace, person};
use policy::report::{Event, Mode, Outcome, Report, State};
use std::path::{Path, PathBuf};

impl Workspace {
    /// The report of a run's latest attempt.
    pub fn report(&self, id: &str) -> Result<Report> {
        self.store.find_run(id)?.report()
    }

    /// Every attempt of every run in this workspace, oldest first.
    pub fn runs(&self) -> Vec<Report> {
        self.store.all_runs().into_iter().map(|(_, report)| report).collect()
    }

    /// Fails with 77 if a journal line was edited, dropped, reordered or cut off.
    pub fn verify(&self, id: &str) -> Result<Report> {
        let run = self.store.find_run(id)?;
        let (report, file) = (run.report()?, run.journal_file());
        let fails = |problem: &str| {
            Err(Error::new(
                exit::VIOLATION,
                format!("run {id} does not verify: {problem}"),
                "do not trust it; restore its folder from a copy",
            ))
        };
        if !std::fs::read(&file).is_ok_and(|bytes| bytes.ends_with(b"\n")) {
            return fails("the journal is missing, or its last line is cut off");
        }
        match run.stored_report()? {
            Some(stored) if stored.journal_hash != report.journal_hash => fails("the journal goes on past its report"),
            Some(stored)
                if (&stored.plan_digest, stored.result, &stored.invariants, &stored.attempts)
                    != (&report.plan_digest, report.result, &report.invariants, &report.attempts) =>
            {
                fails("the stored report was edited")
            }
            Some(_) => Ok(report),
            None => fails("the journal has no end: the run was killed, is still running, or was cut off"),
        }
    }

    /// Answers the question that a parked run waits on.
    pub fn answer(&self, id: &str, text: &str) -> Result<Report> {
        let (run, _lock) = (self.store.find_run(id)?, self.store.lock()?);
        let mut journal = run.journal()?;
        let report = journal.report();
        let open =
            report.questions.into_iter().find(|asked| asked.answer.is_none() && is_parked(report.result, report.state));
        let open = open.ok_or_else(|| {
            Error::usage(format!("run {id} has no open question"), "`planlock parked` shows what each run waits for")
        })?;
        if text.trim().is_empty() {
            return Err(Error::usage("the answer is empty", format!("planlock answer {id} TEXT")));
        }
        journal.record(Event::Answered {
            question: open.question,
            answer: crate::run::choose(&open.options, text.to_owned()),
            by: person(),
        });
        run.close(&mut journal)
    }

    /// Applies a passed preview to the workspace, all or nothing.
    pub fn merge(&self, id: &str) -> Result<Report> {
        let (run, _lock) = (self.store.find_run(id)?, self.store.lock()?);
        let (mut journal, mut undo) = (run.journal()?, run.undo_log(false)?);
        require_mergeable(
            &self
                .verify(id)
                .or_else(|error| run.report().and_then(|report| require_mergeable(&report)).and(Err(error)))?,
        )?;
        if !undo.is_empty() {
            return Err(Error::usage(
                format!("an earlier merge of {id} was cut short"),
                format!("planlock undo {id}, then merge again"),
            ));
        }
        let top = self.top();
        let mut changes = Vec::new();
        let mut conflicts = Vec::new();
        for previewed in run.previewed_changes()? {
            let path = top.join(&previewed.path);
            let now = FileState::of(&path).at("read", &path)?;
            let folder_is_there = now.entry() == policy::files::Entry::Folder && alike(&now, &previewed.after);
            if !(alike(&now, &previewed.before) || folder_is_there) {
                conflicts.push(path.clone());
            }
            let after = merged_state(&previewed, &now);
            changes.push((run.previewed_content(&previewed.path), Changed { path, before: now, after }));
        }
        // A folder goes only if the preview knew all that is in it.
        for (_, gone) in changes.iter().filter(|(_, change)| {
            change.before.entry() == policy::files::Entry::Folder && change.after.entry() != change.before.entry()
        }) {
            let inside = std::fs::read_dir(&gone.path).at("read", &gone.path)?.flatten().map(|entry| entry.path());
            conflicts
                .extend(inside.filter(|path| changes.binary_search_by(|(_, change)| change.path.cmp(path)).is_err()));
        }
        if !conflicts.is_empty() {
            let problem =
                format!("nothing was merged: {} changed since the preview's base commit", self.list(&conflicts));
            return Err(Error::new(
                exit::NOT_APPROVED,
                problem,
                "commit or stash those changes, then preview the plan again",
            ));
        }
        let mut apply = || -> Result<()> {
            changes.iter().try_for_each(|(_, change)| undo.save(&change.path).at("save for undo", &change.path))?;
            undo.seal(&changes.iter().map(|(_, change)| change.clone()).collect::<Vec<_>>())
                .at("write the undo data in", &run.path)?;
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
            Ok(())
        };
        if let Err(error) = apply() {
            undo.undo().at("put back the files in", &self.root)?;
            return Err(Error { problem: format!("nothing was merged: {}", error.problem), ..error });
        }
        journal.record(Event::Merged);
        run.close(&mut journal)
    }

    /// Puts back what a run or a merge changed. Unless `force`, it refuses to overwrite a later edit.
    pub fn undo(&self, id: &str, force: bool) -> Result<Report> {
        let (run, _lock) = (self.store.find_run(id)?, self.store.lock()?);
        let (mut journal, mut undo, report) = (run.journal()?, run.undo_log(false)?, run.report()?);
        self.remove_leftovers(&run, &report)?;
        if undo.is_empty()
            && (report.state == State::Undone || (report.mode == Mode::Preview && report.state != State::Merged))
        {
            return Ok(report);
        }
        undo.narrow_to_seal().at("read the undo data in", &run.path)?;
        let edited = undo.later_edits(&run.path).at("compare files in", &self.root)?;
        if !edited.is_empty() && !force {
            let problem = format!(
                "nothing was undone: {} changed after the run, and that edit would be lost",
                self.list(&edited)
            );
            return Err(Error::new(
                exit::FAILED,
                problem,
                format!(
                    "move the edit aside, undo any later run first, or overwrite it with: planlock undo {id} --force"
                ),
            ));
        }
        if undo.sealed().at("read the undo data in", &run.path)?.is_none() {
            // So that this undo, if it is killed, does not take its own work for later edits.
            let _ = undo.changes(&|_| false).and_then(|changes| undo.seal(&changes));
        }
        undo.undo().at("put back the files in", &self.root)?;
        if report.finished_at.is_none() {
            journal.record(Event::Finished { result: Outcome::Fail, exit_code: exit::FAILED, interrupted: true });
        }
        journal.record(Event::Undone);
        run.close(&mut journal)
    }

    /// Removes runs that are past the newest `keep` and older than `age`. One that waits for a person or for an
    /// undo stays. Returns how many went.
    pub(crate) fn prune(&self, keep: usize, age: std::time::Duration) -> Result<usize> {
        let _lock = self.store.lock()?;
        let runs = self.store.all_runs();
        let is_old = |report: &Report| jiff::Timestamp::now().duration_since(report.started_at).unsigned_abs() >= age;
        let superseded =
            |run: &RunFolder| self.store.find_run(&run.id).is_ok_and(|latest| latest.attempt != run.attempt);
        let waits = |run: &RunFolder, report: &Report| {
            !superseded(run)
                && (is_parked(report.result, report.state)
                    || (report.finished_at.is_none() && !run.undo_log(false).is_ok_and(|log| log.is_empty())))
        };
        let old: Vec<&RunFolder> = runs
            .iter()
            .rev()
            .skip(keep)
            .filter(|(run, report)| is_old(report) && !waits(run, report))
            .map(|(run, _)| run)
            .collect();
        runs.iter().try_for_each(|(run, report)| self.remove_leftovers(run, report))?;
        for run in &old {
            [run.checkout_folder(self), run.path.clone()]
                .iter()
                .try_for_each(|folder| remove_tree(folder).at("remove", folder))?;
            let _ = run.path.parent().map(std::fs::remove_dir);
        }
        Ok(old.len())
    }

    /// What a killed supervisor had no chance to remove.
    fn remove_leftovers(&self, run: &RunFolder, report: &Report) -> Result<()> {
        run.remove_private_folder()?;
        let checkout = run.checkout_folder(self);
        if report.finished_at.is_none() { remove_tree(&checkout).at("remove", &checkout) } else { Ok(()) }
    }

    fn list(&self, paths: &[PathBuf]) -> String {
        let shown: Vec<String> = paths
            .iter()
            .take(10)
            .map(|path| Path::strip_prefix(path, &self.root).unwrap_or(path).display().to_string())
            .collect();
        shown.join(", ")
            + &paths.len().checked_sub(11).map(|more| format!(" and {} more", more + 1)).unwrap_or_default()
    }
}

pub(crate) fn is_parked(result: Outcome, state: State) -> bool {
    (result, state) == (Outcome::Parked, State::Finished)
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
