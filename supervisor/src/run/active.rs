//! A run that has a folder and holds the workspace's lock.

use super::admission::Admitted;
use super::agreement::Agreement;
use super::ahead::Ahead;
use super::conclusion::Conclusion;
use super::end::{End, Failure};
use super::executor::{Executor, Ran};
use super::grants::{Grants, Locations, Private, secret_values, secrets};
use super::handler::{OnAttempt, StepHandler};
use super::learn::{self, Observations};
use super::options::Options;
use super::recorder::Recorder;
use super::{dependencies, effects, preview, shelf};
use crate::error::{Context, Result, exit};
use crate::paths::{first_ten, real};
use crate::project::Project;
use crate::state::{Journal, RunFolder};
use crate::terminal::{Console, say};
use crate::trust::Base;
use policy::attempt::Caller;
use policy::draft::Draft;
use policy::network::HttpRules;
use policy::report::{Event, Mode, Question, Report};
use sandbox::Ending;
use std::ffi::OsString;
use std::path::PathBuf;
use undo::{Changed, State};

pub struct ActiveRun<'a> {
    pub console: &'a Console,
    pub agreement: Agreement,
    pub recorder: Recorder,
    /// It is resumed after a stop.
    was_stopped: bool,
    /// Last, so that its locks are released only when the private folder is gone.
    pub executor: Executor<'a>,
}

impl<'a> ActiveRun<'a> {
    /// Makes a run ready for its first step, or for the one after a pause.
    pub fn new(
        project: &Project,
        (admitted, mut ahead): (Admitted, Ahead),
        folder: RunFolder,
        mut journal: Journal,
        options: &Options,
        console: &'a Console,
        abi: u8,
    ) -> Result<Self> {
        let Admitted { mode, document, plan_file, base_commit, settings, lock, session, .. } = admitted;
        let mut executor = Executor::new(console, abi, vec![folder.hold()?, lock], ahead.descriptors.clone())?;
        if options.keep_going {
            executor.on_attempt = OnAttempt::KeepGoing { recorded: Default::default() };
        }
        let was_stopped: bool = journal.standing().is_violated();
        let values = secret_values::of_plan(&document.plan)?;
        journal.keep_secret(secrets(&document.plan.scope).chain(values.values().cloned()));
        crate::logging::keep_secret(secrets(&document.plan.scope).chain(values.values().cloned()));
        let (workdir, about_checkout) = match mode {
            Mode::Preview => preview::checkout(
                project,
                &folder,
                base_commit.as_deref().unwrap_or("HEAD"),
                (options.uncommitted, was_stopped),
            )?,
            _ => (project.clone(), None),
        };
        ahead.find_protected(&workdir, &document.plan);
        let private: Private = match &options.job_folder {
            Some(root) => Private::of_job(root),
            None => Private::new(options.helper.as_deref())?,
        };
        ahead.prepare_first_step(&document.plan, &private);
        let mut locations = Locations::new(workdir, project, private)?;
        let keyring = secret_values::withhold(values, &mut locations.machine)?;
        folder.note_private_folder(&locations.private.root)?;
        folder.keep_trust(&Base::of(project).trust_in_force())?;
        let mut grants = Grants::new(locations, keyring, &settings, options.helper.as_deref(), plan_file.as_ref());
        grants.start_from(base_commit);
        (grants.found_ahead, grants.locations.system_paths) = (ahead.standing, ahead.system_paths);
        let mut recorder = Recorder::new(folder, journal, mode == Mode::Preview)?;
        let mut agreement = Agreement::new(mode, settings, document, (plan_file, session), grants)?;
        if let Some(lines) = about_checkout {
            recorder.for_review.extend(lines);
            recorder
                .for_review
                .extend(dependencies::bring(&agreement.grants.locations, &agreement.plan_rules()?.files)?);
        }
        agreement.populate_private_folders(console.is_attended())?;
        Ok(Self { console, agreement, recorder, was_stopped, executor })
    }

    pub fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.recorder.record(event));
    }

    /// Whatever goes wrong on the way, the run gets a result.
    pub fn complete(&mut self) -> Result<Report> {
        let ran: Ran = self.prepare().and_then(|()| self.executor.run_all(&mut self.agreement, &mut self.recorder));
        self.end(ran)
    }

    /// Notes how things stand before the first step, and brings back the work of a run that was stopped.
    pub fn prepare(&mut self) -> std::result::Result<(), Failure> {
        self.agreement.note_baseline()?;
        if self.was_stopped { self.bring_back().map_err(Failure::Unjudged) } else { Ok(()) }
    }

    pub fn end(&mut self, ran: Ran) -> Result<Report> {
        let end: End = ran.map_or_else(End::Failed, End::Step);
        let report = self.conclude(&end);
        match end {
            End::Failed(failure) if failure.error().exit_code != exit::FAILED => Err(failure.error().clone()),
            _ => report,
        }
    }

    pub fn wrap(&mut self, command: &[OsString]) -> Result<Report> {
        self.set_command(command).and_then(|()| self.complete())
    }

    /// Has the first step run these words with no shell.
    pub fn set_command(&mut self, command: &[OsString]) -> Result<()> {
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
        Ok(())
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

    /// Takes up a parked or stopped run's progress, and what a person has edited since. `news` are the events that say
    /// under which plan it goes on.
    pub fn take_up(&mut self, news: impl IntoIterator<Item = Event>) -> Result<()> {
        let parked_on: Option<Question> = self.recorder.journal.question_that_parked().cloned();
        self.record([Event::Resumed].into_iter().chain(news));
        let report: Report = self.recorder.journal.report();
        // A step that an amendment has changed may have other questions.
        let is_same = |asked: &Question| report.steps.iter().all(|it| it.id != asked.step || it.started_at.is_some());
        self.recorder.answers.awaited = parked_on.filter(is_same).and_then(|asked| {
            let given =
                report.questions.iter().find(|it| it.question == asked.question).and_then(|it| it.answer.clone());
            let in_plan = || self.agreement.plan().answers.iter().find(|it| it.is_for(&asked.question));
            Some(Question { answer: Some(given.or_else(|| Some(in_plan()?.answer.clone()))?), ..asked })
        });
        self.executor.progress.catch_up(report, self.agreement.plan());
        self.reopen_undo()
    }

    /// Notes what others have changed since the run's last step ended.
    pub fn reopen_undo(&mut self) -> Result<()> {
        let (mut undo, folder) = (self.recorder.undo(), &self.recorder.folder.path);
        let plan = undo::Plan::afterwards(&undo, folder);
        undo.resume(&plan.into_shared()).at("reopen the undo data in", folder)
    }

    /// What the plan does not allow even now is taken out again, as what a step that was cut short has left.
    fn bring_back(&mut self) -> Result<()> {
        let Self { console, agreement, recorder, executor, .. } = self;
        let restored: Vec<Changed> = shelf::bring_back(agreement, recorder)?;
        let on_attempt: &mut OnAttempt = &mut executor.on_attempt;
        let mut handler = StepHandler { step: "", console, agreement, recorder, on_attempt, tasks: None };
        effects::judge(&mut handler, Ending::Stopped, Caller::default())?;
        let is_gone = |change: &Changed| !State::of(&change.path).is_ok_and(|now| now == change.after);
        let gone: Vec<PathBuf> = restored.into_iter().filter(is_gone).map(|change| change.path).collect();
        if !gone.is_empty() {
            let names: String = first_ten(&gone, &agreement.workdir().root);
            recorder.record(Event::Warned { warning: format!("not brought back, as outside the plan: {names}") });
        }
        Ok(())
    }

    fn program_of(&self, command: &[OsString]) -> Result<PathBuf> {
        let word = command.first().map_or("".as_ref(), |word| word.as_ref());
        Ok(self.agreement.grants.environment().find_program(word))
    }

    fn conclude(&mut self, end: &End) -> Result<Report> {
        let Self { console, agreement, recorder, executor, .. } = self;
        let is_learning: bool = executor.on_attempt.is_learning();
        // Nobody says which step of a job is its last.
        let is_job: bool = executor.script.is_some();
        if is_job {
            agreement.made_folders.remove_unused(false);
        }
        Conclusion {
            console,
            agreement,
            recorder,
            progress: &executor.progress,
            end,
            is_learning,
            step_lives_on: is_job,
        }
        .reach()
    }
}
