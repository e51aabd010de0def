//! The ways into a run: a plan, a preview, a wrapped command, and a parked run.

use super::active::ActiveRun;
use super::admission::Admitted;
use super::ahead::Ahead;
use super::grants::secret_values;
use super::options::Options;
use super::session::{self, Launch, Sitting};
use crate::error::{Error, Result};
use crate::kernel;
use crate::project::Project;
use crate::state::{Journal, RunFolder, Trust};
use crate::terminal::Console;
use policy::draft::Draft;
use policy::report::{Event, Mode, Report};
use policy::scope::Scope;
use std::ffi::OsString;
use std::path::Path;
use tracing::span::EnteredSpan;

pub struct Runner<'a> {
    project: &'a Project,
    options: &'a Options,
    ahead: Ahead,
}

impl<'a> Runner<'a> {
    pub fn new(project: &'a Project, options: &'a Options) -> Self {
        Self { project, options, ahead: Ahead::start() }
    }

    pub fn run(self, plan_file: &Path) -> Result<Report> {
        let admitted = Admitted::plan(self.project, plan_file, Mode::Run)?;
        self.begin(admitted, |run| run.complete())
    }

    pub fn preview(self, plan_file: &Path) -> Result<Report> {
        let admitted = Admitted::plan(self.project, plan_file, Mode::Preview)?;
        self.begin(admitted, |run| run.complete())
    }

    pub fn wrap(self, scope: Scope, command: &[OsString]) -> Result<Report> {
        let admitted = Admitted::command(self.project, "wrap", scope, command)?;
        self.begin(admitted, |run| run.wrap(command))
    }

    /// Runs a trusted command with wide rights, and drafts the plan that it needs.
    pub fn learn(self, scope: Scope, command: &[OsString]) -> Result<(Report, Draft)> {
        let mut admitted = Admitted::command(self.project, "learn", scope, command)?;
        // The ceiling is for the draft to meet, when it is checked.
        admitted.checks.clear();
        self.begin(admitted, |run| run.learn(command))
    }

    /// Runs a coding agent, and each task that a person approves meanwhile.
    pub fn agent(self, launch: Launch) -> Result<Sitting> {
        let is_attended: bool = console(self.project, self.options)?.is_attended();
        let admitted: Admitted = launch.admit(self.project, is_attended, self.project.store.lock()?)?;
        self.begin(admitted, |run| session::start(run, launch))
    }

    /// Goes on with a parked or stopped run. `more` is for one whose scope came from the command line.
    pub fn resume(self, id: &str, more: &Scope) -> Result<Sitting> {
        let (folder, lock) = (self.project.store.find_run(id)?, self.project.store.lock()?);
        // Parking must not shed the signers or the base that the run began under.
        let (began, asked) = (folder.trust()?, self.project.trust.clone());
        let trust = Trust { signers: asked.signers.or(began.signers), base: asked.base.or(began.base) };
        let (mut project, journal) = (Project { trust, ..self.project.clone() }, folder.journal()?);
        let report: Report = journal.report();
        if report.location.job.is_some() {
            return Err(Error::usage(format!("run {} is a CI job", folder.id), "run the job again"));
        }
        if !report.can_be_resumed() {
            let fix: String = match &report.agent {
                _ if report.resumable => {
                    format!("it can be resumed once it is undone: planlock undo {}", folder.name())
                }
                Some(agent) => format!("it has ended; start another session with: planlock agent {agent}"),
                None => "`planlock parked` lists the runs that are; run any other anew".to_owned(),
            };
            return Err(Error::usage(format!("run {} is not parked", folder.id), fix));
        }
        let resumed = |session| Launch::resumed(&mut project, &folder, (session, &report), more);
        let launch: Option<Launch> = folder.session()?.map(resumed).transpose()?;
        let console = console(&project, self.options)?;
        let mut admitted: Admitted = match &launch {
            Some(launch) => launch.admit(&project, console.is_attended(), lock)?,
            None => Admitted::resumed(&project, &journal, &report, more, lock)?,
        };
        admitted.require_may_go_on(&report)?;
        let _span = enter_span(&folder, admitted.mode);
        let (plan, plan_digest) = (Box::new(admitted.document.plan.clone()), admitted.document.digest());
        let amended = (plan_digest != report.plan_digest).then_some(Event::Amended { plan, plan_digest });
        let checks = std::mem::take(&mut admitted.checks).into_iter().map(Event::Checked);
        let mut run = ActiveRun::new(
            &project,
            (admitted, self.ahead),
            folder,
            journal,
            self.options,
            &console,
            kernel::require()?,
        )?;
        run.take_up(amended.into_iter().chain(checks))?;
        match launch {
            Some(launch) => session::start(&mut run, launch),
            None => run.complete().map(Sitting::from),
        }
    }

    fn begin<T>(self, mut admitted: Admitted, go: impl FnOnce(&mut ActiveRun<'_>) -> Result<T>) -> Result<T> {
        let Self { project, options, mut ahead } = self;
        // A preview's steps run in a checkout that is not made yet.
        if admitted.mode != Mode::Preview {
            ahead.find_protected(project, &admitted.document.plan);
        }
        let abi: u8 = kernel::require()?;
        admitted.require_new_files_absent(project)?;
        secret_values::of_plan(&admitted.document.plan)?;
        let (console, folder) = (console(project, options)?, project.store.new_run(&admitted.document.plan.run_id)?);
        let _span = enter_span(&folder, admitted.mode);

        let started = Event::Started(Box::new(admitted.start(project, folder.attempt)));
        let checks = std::mem::take(&mut admitted.checks).into_iter().map(Event::Checked);
        let journal = Journal::open(&folder.journal_file())?;
        let forget = |_: &Error| drop(undo::remove_tree(&folder.path));
        let mut run = ActiveRun::new(project, (admitted, ahead), folder.clone(), journal, options, &console, abi)
            .inspect_err(forget)?;
        run.record([started].into_iter().chain(project.located(None)).chain(checks));
        let outcome: Result<T> = go(&mut run);
        if options.is_last {
            run.agreement.grants.leave_to_exit();
        }
        outcome
    }
}

fn enter_span(folder: &RunFolder, mode: Mode) -> EnteredSpan {
    tracing::info_span!("run", id = %folder.id, mode = %mode).entered()
}

/// An amendment at the terminal is a local approval, so none is offered where only signatures count.
fn console(project: &Project, options: &Options) -> Result<Console> {
    Console::new(options.unattended || project.trust.signers.is_some()).map_err(Error::cannot_enforce)
}
