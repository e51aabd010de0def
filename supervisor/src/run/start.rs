//! The ways into a run: a plan, a preview, a wrapped command, and a parked run.

use super::{Learned, Options, Run, environment};
use crate::error::{Context, Error, Result, exit};
use crate::kernel;
use crate::review::{Approved, approved};
use crate::state::{Journal, RunFolder};
use crate::terminal::{Console, say};
use crate::trust::Trust;
use crate::undo::State as FileState;
use crate::workspace::{PlanFile, Settings, Workspace, quoted};
use policy::diff::PlanDiff;
use policy::files::target_path;
use policy::plan::{Action, Document, Plan, Step};
use policy::report::{Check, Event, Mode, Outcome, Report, Start, State};
use policy::scope::Scope;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

/// What is settled before a run has a folder.
pub(super) struct Admitted {
    pub mode: Mode,
    pub document: Document,
    pub plan_file: Option<PlanFile>,
    pub base_commit: Option<String>,
    pub settings: Settings,
    pub checks: Vec<Check>,
    pub diff: PlanDiff,
    pub lock: File,
}

impl Workspace {
    /// Runs an approved plan in place, and undoes it if an invariant fails.
    pub fn run(&self, plan_file: &Path, options: &Options) -> Result<Report> {
        self.begin(self.admit(plan_file, Mode::Run)?, options, |run| run.complete())
    }

    /// Runs an approved plan in a scratch checkout of `HEAD`, for [`Workspace::merge`].
    pub fn preview(&self, plan_file: &Path, options: &Options) -> Result<Report> {
        self.begin(self.admit(plan_file, Mode::Preview)?, options, |run| run.complete())
    }

    /// Runs one command in `scope`. The call itself is the approval.
    pub fn wrap(&self, scope: Scope, command: &[OsString], options: &Options) -> Result<Report> {
        self.begin(self.admit_command("wrap", scope, command)?, options, |run| {
            // Now, since nobody reviews a wrapped command, and it may run for hours.
            let warnings = crate::hiding::warnings(self, &run.document.plan, run.grants.places());
            warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
            run.for_review.extend(warnings);
            run.with_command(command)?.complete()
        })
    }

    /// Runs a trusted command with wide rights, and returns what it needed.
    pub(crate) fn learn(&self, scope: Scope, command: &[OsString], options: &Options) -> Result<(Report, Learned)> {
        let mut admitted = self.admit_command("learn", scope, command)?;
        // The ceiling is for the draft to meet, when it is checked.
        admitted.checks.clear();
        self.begin(admitted, options, |run| run.learn(command))
    }

    /// Goes on with a parked run under the latest approved version of its plan.
    pub fn resume(&self, id: &str, options: &Options) -> Result<Report> {
        let (folder, lock) = (self.store.find_run(id)?, self.store.lock()?);
        // Parking must not shed the signers or the base that the run began under.
        let (began, asked) = (folder.trust()?, self.trust.clone());
        let trust = Trust { signers: asked.signers.or(began.signers), base: asked.base.or(began.base) };
        Self { trust, ..self.clone() }.resume_in(folder, lock, options)
    }

    fn resume_in(&self, folder: RunFolder, lock: File, options: &Options) -> Result<Report> {
        let (id, journal) = (folder.id.clone(), folder.journal()?);
        let report = journal.report();
        if (report.result, report.state) != (Outcome::Parked, State::Finished) {
            return Err(Error::usage(format!("run {id} is not parked"), "`planlock parked` lists the runs that are"));
        }
        let mut admitted = match &report.plan_file {
            Some(file) => self.admit_file(
                PlanFile { shown: file.clone(), ..PlanFile::read(&self.root.join(file))? },
                report.mode,
                report.base_commit.clone(),
                lock,
            )?,
            None => self.admit_unfiled(Document::from_plan(&journal.plan())?, lock)?,
        };
        let plan = &admitted.document.plan;
        let unchanged = admitted.document.digest() == report.plan_digest;
        if let Some(open) = report.questions.iter().find(|asked| {
            asked.answer.is_none() && unchanged && !plan.answers.iter().any(|known| known.is_for(&asked.question))
        }) {
            return Err(Error::new(
                exit::PARKED,
                format!("run {id} still waits for an answer to: {}", open.question),
                format!("planlock answer {id} TEXT"),
            ));
        }
        if let Some(failed) = admitted.checks.iter().find(|check| check.has_failed()) {
            return Err(Error::new(exit::VIOLATION, failed.blocking.join("; "), failed.required_actions.join("; ")));
        }
        let (console, checks) = (self.console(options)?, std::mem::take(&mut admitted.checks));
        let mut run = Run::new(self, admitted, folder, journal, options, (&console, kernel::require()?))?;
        run.journal.record(Event::Resumed);
        if !unchanged {
            run.journal.record(Event::Amended {
                plan: Box::new(run.document.plan.clone()),
                plan_digest: run.document.digest(),
            });
        }
        checks.into_iter().for_each(|check| run.journal.record(Event::Checked(check)));
        run.pick_up()?;
        run.complete()
    }

    fn admit(&self, plan_file: &Path, mode: Mode) -> Result<Admitted> {
        let (file, head) = (PlanFile::read(plan_file)?, self.head()?);
        if mode == Mode::Preview && head.is_none() {
            return Err(Error::usage(
                "a preview needs a git repository with a commit",
                "commit the workspace, or use `planlock run`, which `planlock undo` reverts",
            ));
        }
        self.admit_file(file, mode, head, self.store.lock()?)
    }

    fn admit_file(&self, file: PlanFile, mode: Mode, base_commit: Option<String>, lock: File) -> Result<Admitted> {
        let approval = self.require_approved(&file);
        let base = approval.as_ref().ok().and_then(|approval| approval.base.as_deref());
        let settings = self.settings(base.or(base_commit.as_deref()))?;
        // Bad input comes first: no approval would mend it.
        let mut checks = self.standing_checks(&file.document.plan, &settings)?;
        let Approved { evidence, diff, .. } = approval?;
        checks.extend(approved(&evidence));
        self.require_fresh(&file, base_commit.as_deref())?;
        Ok(Admitted {
            mode,
            document: file.document.clone(),
            plan_file: Some(file),
            base_commit,
            settings,
            checks,
            diff,
            lock,
        })
    }

    fn admit_command(&self, name: &str, scope: Scope, command: &[OsString]) -> Result<Admitted> {
        if command.is_empty() {
            return Err(Error::usage("there is no command to run", "give a program and its arguments"));
        }
        let secrets: Vec<String> = environment::secrets(&scope).collect();
        // Before quoting, which can split a value beyond recognition.
        let shown = |word: &OsString| {
            let mut word = word.to_string_lossy().into_owned();
            policy::report::redact(&mut word, &secrets);
            quoted(&word)
        };
        let line: Vec<String> = command.iter().map(shown).collect();
        let run_id = format!("{name}_{}_{}", jiff::Timestamp::now().strftime("%Y%m%d_%H%M%S"), std::process::id());
        let steps = vec![Step::new("P-1", Action::Exec, line.join(" "), "Given on the command line")];
        self.admit_unfiled(Document::from_plan(&Plan { run_id, scope, steps, ..Plan::default() })?, self.store.lock()?)
    }

    fn admit_unfiled(&self, document: Document, lock: File) -> Result<Admitted> {
        let base_commit = self.head()?;
        let settings = self.settings(base_commit.as_deref())?;
        let (checks, diff) = (self.standing_checks(&document.plan, &settings)?, PlanDiff::new(None, &document.plan));
        Ok(Admitted { mode: Mode::Wrap, document, plan_file: None, base_commit, settings, checks, diff, lock })
    }

    fn begin<T>(
        &self,
        mut admitted: Admitted,
        options: &Options,
        go: impl FnOnce(&mut Run<'_>) -> Result<T>,
    ) -> Result<T> {
        let abi = kernel::require()?;
        self.require_new_files_absent(&admitted)?;
        let (console, folder) = (self.console(options)?, self.store.new_run(&admitted.document.plan.run_id)?);
        let start = Start {
            plan: admitted.document.plan.clone(),
            plan_digest: admitted.document.digest(),
            plan_file: admitted
                .plan_file
                .as_ref()
                .map(|file| file.path.strip_prefix(&self.root).unwrap_or(&file.path).display().to_string()),
            attempt: folder.attempt,
            mode: admitted.mode,
            workspace: self.root.display().to_string(),
            base_commit: admitted.base_commit.clone(),
            plan_diff: std::mem::take(&mut admitted.diff.ids),
            diff: std::mem::take(&mut admitted.diff.lines),
        };
        let (checks, journal) = (std::mem::take(&mut admitted.checks), Journal::open(&folder.journal_file())?);
        let forget = |_: &Error| drop(crate::undo::remove_tree(&folder.path));
        let mut run =
            Run::new(self, admitted, folder.clone(), journal, options, (&console, abi)).inspect_err(forget)?;
        run.journal.record(Event::Started(Box::new(start)));
        run.violated = checks.iter().any(Check::has_failed);
        checks.into_iter().for_each(|check| run.journal.record(Event::Checked(check)));
        go(&mut run)
    }

    /// `create` must not quietly overwrite a file, unless that file is an earlier run's own output.
    fn require_new_files_absent(&self, admitted: &Admitted) -> Result<()> {
        let plan = &admitted.document.plan;
        let taken = |step: &&Step| step.action == Action::Create && target_path(&self.root, &step.target).exists();
        let mut earlier = None;
        for step in plan.file_steps().filter(taken).filter(|_| admitted.mode == Mode::Run) {
            let path = target_path(&self.root, &step.target);
            let outputs: &Vec<_> = earlier.get_or_insert_with(|| {
                self.store
                    .all_runs()
                    .iter()
                    .filter_map(|(run, _)| run.undo_log(false).ok()?.sealed().ok()?)
                    .flatten()
                    .collect()
            });
            let now = FileState::of(&path).at("read", &path)?;
            let replaced = || {
                plan.file_steps()
                    .any(|other| other.action != Action::Create && target_path(&self.root, &other.target) == path)
            };
            if !outputs.iter().any(|change: &crate::undo::Changed| change.path == path && change.after == now)
                && !replaced()
            {
                let problem =
                    format!("the plan is stale: step {} creates {}, which already exists", step.id, step.target);
                return Err(Error::new(
                    exit::NOT_APPROVED,
                    problem,
                    "change the action to update and approve the plan again, or remove the file",
                ));
            }
        }
        Ok(())
    }

    /// An amendment at the terminal is a local approval, so none is offered where only signatures count.
    fn console(&self, options: &Options) -> Result<Console> {
        Console::new(options.unattended || self.trust.signers.is_some()).map_err(Error::cannot_enforce)
    }
}
