//! The checks of a run's repository, in order. The first that fails ends them.

use super::stored::StoredVersions;
use super::{executed, uncovered};
use crate::error::{Context, Result};
use crate::git::Repository;
use crate::git::stored::{loose_file, references};
use crate::run::agreement::Agreement;
use crate::run::baseline::{Baseline, config_in};
use crate::run::content::{ContentReview, MOST_READ};
use crate::run::recorder::Recorder;
use crate::run::violation;
use crate::state::rules_before;
use crate::trust::Base;
use policy::attempt::{Caller, Invariant};
use policy::config::FILE_NAME;
use policy::files::FileRules;
use policy::report::{Check, Event, Mode};
use policy::verdict::Denial;
use sandbox::Rules;
use std::path::PathBuf;
use undo::Changed;
use undo::handle::read_plain;

pub struct Inspection<'a> {
    /// The step that started last, which a finding is put down to.
    pub step: &'a str,
    pub changes: &'a [Changed],
    pub agreement: &'a Agreement,
    pub recorder: &'a mut Recorder,
}

impl Inspection<'_> {
    /// `learn` is not judged, but what it made git ignore is still recorded.
    pub fn run(mut self, is_learning: bool) -> Result<()> {
        let Self { changes, agreement, .. } = self;
        if self.recorder.is_violated() || changes.is_empty() {
            return Ok(());
        }
        let (rules, workdir) = (agreement.plan_rules()?, agreement.workdir());
        let (judges, old_rules) = (!is_learning, rules_before(changes, &self.recorder.undo())?);
        let mut denial = if judges { self.judge_executed(&rules)? } else { None };
        // A repository that the run made is the next run's.
        let made =
            workdir.repository.is_none().then(|| Repository::at(&workdir.root, &workdir.git_program())).flatten();
        if let Some(repository) = made.filter(|made| judges && denial.is_none() && made.program.is_ok()) {
            let (files, before) = (&rules.files, Baseline::empty());
            let recorder = &mut *self.recorder;
            (denial, _) =
                StoredVersions { repository: &repository, files, changes, agreement, recorder }.judge(&before)?;
        }
        let mut untracked = Vec::new();
        if let Some(repository) = workdir.repository.as_ref().filter(|_| judges && denial.is_none()) {
            if changes.iter().any(|change| repository.holds_metadata(&change.path))
                && let Some(before) = &agreement.baseline
            {
                self.judge_trusted_files(repository, &rules.files, before)?;
                if !self.recorder.is_violated() {
                    let (files, recorder) = (&rules.files, &mut *self.recorder);
                    (denial, untracked) =
                        StoredVersions { repository, files, changes, agreement, recorder }.judge(before)?;
                }
            }
            if denial.is_none() && !self.recorder.is_violated() {
                denial = self.judge_uncovered(repository, &rules.files, &old_rules)?;
            }
        }
        if let Some(denial) = denial {
            self.left_behind(denial);
        } else if !self.recorder.is_violated() {
            let summary = agreement.vetter.summary(changes);
            self.recorder.for_review.extend(summary.review);
            summary.warnings.into_iter().for_each(|warning| self.recorder.record(Event::Warned { warning }));
        }
        match workdir
            .repository
            .as_ref()
            .filter(|_| !self.recorder.is_violated() && self.agreement.mode != Mode::Preview)
        {
            Some(repository) => workdir.store.ignore_record(repository).add(old_rules, untracked),
            None => Ok(()),
        }
    }

    fn judge_executed(&self, rules: &Rules) -> Result<Option<Denial>> {
        let (workdir, vetter, undo) = (self.agreement.workdir(), &self.agreement.vetter, self.recorder.undo());
        let is_vetted = |change: &Changed| vetter.vet_left(rules, change, &undo).is_ok();
        match executed::first(workdir, &rules.files, self.changes, &undo, &is_vetted)? {
            None if vetter.took_from_branches() => {
                executed::by_new_content(workdir, &rules.files, self.changes, &is_vetted)
            }
            denial => Ok(denial),
        }
    }

    /// A step that may write git's references must not choose the next run's signers or ceiling.
    fn judge_trusted_files(&mut self, repository: &Repository, files: &FileRules, before: &Baseline) -> Result<()> {
        let is_planned = !files.planned.actions(&repository.root.join(FILE_NAME)).is_empty();
        let (rule, what, action) = if let Err(error) = repository.git(["rev-parse", "--git-dir"])?.output(&[0]) {
            let what = format!("the run left a repository that git would not find ({})", error.problem);
            ("repository", what, "leave HEAD, objects and refs in git's folder whole".to_owned())
        } else if !Base::of(self.agreement.project()).trusted_files().is_ok_and(|now| now == before.trusted) {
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
        self.recorder.record(Event::Checked(Check::failed(
            rule,
            Invariant::Permissions,
            vec![what.clone()],
            what,
            action,
        )));
        Ok(())
    }

    /// Whether `HEAD` has another `planlock.toml`, and not because a person committed it meanwhile.
    fn committed_config(&self, repository: &Repository, before: &Baseline) -> Result<bool> {
        let head = repository.head()?;
        if config_in(repository, head.as_deref())? == before.config {
            return Ok(false);
        }
        let commit = head.map(|head| repository.last_change(&head, FILE_NAME)).transpose()?.flatten();
        Ok(!commit.is_some_and(|id| {
            self.recorder.undo().before.made_by_others(&loose_file(repository, &id), before.noted_at)
        }))
    }

    fn judge_uncovered(
        &mut self,
        repository: &Repository,
        files: &FileRules,
        old_rules: &[(PathBuf, String)],
    ) -> Result<Option<Denial>> {
        let mut review = ContentReview::new(self.agreement);
        let paths = match uncovered::files(repository, old_rules, self.changes, |path| review.watches(path))? {
            Ok(paths) => paths,
            Err(denial) => return Ok(Some(denial)),
        };
        // No step wrote a hidden file, and its lines must not reach a report.
        for path in paths.iter().filter(|path| !files.is_hole(path)) {
            review.read(path, None, read_plain(path, MOST_READ).at("read", path)?.as_deref());
        }
        review.record_failures(self.recorder);
        Ok(None)
    }

    fn left_behind(&mut self, denial: Denial) {
        let step = self.agreement.plan().steps.iter().find(|step| step.id == self.step);
        let command_line = step.map_or_else(|| self.step.to_owned(), |step| step.target.clone());
        let caller = Caller { program: "the run".to_owned(), command_line };
        violation::record(self.step, caller, denial, self.agreement, self.recorder);
    }
}
