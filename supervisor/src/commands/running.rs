//! `run`, `preview`, `wrap` and `resume`.

use super::cli::{Base, ReadMode, RunPlan, Running, SignersFile, Wrap};
use super::github;
use super::output::{Destinations, summarize, warn};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::run::{Options, Runner};
use crate::terminal::say;
use policy::report::{Mode, Outcome, Report, State};
use policy::scope::{Reads, Scope, Secret};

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

pub fn run(project: Project, RunPlan { plan, signers, running }: &RunPlan) -> Result<i32> {
    reported(signers.applied_to(project)?, running, |project, options| Runner::new(project, &options).run(plan))
}

pub fn preview(project: Project, RunPlan { plan, signers, running }: &RunPlan, uncommitted: bool) -> Result<i32> {
    reported(signers.applied_to(project)?, running, |project, options| {
        Runner::new(project, &Options { uncommitted, ..options }).preview(plan)
    })
}

pub fn resume(project: Project, id: &str, running: &Running) -> Result<i32> {
    reported(project, running, |project, options| Runner::new(project, &options).resume(id))
}

pub fn wrap(project: Project, arguments: Wrap) -> Result<i32> {
    let trusting = arguments.running.base.applied_to(project.clone());
    let profiles = super::profiles::with_auto_picked(&trusting, arguments.profiles, &arguments.command)?;
    let scope = Scope {
        profiles: given(profiles),
        read: given(arguments.read),
        write: given(arguments.write),
        hide: given(arguments.hide),
        mask: given(arguments.mask),
        network: given(arguments.net),
        unreachable: given(arguments.unreachable),
        env: given(arguments.env),
        secrets: secrets_from(&arguments.secrets)?,
        http: given(arguments.http),
        reads: arguments.reads.map(|mode| match mode {
            ReadMode::Stop => Reads::Stop,
            ReadMode::Note => Reads::Note,
            ReadMode::Block => Reads::Block,
        }),
        limits: None,
    };
    scope.validate("the command line's scope")?;
    reported(project, &arguments.running, |project, options| {
        Runner::new(project, &options).wrap(scope, &arguments.command)
    })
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

fn reported(project: Project, running: &Running, go: impl FnOnce(&Project, Options) -> Result<Report>) -> Result<i32> {
    let mut project = running.base.applied_to(project);
    let destinations = Destinations::new(&running.report, &mut project)?;
    let report = github::without_commands(|| go(&project, options(running.unattended)))?;
    // A wrapped command that ends by itself speaks for itself.
    let ended_by_itself = report.steps.first().is_some_and(|step| step.exit_code == Some(report.exit_code))
        && report.invariants.hold()
        && report.state == State::Finished
        && report.blocking.len() <= 1;
    if report.mode != Mode::Wrap || !ended_by_itself || !report.decisions.is_empty() {
        summarize(&report);
    } else {
        warn(&report);
    }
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
