//! The ways into a run: a plan, a preview, a wrapped command, and a parked run.

use super::grants::Grants;
use super::{Learned, Options, Run, environment, preview};
use crate::error::{Context, Error, Result, exit};
use crate::kernel;
use crate::state::{Journal, RunFolder};
use crate::terminal::Console;
use crate::undo::State as FileState;
use crate::workspace::{PlanFile, Settings, Workspace, quoted};
use policy::diff::PlanDiff;
use policy::files::target_path;
use policy::plan::{Action, Document, Plan, Step};
use policy::report::{Check, Event, Mode, Outcome, Report, Start, State, Status};
use policy::scope::Scope;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};

/// What is settled before a run has a folder.
struct Admitted {
    mode: Mode,
    document: Document,
    plan_file: Option<PlanFile>,
    base_commit: Option<String>,
    settings: Settings,
    checks: Vec<Check>,
    diff: PlanDiff,
    lock: File,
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
        self.begin(self.admit_command("wrap", scope, command)?, options, |run| run.with_command(command)?.complete())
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
        let journal = folder.journal()?;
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
            None => {
                let plan = journal.events().rev().find_map(|event| match event {
                    Event::Started(start) => Some(&start.plan),
                    Event::Amended { plan, .. } => Some(&**plan),
                    _ => None,
                });
                self.admit_unfiled(Document::from_plan(plan.unwrap_or(&Plan::default()))?, lock)?
            }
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
        let (console, checks) = (console(options)?, std::mem::take(&mut admitted.checks));
        let mut run = Run::new(self, admitted, folder, journal, options, &console)?;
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
        let (settings, plan) = (self.settings(base_commit.as_deref())?, &file.document.plan);
        let mut checks = self.standing_checks(plan, &settings)?;
        let diff = self.require_approved(&file, &mut checks)?;
        self.require_fresh(plan, base_commit.as_deref())?;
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
        let line: Vec<String> = command.iter().map(|word| quoted(&word.to_string_lossy())).collect();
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
        kernel::require()?;
        self.require_new_files_absent(&admitted)?;
        let (console, folder) = (console(options)?, self.store.new_run(&admitted.document.plan.run_id)?);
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
        let forget = |_: &Error| drop(std::fs::remove_dir(&folder.path));
        let mut run = Run::new(self, admitted, folder.clone(), journal, options, &console).inspect_err(forget)?;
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
}

fn console(options: &Options) -> Result<Console> {
    Console::new(options.unattended).map_err(Error::cannot_enforce)
}

impl<'a> Run<'a> {
    fn new(
        workspace: &'a Workspace,
        admitted: Admitted,
        folder: RunFolder,
        mut journal: Journal,
        options: &'a Options,
        console: &'a Console,
    ) -> Result<Self> {
        let Admitted { mode, document, plan_file, base_commit, settings, lock, .. } = admitted;
        let locks = [folder.hold()?, lock];
        journal.keep_secret(environment::secrets(&document.plan.scope));
        let (site, is_new) = match mode {
            Mode::Preview => preview::checkout(workspace, &folder, base_commit.as_deref().unwrap_or("HEAD"))?,
            _ => (workspace.clone(), false),
        };
        let mut grants = Grants::new(site, &settings, options.helper.as_deref())?;
        if let Some(file) = &plan_file {
            let in_site = file
                .path
                .strip_prefix(&workspace.root)
                .map_or(file.path.clone(), |inside| grants.site.root.join(inside));
            grants
                .also_protected
                .extend([in_site.with_added_extension("sig"), in_site].map(policy::pattern::Pattern::literal));
        }
        let mut run = Self {
            undo: Arc::new(Mutex::new(folder.undo_log(mode == Mode::Preview)?)),
            abi: kernel::landlock_abi()?,
            workspace,
            options,
            console,
            mode,
            document,
            plan_file,
            command: None,
            base_commit,
            settings,
            grants,
            folder,
            journal,
            locks,
            step: String::new(),
            finished: Default::default(),
            sandboxed_steps: 0,
            reads_unwatched: false,
            refused: Default::default(),
            violated: false,
            learned: None,
        };
        run.adopt_plan()?;
        if is_new {
            run.bring_dependencies()?;
        }
        run.grants.furnish()?;
        Ok(run)
    }

    pub(super) fn adopt_plan(&mut self) -> Result<()> {
        let mut places = self.workspace.places(&self.document.plan)?;
        if self.mode == Mode::Preview {
            places = self.move_to_checkout(places);
        }
        self.grants.adopt(&self.document.plan, places)
    }

    /// Naming a program on the command line approves running that file.
    pub(super) fn with_command(&mut self, command: &[OsString]) -> Result<&mut Self> {
        let files =
            self.grants.file_rules(&self.document.plan.scope, &self.grants.profiles_of(&self.document.plan.scope)?);
        let program = self.grants.find_program(command.first().map_or("".as_ref(), |word| word.as_ref()), &files);
        // A link in the workspace could lead anywhere.
        if program.is_file() && !program.starts_with(&self.grants.site.root) {
            self.grants.also_readable.push(crate::paths::real(&program));
        }
        self.command = Some(command.to_vec());
        Ok(self)
    }

    /// Takes up a parked run's progress, and what a person has edited since.
    fn pick_up(&mut self) -> Result<()> {
        let done = self
            .journal
            .report()
            .steps
            .into_iter()
            .filter(|step| step.status == Status::Pass && step.started_at.is_some());
        self.finished = done.map(|step| step.id).collect();
        self.sandboxed_steps = self
            .document
            .plan
            .steps
            .iter()
            .filter(|step| step.action == Action::Exec && self.finished.contains(&step.id))
            .count();
        let mut undo = self.undo();
        let edited = undo.later_edits(&self.folder.path).at("compare files with", &self.folder.path)?;
        edited.iter().try_for_each(|path| undo.keep_edit(path).at("save for undo", path))?;
        undo.unseal().at("reopen the undo data in", &self.folder.path)
    }
}
