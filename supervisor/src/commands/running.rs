//! `run`, `preview`, `wrap` and `resume`.

use super::cli::{Base, FileAttemptMode, ReadMode, RunPlan, Running, ScopeFlags, SignersFile, Wrap};
use super::github;
use super::output::{Destinations, summarize, warn};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::run::{Options, Runner, Sitting};
use crate::terminal::say;
use policy::report::{Mode, Outcome, Report, State};
use policy::scope::{FileAttempts, Reads, Scope, Secret};

pub fn options(unattended: bool) -> Options {
    Options { unattended, helper: std::env::current_exe().ok(), ..Options::default() }
}

impl Base {
    pub fn applied_to(&self, project: Project) -> Project {
        match &self.name {
            Some(name) => project.with_base(name),
            None => project,
        }
    }
}

impl SignersFile {
    pub fn applied_to(&self, project: Project) -> Result<Project> {
        match &self.file {
            Some(file) => project.with_signers(file),
            None => Ok(project),
        }
    }
}

impl ScopeFlags {
    pub fn into_scope(self) -> Result<Scope> {
        let scope = Scope {
            profiles: given(self.profiles),
            read: given(self.read),
            write: given(self.write),
            hide: given(self.hide),
            mask: given(self.mask),
            network: given(self.net),
            unreachable: given(self.unreachable),
            env: given(self.env),
            secrets: secrets_from(&self.secrets)?,
            http: given(self.http),
            reads: self.reads.map(|mode| match mode {
                ReadMode::Stop => Reads::Stop,
                ReadMode::Note => Reads::Note,
                ReadMode::Block => Reads::Block,
            }),
            file_attempts: self.file_attempts.map(|mode| match mode {
                FileAttemptMode::Stop => FileAttempts::Stop,
                FileAttemptMode::Refuse => FileAttempts::Refuse,
            }),
            exports: None,
            limits: None,
        };
        scope.validate("the command line's scope")?;
        Ok(scope)
    }
}

pub fn run(project: Project, RunPlan { plan, signers, running }: &RunPlan) -> Result<i32> {
    reported(signers.applied_to(project)?, running, |project, options| Runner::new(project, &options).run(plan))
}

pub fn preview(project: Project, RunPlan { plan, signers, running }: &RunPlan, uncommitted: bool) -> Result<i32> {
    reported(signers.applied_to(project)?, running, |project, options| {
        Runner::new(project, &Options { uncommitted, ..options }).preview(plan)
    })
}

pub fn resume(project: Project, id: &str, more: &Scope, running: &Running) -> Result<i32> {
    reported(project, running, |project, options| Runner::new(project, &options).resume(id, more))
}

pub fn wrap(project: Project, Wrap { mut scope, running, command }: Wrap) -> Result<i32> {
    let trusting = running.base.applied_to(project.clone());
    scope.profiles = super::profiles::with_auto_picked(&trusting, scope.profiles, &command)?;
    let scope: Scope = scope.into_scope()?;
    reported(project, &running, |project, options| Runner::new(project, &options).wrap(scope, &command))
}

pub fn given(list: Vec<String>) -> Option<Vec<String>> {
    Some(list).filter(|list| !list.is_empty())
}

/// Reads each `--secret NAME@HOST[,HOST]`.
pub fn secrets_from(flags: &[String]) -> Result<Option<Vec<Secret>>> {
    let mut secrets: Vec<Secret> = Vec::new();
    for flag in flags {
        // The text is not shown, since it may be the value.
        let (env, hosts) = flag.rsplit_once('@').ok_or_else(|| {
            Error::usage(
                "--secret has no @HOST",
                "give a variable's name and its host, as in --secret API_KEY@api.example",
            )
        })?;
        let hosts = hosts.split(',').map(str::to_owned);
        match secrets.iter_mut().find(|known| known.env == env) {
            Some(known) => known.hosts.extend(hosts),
            None => secrets.push(Secret { env: env.to_owned(), hosts: hosts.collect() }),
        }
    }
    Ok(Some(secrets).filter(|secrets| !secrets.is_empty()))
}

pub fn reported<T: Into<Sitting>>(
    project: Project,
    running: &Running,
    go: impl FnOnce(&Project, Options) -> Result<T>,
) -> Result<i32> {
    let mut project = running.base.applied_to(project);
    let destinations = Destinations::new(&running.report, &mut project)?;
    let options = Options { is_last: true, ..options(running.unattended) };
    let Sitting { report, others } = github::without_commands(|| go(&project, options))?.into();
    others.iter().chain([&report]).for_each(tell);
    if report.mode == Mode::Preview {
        let patch = project.store.find_run(&format!("{}@{}", report.run_id, report.attempt))?.patch_file();
        if patch.exists() {
            say(&format!("the patch is {}", patch.display()));
        }
        if report.result == Outcome::Pass {
            say(&format!("apply it with: planlock merge {}", report.run_id));
        }
    }
    Ok(destinations.write(&project, &report))
}

fn tell(report: &Report) {
    // A wrapped command that ends by itself speaks for itself, as does an agent that has changed nothing.
    let ended_by_itself = report.steps.first().is_some_and(|step| step.exit_code == Some(report.exit_code))
        && report.invariants.hold()
        && report.state == State::Finished
        && report.blocking.len() <= 1;
    let has_work: bool = report.agent.is_some() && !report.changes.is_empty();
    let is_idle: bool = report.agent.is_some() && report.result == Outcome::Pass;
    if report.mode != Mode::Wrap || has_work || !(is_idle || (ended_by_itself && report.decisions.is_empty())) {
        summarize(report);
    } else {
        warn(report);
        let failed = report.agent.as_ref().filter(|_| report.exit_code != 0);
        failed.inspect(|agent| say(&format!("{agent} exited with status {}", report.exit_code)));
    }
    if has_work && report.result == Outcome::Pass {
        say(&format!("to take that back: planlock undo {}@{}", report.run_id, report.attempt));
    }
}
