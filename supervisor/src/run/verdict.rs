//! The end of a run: what changed, what that says, and whether it may stay.

use super::{Run, patch};
use crate::error::{Context, Error, Result, exit};
use crate::sandbox::Ending;
use crate::undo::Changed;
use policy::attempt::Invariant;
use policy::files::target_path;
use policy::report::{ChangedPath, Check, Event, Mode, Outcome, Report};
use policy::text::count;
use std::collections::HashMap;
use std::path::PathBuf;

/// More paths than this are counted in the report and not listed.
const MOST_LISTED: usize = 2000;

impl Run<'_> {
    pub(super) fn conclude(&mut self, ending: Ending, failure: Option<&Error>) -> Result<Report> {
        self.grants.tidy(false);
        let mut changed = None;
        let (result, exit_code) = self.judge(&ending, failure, &mut changed).unwrap_or_else(|error| {
            // What could not be judged may not stay.
            self.journal.record(Event::Blocked { reason: error.problem, action: error.fix });
            (Outcome::Fail, None)
        });
        let undoes = self.violated || self.unjudged || exit_code.is_none();
        let exit_code = if self.violated { exit::VIOLATION } else { exit_code.unwrap_or(exit::FAILED) };
        let undone = (undoes && self.mode != Mode::Preview).then(|| self.undo().undo());
        self.grants.tidy(undoes);
        let (changes, patch) = changed.unwrap_or_default();
        // Only now, since it takes git.
        self.for_review.extend(patch.and_then(|staged| staged.write(self).unwrap_or_else(patch::missing)));
        for warning in std::mem::take(&mut self.grants.warnings) {
            self.journal.record(Event::Warned { warning });
        }
        let review = [std::mem::take(&mut self.grants.ignored.doubts), std::mem::take(&mut self.for_review)].concat();
        if !changes.is_empty() || !review.is_empty() {
            self.journal.record(Event::Changed { changes, review });
        }
        if let Some(Err(error)) = &undone {
            self.journal.record(Event::Blocked {
                reason: format!("the files could not all be put back: {error}"),
                action: format!("mend that, then: planlock undo {}", self.folder.id),
            });
        }
        let result = if self.violated { Outcome::Fail } else { result };
        self.journal.record(Event::Finished {
            result,
            exit_code,
            interrupted: matches!(ending, Ending::Interrupted(_)),
        });
        if let Some(Ok(())) = undone {
            self.journal.record(Event::Undone);
        }
        if self.mode == Mode::Preview && result != Outcome::Parked {
            self.discard_checkout();
        }
        self.folder.close(&mut self.journal).map_err(|error| Error {
            exit_code: if self.violated { exit::VIOLATION } else { error.exit_code },
            ..error
        })
    }

    fn judge(
        &mut self,
        ending: &Ending,
        failure: Option<&Error>,
        changed: &mut Option<(Vec<ChangedPath>, Option<patch::Staged>)>,
    ) -> Result<(Outcome, Option<i32>)> {
        let site = self.grants.site.root.clone();
        let (all, review) = self.read_changes()?;
        let repository = self.grants.site.repository.clone();
        let changes: Vec<&Changed> = all
            .iter()
            .filter(|change| !repository.as_ref().is_some_and(|repository| repository.holds_metadata(&change.path)))
            .collect();
        self.record_sandbox_evidence();
        self.judge_content(review);
        if !self.unjudged {
            self.inspect(&all)?;
        }
        if changes.len() > MOST_LISTED {
            self.for_review
                .push(format!("{} changed; the first {MOST_LISTED} are listed", count(changes.len(), "path")));
        }
        let missing = self.record_file_steps(&changes)?;
        let needs_all = !missing.is_empty() || !self.document.plan.agreement_files().is_empty();
        let listed = self.describe(&changes[..if needs_all { changes.len() } else { changes.len().min(MOST_LISTED) }]);
        let verdict = match ending {
            Ending::Exited(0) if !self.violated => self.judge_departures(&missing, &listed),
            other => self.explain(other, failure),
        };
        if !changes.is_empty() {
            let staged = match patch::stage(self, &changes) {
                // Without its patch, a preview cannot be merged.
                staged if patch::is_whole(self) => staged?.write(self).map(|_| None)?,
                staged => staged.map_err(|error| self.for_review.extend(patch::missing(error))).ok(),
            };
            *changed = Some((listed.into_iter().take(MOST_LISTED).collect(), staged));
        }
        // A person may do a missing step by hand while the run is parked, which shows only against its old state.
        for step in missing.iter().filter(|_| verdict.0 == Outcome::Parked) {
            self.undo().save(&target_path(&site, &step.target)).at("save for undo", &site)?;
        }
        self.undo().seal(&all).at("write the undo data in", &self.folder.path)?;
        Ok((verdict.0, Some(verdict.1)))
    }

    fn explain(&mut self, ending: &Ending, failure: Option<&Error>) -> (Outcome, i32) {
        let keeps = if self.mode == Mode::Preview || self.unjudged || self.undo().is_empty() {
            String::new()
        } else {
            format!("; to put the files back: planlock undo {}", self.folder.id)
        };
        let (reason, action, code) = match ending {
            Ending::Parked => return (Outcome::Parked, exit::PARKED),
            _ if self.violated => return (Outcome::Fail, exit::VIOLATION),
            Ending::Exited(code) => (
                format!("step {} exited with status {code}", self.step),
                "mend the step and run it again",
                if self.mode == Mode::Wrap { *code } else { exit::FAILED },
            ),
            Ending::Limit(limit) => (
                format!("step {} hit {limit}", self.step),
                "make the step smaller, or raise the limit and approve that",
                exit::FAILED,
            ),
            Ending::Interrupted(signal) => (format!("interrupted by signal {signal}"), "run it again", 128 + signal),
            Ending::Stopped => ("stopped".to_owned(), "run it again", exit::FAILED),
            Ending::Unjudged(why) => (
                format!("the witness could not judge a call of step {}, so the run was ended: {why}", self.step),
                "mend that and run it again",
                exit::FAILED,
            ),
            Ending::Broken(problem) => (
                problem.clone(),
                failure.map_or("mend that and run it again", |error| &error.fix),
                failure.map_or(exit::FAILED, |error| error.exit_code),
            ),
        };
        self.journal.record(Event::Blocked { reason, action: format!("{action}{keeps}") });
        (Outcome::Fail, code)
    }

    fn record_sandbox_evidence(&mut self) {
        if self.sandboxed_steps == 0 || self.learned.is_some() {
            return;
        }
        let steps = count(self.sandboxed_steps, "sandboxed command");
        let decided = self.unjudged || self.journal.events().any(|event| matches!(event, Event::Attempted(_)));
        let verb = if decided { "took effect" } else { "was attempted" };
        let calls =
            if self.reads_unwatched { "write, signal or privilege" } else { "read, write, signal or privilege" };
        for (invariant, what) in [(Invariant::Permissions, calls), (Invariant::Network, "connection or look-up")] {
            self.journal.record(Event::Checked(Check::passed(
                "sandbox",
                invariant,
                format!("no {what} outside scope {verb} in {steps}"),
            )));
        }
    }

    fn describe(&self, changes: &[&Changed]) -> Vec<ChangedPath> {
        if changes.is_empty() {
            return Vec::new();
        }
        let (places, plan) = (self.grants.places(), &self.document.plan);
        let steps: HashMap<PathBuf, &str> =
            plan.file_steps().map(|step| (target_path(&places.workspace, &step.target), step.id.as_str())).collect();
        let entries: Vec<_> =
            policy::scope::entries(&plan.scope.write).iter().map(|entry| (places.pattern(entry), entry)).collect();
        let describe = |(index, change): (usize, &&Changed)| {
            let by_entry = || {
                entries
                    .iter()
                    .filter(|_| index < MOST_LISTED)
                    .find(|(pattern, _)| pattern.matches(&change.path))
                    .map(|(_, entry)| format!("scope.write: {entry}"))
            };
            let slash = if change.effect().is_folder() { "/" } else { "" };
            ChangedPath {
                path: places.spell(&change.path) + slash,
                change: change.effect().action(),
                granted_by: steps.get(&change.path).map(|id| (*id).to_owned()).or_else(by_entry),
            }
        };
        changes.iter().enumerate().map(describe).collect()
    }
}
