//! A run that has a folder and holds the workspace's lock.

use super::admission::Admitted;
use super::agreement::Agreement;
use super::conclusion::Conclusion;
use super::end::{End, Failure};
use super::executor::Executor;
use super::grants::{Grants, Locations, secret_values, secrets};
use super::handler::OnAttempt;
use super::learn::{self, Observations};
use super::options::Options;
use super::recorder::Recorder;
use super::{dependencies, preview};
use crate::error::{Context, Result, exit};
use crate::paths::real;
use crate::project::Project;
use crate::state::{Journal, RunFolder};
use crate::terminal::{Console, say};
use crate::trust::Base;
use policy::draft::Draft;
use policy::network::HttpRules;
use policy::report::{Event, Mode, Report};
use std::ffi::OsString;
use std::path::PathBuf;

pub struct ActiveRun<'a> {
    console: &'a Console,
    agreement: Agreement,
    recorder: Recorder,
    /// Last, so that its locks are released only when the private folder is gone.
    executor: Executor<'a>,
}

impl<'a> ActiveRun<'a> {
    /// Makes a run ready for its first step, or for the one after a pause.
    pub fn new(
        project: &Project,
        admitted: Admitted,
        folder: RunFolder,
        mut journal: Journal,
        options: &Options,
        console: &'a Console,
        abi: u8,
    ) -> Result<Self> {
        let Admitted { mode, document, plan_file, base_commit, settings, lock, .. } = admitted;
        let mut executor = Executor::new(console, abi, [folder.hold()?, lock])?;
        if options.keep_going {
            executor.on_attempt = OnAttempt::KeepGoing { recorded: Default::default() };
        }
        let values = secret_values::of_plan(&document.plan)?;
        journal.keep_secret(secrets(&document.plan.scope).chain(values.values().cloned()));
        crate::logging::keep_secret(secrets(&document.plan.scope).chain(values.values().cloned()));
        let (workdir, about_checkout) = match mode {
            Mode::Preview => {
                preview::checkout(project, &folder, base_commit.as_deref().unwrap_or("HEAD"), options.uncommitted)?
            }
            _ => (project.clone(), None),
        };
        let mut locations = Locations::new(workdir, project, options.helper.as_deref())?;
        let keyring = secret_values::withhold(values, &mut locations.machine)?;
        folder.note_private_folder(&locations.private.root)?;
        folder.keep_trust(&Base::of(project).trust_in_force())?;
        let mut grants = Grants::new(locations, keyring, &settings, options.helper.as_deref(), plan_file.as_ref());
        grants.start_from(base_commit);
        let mut recorder = Recorder::new(folder, journal, mode == Mode::Preview)?;
        let mut agreement = Agreement::new(mode, settings, document, plan_file, grants)?;
        if let Some(lines) = about_checkout {
            recorder.for_review.extend(lines);
            recorder
                .for_review
                .extend(dependencies::bring(&agreement.grants.locations, &agreement.plan_rules()?.files)?);
        }
        agreement.populate_private_folders()?;
        Ok(Self { console, agreement, recorder, executor })
    }

    pub fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.recorder.record(event));
    }

    /// Whatever goes wrong on the way, the run gets a result.
    pub fn complete(&mut self) -> Result<Report> {
        let noted = self.agreement.note_baseline().map_err(Failure::from);
        let ran = noted.and_then(|()| self.executor.run_all(&mut self.agreement, &mut self.recorder));
        let end: End = ran.map_or_else(End::Failed, End::Step);
        let report = self.conclude(&end);
        match end {
            End::Failed(failure) if failure.error().exit_code != exit::FAILED => Err(failure.error().clone()),
            _ => report,
        }
    }

    pub fn wrap(&mut self, command: &[OsString]) -> Result<Report> {
        // Now, since nobody reviews a wrapped command, and it may run for hours.
        let agreement = &self.agreement;
        let mut warnings = crate::hiding::warnings(agreement.project(), agreement.plan(), agreement.grants.places());
        warnings.extend(HttpRules::unguarded_ports(&agreement.plan().scope));
        warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
        self.recorder.for_review.extend(warnings);
        // Naming a program on the command line approves running that file. A link in the workspace could lead anywhere.
        let program: PathBuf = self.program_of(command)?;
        if program.is_file() && !program.starts_with(&self.agreement.workdir().root) {
            self.agreement.grants.make_readable(real(&program));
        }
        self.executor.command = Some((program, command.to_vec()));
        self.complete()
    }

    /// Every toolchain's variables and probes are on, so the command behaves as it will under its draft.
    pub fn learn(&mut self, command: &[OsString]) -> Result<(Report, Draft)> {
        self.agreement.use_every_profile()?;
        self.executor.on_attempt = OnAttempt::Learn(Observations::default());
        self.executor.command = Some((self.program_of(command)?, command.to_vec()));
        let ran = self.executor.run_all(&mut self.agreement, &mut self.recorder);
        let end = End::Step(ran.map_err(|failure| failure.error().clone())?);
        let draft: Draft = match &self.executor.on_attempt {
            OnAttempt::Learn(seen) => learn::draft(&self.agreement, &self.recorder, seen)?,
            _ => Draft::default(),
        };
        Ok((self.conclude(&end)?, draft))
    }

    /// Takes up a parked run's progress, and what a person has edited since.
    pub fn resume(&mut self) -> Result<Report> {
        self.executor.progress.catch_up(self.recorder.journal.report(), self.agreement.plan());
        let (mut undo, folder) = (self.recorder.undo(), &self.recorder.folder.path);
        let plan = undo::Plan::afterwards(&undo, folder);
        undo.resume(&plan.into_shared()).at("reopen the undo data in", folder)?;
        drop(undo);
        self.complete()
    }

    fn program_of(&self, command: &[OsString]) -> Result<PathBuf> {
        let word = command.first().map_or("".as_ref(), |word| word.as_ref());
        Ok(self.agreement.grants.environment().find_program(word))
    }

    fn conclude(&mut self, end: &End) -> Result<Report> {
        let Self { console, agreement, recorder, executor } = self;
        let is_learning: bool = executor.on_attempt.is_learning();
        Conclusion { console, agreement, recorder, progress: &executor.progress, end, is_learning }.reach()
    }
}
