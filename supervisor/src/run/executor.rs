//! Runs a plan's steps and criteria in order.

use super::agreement::Agreement;
use super::descriptors::{self, Inherited};
use super::end::Failure;
use super::grants::{Withheld, passed_in, secret_values};
use super::handler::{OnAttempt, StepHandler, Tasks};
use super::recorder::Recorder;
use super::{effects, file_step, git_home, learn, ownership};
use crate::error::{Context, Error, Result, exit};
use crate::places;
use crate::state::AGENT_STEP;
use crate::terminal::{Console, Streams, Tail, attached};
use egress::Traffic;
use policy::attempt::Caller;
use policy::plan::{Action, Plan, Step};
use policy::report::{CommandEvidence, Event, Output, Report, Status};
use policy::scope::{Reads, Scope};
use sandbox::{Ending, FastPath, FastPaths, Remains, Spec};
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracing::span::EnteredSpan;

const SHELL: &str = "/bin/sh";

pub type Ran = std::result::Result<Ending, Failure>;
type Run<'a> = (&'a mut Agreement, &'a mut Recorder);

/// One command to run.
struct Job<'a> {
    line: &'a str,
    folder: &'a Path,
    heading: String,
    /// The report shows the end of its output.
    is_evidence: bool,
}

/// What a step of a CI job has besides its command.
pub struct Script {
    pub text: String,
    pub variables: BTreeMap<OsString, OsString>,
    /// A runner obeys commands in its output.
    pub is_on_github: bool,
}

/// How far a run has got.
#[derive(Default)]
pub struct Progress {
    /// The step or criterion that started last. Empty before the first.
    pub step: String,
    pub sandboxed_commands: usize,
    pub reads_unwatched: bool,
    finished: HashSet<String>,
}

impl Progress {
    /// Counts the steps that passed before the run was parked.
    pub fn catch_up(&mut self, report: Report, plan: &Plan) {
        let done = report.steps.into_iter().filter(|step| step.status == Status::Pass && step.started_at.is_some());
        self.finished = done.map(|step| step.id).collect();
        self.sandboxed_commands =
            plan.steps.iter().filter(|step| step.action == Action::Exec && self.finished.contains(&step.id)).count();
    }

    /// For a CI job, whose earlier steps do not run again even if they failed.
    pub fn skip_to_last(&mut self, plan: &Plan) {
        self.finished = plan.steps.iter().rev().skip(1).map(|step| step.id.clone()).collect();
        self.sandboxed_commands = self.finished.len();
    }

    /// False if the plan was turned away before its first step.
    pub fn has_begun(&self) -> bool {
        !self.step.is_empty() || !self.finished.is_empty()
    }

    fn start(&mut self, id: &str) -> EnteredSpan {
        id.clone_into(&mut self.step);
        tracing::info_span!("step", id = %id).entered()
    }
}

pub struct Executor<'a> {
    /// A wrapped program and its arguments, which run without a shell.
    pub command: Option<(PathBuf, Vec<OsString>)>,
    pub script: Option<Script>,
    pub on_attempt: OnAttempt,
    pub progress: Progress,
    pub descriptors: Arc<descriptors::Open>,
    console: &'a Console,
    abi: u8,
    fast_paths: FastPaths,
    locks: Vec<File>,
    /// The last step's. They exit while the run goes on.
    remains: Option<Remains>,
}

impl<'a> Executor<'a> {
    pub fn new(console: &'a Console, abi: u8, locks: Vec<File>, descriptors: Arc<descriptors::Open>) -> Result<Self> {
        let (on_attempt, progress, fast_paths) = (OnAttempt::AskOrStop, Progress::default(), fast_paths()?);
        Ok(Self {
            command: None,
            script: None,
            on_attempt,
            progress,
            descriptors,
            console,
            abi,
            fast_paths,
            locks,
            remains: None,
        })
    }

    /// One that can run steps while this one's is paused.
    pub fn beside(&self) -> io::Result<Self> {
        let locks: Vec<File> = self.locks.iter().map(File::try_clone).collect::<io::Result<_>>()?;
        let (on_attempt, progress, descriptors) = (OnAttempt::AskOrStop, Progress::default(), self.descriptors.clone());
        Ok(Self { command: None, script: None, on_attempt, progress, descriptors, locks, remains: None, ..*self })
    }

    /// Runs an agent, which is the first step of each run that `tasks` puts in place meanwhile.
    pub fn run_agent(&mut self, agreement: &mut Agreement, recorder: &mut Recorder, tasks: &mut dyn Tasks) -> Ran {
        let step: Step = agreement.plan().steps[0].clone();
        let ran: Ran = self.run_step(&step, 0, (agreement, recorder), Some(tasks));
        self.command = None;
        ran
    }

    /// Writes each file of a task that brings its content, unless the run has done so already.
    pub fn write_contents(&mut self, agreement: &mut Agreement, recorder: &mut Recorder) -> Ran {
        self.progress.catch_up(recorder.journal.report(), agreement.plan());
        for (index, step) in agreement.plan().steps.clone().iter().enumerate() {
            if step.content.is_some() && !self.progress.finished.contains(&step.id) {
                match self.run_step(step, index, (agreement, recorder), None)? {
                    Ending::Exited(0) => {}
                    other => return Ok(other),
                }
            }
        }
        Ok(Ending::Exited(0))
    }

    /// Runs a task's tests and criteria, now that the agent is done. Those that passed before a resume run again.
    pub fn run_checks(&mut self, agreement: &mut Agreement, recorder: &mut Recorder) -> Ran {
        let finished = agreement.plan().steps.iter().filter(|step| step.kind.is_none()).map(|step| step.id.clone());
        let (step, reads_unwatched) =
            (AGENT_STEP.to_owned(), agreement.plan().scope.reads.is_some_and(|it| it != Reads::Stop));
        self.progress = Progress { step, sandboxed_commands: 1, reads_unwatched, finished: finished.collect() };
        self.run_all(agreement, recorder)
    }

    pub fn run_all(&mut self, agreement: &mut Agreement, recorder: &mut Recorder) -> Ran {
        if recorder.is_violated() {
            return Ok(Ending::Stopped);
        }
        // By index, since an amendment may add steps.
        for index in 0.. {
            let Some(step) = agreement.plan().steps.get(index) else { break };
            if self.progress.finished.contains(&step.id) || (step.action != Action::Exec && step.content.is_none()) {
                continue;
            }
            if let Some(signal) = self.console.interruption() {
                return Ok(Ending::Interrupted(signal as i32));
            }
            let step = step.clone();
            match self.run_step(&step, index, (agreement, recorder), None)? {
                Ending::Exited(0) => drop(self.progress.finished.insert(step.id)),
                other => return Ok(other),
            }
        }
        self.check_criteria(agreement, recorder)
    }

    fn run_step(
        &mut self,
        step: &Step,
        index: usize,
        (agreement, recorder): Run<'_>,
        tasks: Option<&mut dyn Tasks>,
    ) -> Ran {
        let _span = self.progress.start(&step.id);
        recorder.record(Event::StepStarted { step: step.id.clone() });
        recorder.journal.flush()?;
        let ending: Ending = match &step.content {
            Some(content) => file_step::write(step, content, agreement, recorder)?,
            None => {
                let heading =
                    format!("[{}] {} of {}: {}", step.id, index + 1, agreement.plan().steps.len(), step.target);
                match places::working_folder(agreement.workdir(), step) {
                    Ok(folder) if folder.is_dir() => {
                        let job =
                            Job { line: &step.target, folder: &folder, heading, is_evidence: step.kind.is_some() };
                        self.execute(job, (agreement, recorder), tasks)?
                    }
                    Ok(_) => {
                        let cwd = step.cwd.as_deref().unwrap_or(".");
                        Ending::Broken(format!("step {} cannot start in {cwd}: there is no such folder", step.id))
                    }
                    Err(error) => Ending::Broken(error.problem),
                }
            }
        };
        let (status, exit_code) = status_of(&ending);
        recorder.record(Event::StepEnded { step: step.id.clone(), status, exit_code });
        Ok(ending)
    }

    /// An unmet criterion does not end this: the report names each one.
    fn check_criteria(&mut self, agreement: &mut Agreement, recorder: &mut Recorder) -> Ran {
        for criterion in agreement.plan().acceptance.clone() {
            let _span = self.progress.start(&criterion.id);
            let heading = format!("[{}] {}", criterion.id, criterion.description);
            let folder: PathBuf = agreement.workdir().root.clone();
            let job = Job { line: &criterion.command, folder: &folder, heading, is_evidence: true };
            let ending = self.execute(job, (agreement, recorder), None)?;
            let (status, exit_code) = status_of(&ending);
            recorder.record(Event::CriterionChecked(CommandEvidence {
                step: criterion.id,
                command: criterion.command,
                status,
                exit_code,
            }));
            if !matches!(ending, Ending::Exited(_)) {
                return Ok(ending);
            }
        }
        Ok(Ending::Exited(0))
    }

    /// Runs one command in the sandbox, and judges what it left behind.
    fn execute(&mut self, job: Job<'_>, (agreement, recorder): Run<'_>, tasks: Option<&mut dyn Tasks>) -> Ran {
        let Job { line, folder, heading, is_evidence } = job;
        let (step, line): (&str, &str) = (&self.progress.step, self.script.as_ref().map_or(line, |it| &it.text));
        let scope: Scope = agreement.scope_of(step);
        let granted = agreement.prepare(&scope, recorder)?;
        if let Some(warning) = passed_in::warning(&scope) {
            recorder.record(Event::Warned { warning });
        }
        let grants = &agreement.grants;
        let profiles = grants.profiles_of(&scope)?;
        let mut environment = grants.environment().variables(&scope, &profiles, folder);
        environment.extend(self.script.iter().flat_map(|script| script.variables.clone()));
        let (machine, workdir, has_plan_file) =
            (&grants.locations.machine, agreement.workdir(), agreement.file.is_some());
        let for_git = git_home::Step {
            machine,
            workdir,
            scope: &scope,
            profiles: &profiles,
            rules: &granted,
            line,
            has_plan_file,
            is_in_session: agreement.session.is_some(),
        };
        let advice = agreement.git_home.prepare(for_git, &mut environment)?;
        secret_values::add_placeholders(&grants.keyring, &scope, &mut environment);
        grants.trust.iter().for_each(|trust| trust.add_variables(&mut environment));
        if !grants.keyring.is_empty() {
            let exposures = secret_values::exposures(&grants.keyring, workdir, &granted.files);
            exposures.into_iter().for_each(|warning| recorder.record(Event::Warned { warning }));
        }
        let overrides_permissions: bool = ownership::is_foreign_to_root(workdir);
        advice.always.into_iter().for_each(|warning| recorder.record(Event::Warned { warning }));
        let withheld = Withheld::from_step(&grants.locations, &profiles, &environment, (line, folder));
        let warnings = withheld.warnings(agreement.file.is_some()).chain(agreement.made_folders.warnings(line, folder));
        warnings.for_each(|warning| recorder.record(Event::Warned { warning }));
        recorder.for_review.extend(withheld.line_for_review().filter(|line| !recorder.for_review.contains(line)));
        let (program, mut arguments): (PathBuf, Vec<OsString>) = match &self.command {
            Some(command) => command.clone(),
            None => (SHELL.into(), ["sh", "-c", line].map(OsString::from).into()),
        };
        // The user's own shell has put the value where the command line said $NAME.
        arguments.iter_mut().for_each(|argument| secret_values::conceal(&grants.keyring, argument));
        let (rules, wider_wall) =
            if self.on_attempt.is_learning() { learn::rules(grants, &scope, &granted)? } else { (granted, None) };
        let locks = self.locks.iter().map(|lock| lock.try_clone().at("hold", &recorder.folder.path));
        let locks: Vec<File> = locks.collect::<Result<_>>()?;
        self.progress.reads_unwatched |= rules.files.reads != Reads::Stop;
        let inherited =
            Inherited::for_command(&self.descriptors, if self.command.is_some() { &arguments } else { &[] });
        tracing::info!(program = %program.display(), "started");
        let spec = Spec {
            step,
            program: &program,
            arguments: &arguments,
            environment: &environment,
            folder,
            rules,
            wider_wall,
            abi: self.abi,
            overrides_permissions,
            fast_paths: self.fast_paths,
            stdio: Default::default(),
            passed: &inherited.passed,
            controlling_tty: None,
            undo: recorder.shared_undo(),
            vetter: Some(agreement.vetter.clone()),
            made_ahead: agreement.made_folders.unused(),
            spares: &grants.locations.private.spares.clone(),
            temporary_names: recorder.shared_temporary_names(),
            locks: &locks.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
        };
        let progress = (self.command.is_none() && agreement.amendable().is_some()).then_some(heading);
        let (tail, streams) =
            (Tail::default(), if agreement.session.is_some() { Streams::Withheld } else { Streams::PassedOn });
        let (console, on_attempt, tasks) = (self.console, &mut self.on_attempt, tasks.map(|it| it as _));
        let mut handler = StepHandler { step, console, agreement, recorder, on_attempt, tasks };
        let filtered = self.script.as_ref().filter(|script| script.is_on_github).map(|_| Streams::Filtered);
        let keep = is_evidence.then_some(streams).or(filtered).map(|streams| (&tail, streams));
        let finished = attached::run(spec, progress, keep, console, &mut handler);
        let mut finished = finished.map_err(failure_of_sandbox)?;
        if is_evidence {
            let tail: String = tail.text(|text| handler.recorder.journal.redact(text));
            handler.recorder.record(Event::Printed(Output { step: step.to_owned(), tail }));
        }
        tracing::info!(ending = ?finished.ending, "ended");
        self.remains = Some(finished.remains);
        self.progress.sandboxed_commands += 1;
        if matches!(finished.ending, Ending::Exited(1..)) {
            advice.if_failed.into_iter().for_each(|warning| handler.recorder.record(Event::Warned { warning }));
        }
        match inherited.warning() {
            Some(warning) if inherited.may_be_missed(line) => handler.recorder.record(Event::Warned { warning }),
            line => handler.recorder.for_review.extend(line.filter(|it| !handler.recorder.for_review.contains(it))),
        }
        let wanted = std::mem::take(&mut finished.requests.wanted);
        let (hosts, entries_used, requests, warnings) =
            (finished.hosts, finished.entries_used, finished.requests, finished.warnings);
        handler.recorder.record_activity(finished.notes, Traffic { hosts, entries_used, requests, warnings });
        if let OnAttempt::Learn(seen) = handler.on_attempt {
            seen.wanted.extend(wanted);
            seen.programs.extend(finished.programs);
            return Ok(finished.ending);
        }
        if handler.recorder.is_violated() {
            return Ok(Ending::Stopped);
        }
        let caller = Caller { program: program.display().to_string(), command_line: job.line.to_owned() };
        effects::judge(&mut handler, finished.ending, caller).map_err(Failure::Unjudged)
    }
}

fn fast_paths() -> Result<FastPaths> {
    let parsed = std::env::var("PLANLOCK_DISABLE").unwrap_or_default().parse().map_err(|unknown: String| {
        let names = FastPath::NAMES.map(|(_, name)| name).join(", ");
        Error::usage(format!("PLANLOCK_DISABLE names {unknown:?}"), format!("unset it, or use all or some of: {names}"))
    });
    let mut paths: FastPaths = parsed?;
    if let Some(text) = std::env::var("PLANLOCK_WITNESS_THREADS").ok().filter(|text| !text.is_empty()) {
        let bad = || Error::usage(format!("PLANLOCK_WITNESS_THREADS is {text:?}"), "unset it, or give 1 to 256");
        paths.least_threads = text.parse().ok().filter(|count| (1..=256).contains(count)).ok_or_else(bad)?;
    }
    Ok(paths)
}

/// With any exit code but `FAILED`, the command never started.
fn failure_of_sandbox(error: Error) -> Failure {
    if error.exit_code == exit::FAILED { Failure::Unjudged(error) } else { Failure::Plain(error) }
}

fn status_of(ending: &Ending) -> (Status, Option<i32>) {
    match ending {
        Ending::Exited(0) => (Status::Pass, Some(0)),
        Ending::Exited(code) => (Status::Fail, Some(*code)),
        Ending::Parked => (Status::Parked, None),
        _ => (Status::Fail, None),
    }
}
