//! What a run leaves for git: the things that a later `git` command would execute, check out or trust.
//!
//! None of this is asked after a violation, when the repository is as a hostile step left it.

mod merged;
mod places;
mod planted;
mod stored;
mod uncovered;

pub use merged::Merge;

use super::Run;
use super::content::HEAD;
use crate::error::{Context, Result};
use crate::git::Repository;
use crate::git::stored::{References, loose_file, references};
use crate::handle::read_plain;
use crate::state::rules_before;
use crate::undo::Changed;
use policy::attempt::{Breach, Caller, Invariant};
use policy::config::FILE_NAME;
use policy::files::FileRules;
use policy::report::{Check, Event, Mode};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The repository before a step could write in its folder. Old commits prove nothing later: an object can be overwritten.
pub(super) struct Before {
    /// The base branch's signers and ceiling.
    trusted: Vec<Option<Vec<u8>>>,
    head: Option<String>,
    config: Option<Vec<u8>>,
    references: References,
    noted_at: SystemTime,
}

fn config_in(repository: &Repository, commit: Option<&str>) -> Result<Option<Vec<u8>>> {
    commit.map_or(Ok(None), |commit| repository.file_in(commit, FILE_NAME))
}

impl Run<'_> {
    /// Does nothing while no step can write in the repository's own folder, which keeps git out of start-up.
    pub(super) fn note_repository(&mut self) -> Result<()> {
        let Some(repository) = self.grants.site.repository.clone().filter(|_| self.before.is_none()) else {
            return Ok(());
        };
        let files = &self.grants.rules(&self.document.plan.scope)?.files;
        let at_risk = [&repository.git_dir, &repository.common_dir].into_iter().any(|folder| {
            files.granted.contains(folder) || files.granted.reaches_into(folder) || files.is_on_the_way(folder)
        });
        if at_risk {
            let head = repository.head()?;
            let (config, references) = (config_in(&repository, head.as_deref())?, references(&repository)?);
            let (trusted, noted_at) = (self.workspace.trusted_files()?, SystemTime::now());
            self.before = Some(Before { trusted, head, config, references, noted_at });
        }
        Ok(())
    }

    pub(super) fn inspect(&mut self, changes: &[Changed]) -> Result<()> {
        if self.violated || changes.is_empty() {
            return Ok(());
        }
        let (rules, site) = (self.grants.rules(&self.document.plan.scope)?, self.grants.site.clone());
        let (judges, old_rules) = (self.learned.is_none(), rules_before(changes, &self.undo())?);
        let mut breach = if judges { planted::first(&site, &rules.files, changes, &self.undo())? } else { None };
        let mut untracked = Vec::new();
        if let Some(repository) = site.repository.as_ref().filter(|_| judges && breach.is_none()) {
            if changes.iter().any(|change| repository.holds_metadata(&change.path))
                && let Some(before) = self.before.take()
            {
                self.judge_trusted_files(repository, &rules.files, &before)?;
                if !self.violated {
                    (breach, untracked) = self.judge_stored(repository, &before, changes)?;
                }
            }
            if breach.is_none() && !self.violated {
                breach = self.judge_uncovered(repository, &rules.files, &old_rules, changes)?;
            }
        }
        if let Some(breach) = breach {
            self.left_behind(breach);
        }
        match site.repository.filter(|_| !self.violated && self.mode != Mode::Preview) {
            Some(repository) => site.store.ignore_record(&repository).add(old_rules, untracked),
            None => Ok(()),
        }
    }

    /// A step that may write git's references must not choose the next run's signers or ceiling.
    fn judge_trusted_files(&mut self, repository: &Repository, files: &FileRules, before: &Before) -> Result<()> {
        let is_planned = !files.planned.actions(&repository.root.join(FILE_NAME)).is_empty();
        let (rule, what, action) = if let Err(error) = repository.git(["rev-parse", "--git-dir"])?.output(&[0]) {
            let what = format!("the run left a repository that git would not find ({})", error.problem);
            ("repository", what, "leave HEAD, objects and refs in git's folder whole".to_owned())
        } else if !self.workspace.trusted_files().is_ok_and(|now| now == before.trusted) {
            let what = "the run changed the signers or planlock.toml in the trusted base branch".to_owned();
            ("trusted-base", what, "fetch the base branch before the run, not in a step".to_owned())
        } else if references(repository)?.replacements != before.references.replacements {
            let what = "the run changed refs/replace, which makes git show other content for a commit".to_owned();
            ("repository", what, "leave `git replace` out of the step".to_owned())
        } else if !is_planned && self.committed_config(repository, before)? {
            let action = format!("leave {FILE_NAME} out of the commit, or add a step that names it");
            ("committed-config", format!("the run changed {FILE_NAME} in HEAD"), action)
        } else {
            return Ok(());
        };
        self.journal.record(Event::Checked(Check::failed(
            rule,
            Invariant::Permissions,
            vec![what.clone()],
            what,
            action,
        )));
        self.violated = true;
        Ok(())
    }

    /// Whether `HEAD` has another `planlock.toml`, and not because a person committed it meanwhile.
    fn committed_config(&self, repository: &Repository, before: &Before) -> Result<bool> {
        let head = repository.head()?;
        if config_in(repository, head.as_deref())? == before.config {
            return Ok(false);
        }
        let commit = head.map(|head| repository.last_change(&head, FILE_NAME)).transpose()?.flatten();
        Ok(!commit.is_some_and(|id| self.undo().made_by_others(&loose_file(repository, &id), before.noted_at)))
    }

    fn judge_uncovered(
        &mut self,
        repository: &Repository,
        files: &FileRules,
        old_rules: &[(PathBuf, String)],
        changes: &[Changed],
    ) -> Result<Option<Breach>> {
        let mut review = self.new_review();
        let paths =
            match uncovered::files(repository, old_rules, changes, |path| review.watches(&path.to_string_lossy()))? {
                Ok(paths) => paths,
                Err(breach) => return Ok(Some(breach)),
            };
        // No step wrote a hidden file, and its lines must not reach a report.
        for path in paths.iter().filter(|path| !files.is_hole(path)) {
            self.show_to(&mut review, path, None, read_plain(path, HEAD).at("read", path)?.as_deref());
        }
        self.judge_more_content(review);
        Ok(None)
    }

    fn left_behind(&mut self, breach: Breach) {
        let step = self.document.plan.steps.iter().find(|step| step.id == self.step);
        let command_line = step.map_or_else(|| self.step.clone(), |step| step.target.clone());
        self.violation(Caller { program: "the run".to_owned(), command_line }, breach);
    }
}

/// `changes` are in path order.
fn has_changed(changes: &[Changed], path: &Path) -> bool {
    changes.binary_search_by(|change| change.path.as_path().cmp(path)).is_ok()
}
