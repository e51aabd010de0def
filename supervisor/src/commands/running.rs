//! `run`, `preview`, `wrap` and `resume`.

use super::cli::{Base, ReadMode, RunPlan, Running, SignersFile, Wrap};
use super::github;
use super::output::{Destinations, summarize, warn};
use crate::error::Result;
use crate::run::Options;
use crate::terminal::say;
use crate::workspace::Workspace;
use policy::report::{Mode, Outcome, Report, State};
use policy::scope::{Reads, Scope};

pub fn options(unattended: bool) -> Options {
    Options { unattended, helper: std::env::current_exe().ok(), ..Options::default() }
}

impl Base {
    pub fn applied_to(&self, workspace: Workspace) -> Workspace {
        match &self.name {
            Some(name) => workspace.with_base(name),
            None => workspace,
        }
    }
}

impl SignersFile {
    pub fn applied_to(&self, workspace: Workspace) -> Result<Workspace> {
        match &self.file {
            Some(file) => workspace.with_signers(file),
            None => Ok(workspace),
        }
    }
}

pub fn run(workspace: Workspace, arguments: &RunPlan, preview: bool) -> Result<i32> {
    let start = if preview { Workspace::preview } else { Workspace::run };
    reported(arguments.signers.applied_to(workspace)?, &arguments.running, |workspace, options| {
        start(workspace, &arguments.plan, options)
    })
}

pub fn resume(workspace: Workspace, id: &str, running: &Running) -> Result<i32> {
    reported(workspace, running, |workspace, options| workspace.resume(id, options))
}

pub fn wrap(workspace: Workspace, arguments: Wrap) -> Result<i32> {
    let scope = Scope {
        profiles: given(arguments.profiles),
        read: given(arguments.read),
        write: given(arguments.write),
        hide: given(arguments.hide),
        network: given(arguments.net),
        env: given(arguments.env),
        reads: arguments.reads.map(|mode| match mode {
            ReadMode::Stop => Reads::Stop,
            ReadMode::Note => Reads::Note,
            ReadMode::Block => Reads::Block,
        }),
        limits: None,
    };
    scope.validate("the command line's scope")?;
    reported(workspace, &arguments.running, |workspace, options| workspace.wrap(scope, &arguments.command, options))
}

pub fn given(list: Vec<String>) -> Option<Vec<String>> {
    Some(list).filter(|list| !list.is_empty())
}

fn reported(
    workspace: Workspace,
    running: &Running,
    go: impl FnOnce(&Workspace, &Options) -> Result<Report>,
) -> Result<i32> {
    let mut workspace = running.base.applied_to(workspace);
    let destinations = Destinations::new(&running.report, &mut workspace)?;
    let report = github::without_commands(|| go(&workspace, &options(running.unattended)))?;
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
        let patch = workspace.store.find_run(&report.run_id)?.patch_file();
        if patch.exists() {
            say(&format!("the patch is {}", patch.display()));
        }
        if report.result == Outcome::Pass {
            say(&format!("apply it with: planlock merge {}", report.run_id));
        }
    }
    Ok(destinations.write(&workspace, &report))
}
