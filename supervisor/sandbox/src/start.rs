//! The entry point: raises the wall, starts the reaper and the witness, and waits for the step's end.

use crate::ending::{Error, Finished, Remains};
use crate::enforcer::Enforcer;
use crate::handler::Handler;
use crate::process::Tree;
use crate::spec::Spec;
use crate::sys::{Launch, Reaper, Wall};
use crate::wall::{self, Coverage};
use crate::{limits, supervise, witness};
use egress::Egress;
use policy::files::FileRules;
use policy::scope::Reads;
use sandbox_profiles::filter::{self, Watch};
use sandbox_profiles::ruleset::Rules as Landlock;
use std::ffi::{CString, OsStr};
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use undo::handle::errno;

/// Returns once every process of the step is dead.
pub fn run(spec: &Spec<'_>, handler: &mut dyn Handler) -> Result<Finished, Error> {
    let (reaper, coverage) = launch(spec)?;
    let tree = Tree { reaper: reaper.pid() };
    let (enforcer, requests) = Enforcer::new(spec.rules.clone()).map_err(Error::Spawn)?;
    let egress = Egress::new(enforcer.clone(), spec.rules.trust_stores.as_ref().map(|it| it.inspection.clone()));
    // Started now, so that it is ready by the step's first call.
    let (listener, witness) = witness::spawn(spec, (&enforcer, &egress), tree, coverage).map_err(Error::Spawn)?;
    let (ending, killed) = supervise::until_done(&reaper, (&enforcer, &egress), requests, listener, handler)?;
    // A panic has ended the run already.
    let witness::Summary { traffic, programs } = witness.summary.recv().unwrap_or_default();
    let egress::Traffic { hosts, entries_used, requests, warnings } = traffic;
    let notes = enforcer.notes().take_list(spec.step);
    Ok(Finished {
        remains: Remains { _reaper: reaper, witness: Some(witness.thread) },
        ending,
        notes,
        hosts,
        entries_used,
        requests,
        warnings: warnings.into_iter().chain(about_killed(spec.step, killed)).collect(),
        programs,
    })
}

fn about_killed(step: &str, mut names: Vec<String>) -> Option<String> {
    let processes: String =
        if names.len() == 1 { "a process".to_owned() } else { format!("{} processes", names.len()) };
    names.sort();
    names.dedup();
    let advice: &str = "start a server in the step that uses it, and end it or wait for it there";
    (!names.is_empty()).then(|| {
        format!("step {step} left {processes} running, which planlock killed ({}); {advice}", names.join(", "))
    })
}

/// The kernel is slow to take a filter, so the step's first process sees to that while the wall is built.
fn launch(spec: &Spec<'_>) -> Result<(Reaper, Coverage), Error> {
    // First, since it raises planlock's own limit of descriptors.
    let limits: Vec<(i32, u64, u64)> = limits::for_kernel(spec.rules.limits);
    let rules: Landlock = Landlock::new(spec.abi).map_err(refused)?;
    let ruleset: OwnedFd = rules.share().map_err(refused)?;
    let (gate, mut opener) = std::io::pipe().map_err(|error| Error::Spawn(errno(error)))?;
    let start = |reads: bool| spawn(spec, Wall { ruleset: ruleset.as_fd(), gate: gate.as_fd() }, reads, &limits);
    // Otherwise only the wall can tell whether reads must be watched.
    let early: Option<Reaper> = (spec.rules.files.reads != Reads::Block).then(|| start(true)).transpose()?;
    let coverage: Coverage = build_wall(spec, rules)?;
    let reaper: Reaper = early.map_or_else(|| start(coverage.watches_reads), Ok)?;
    opener.write_all(&[1]).map_err(|error| Error::Spawn(errno(error)))?;
    Ok((reaper, coverage))
}

fn spawn(spec: &Spec<'_>, wall: Wall<'_>, reads: bool, limits: &[(i32, u64, u64)]) -> Result<Reaper, Error> {
    let watch = Watch { reads, forks: spec.rules.limits.processes.is_some() };
    let text = |text: &OsStr| CString::new(text.as_bytes()).map_err(|_| Error::NulInCommand);
    let variables = spec.environment.iter().map(|(name, value)| text(&[name.as_os_str(), value].join(OsStr::new("="))));
    let reaper = Reaper::spawn(&Launch {
        program: &text(spec.program.as_os_str())?,
        arguments: &spec.arguments.iter().map(|argument| text(argument)).collect::<Result<Vec<_>, _>>()?,
        environment: &variables.collect::<Result<Vec<_>, _>>()?,
        folder: &text(spec.folder.as_os_str())?,
        stdio: spec.stdio.each_ref().map(|fd| fd.as_ref().map(AsFd::as_fd)),
        passed: spec.passed,
        terminal: spec.controlling_tty.as_ref().map(AsFd::as_fd),
        wall: Some(wall),
        capabilities: spec.capabilities().iter().map(|kept| kept.bitmask() as u32).sum(),
        filter: filter::shared_program(watch),
        limits,
        locks: spec.locks,
    });
    reaper.map_err(Error::Spawn)
}

fn build_wall(spec: &Spec<'_>, rules: Landlock) -> Result<Coverage, Error> {
    let (input, output, errors) = (std::io::stdin(), std::io::stdout(), std::io::stderr());
    let inherited = [input.as_fd(), output.as_fd(), errors.as_fd()];
    let stdio = [0, 1, 2].map(|number| spec.stdio[number].as_ref().map_or(inherited[number], AsFd::as_fd));
    let build = |files: &FileRules, rules: Landlock| wall::build(spec, files, stdio, rules).map_err(refused);
    let Some(wider) = &spec.wider_wall else { return build(&spec.rules.files, rules) };
    // The witness goes by the narrow wall, so that it sees every need.
    let mut coverage: Coverage = build(&spec.rules.files, Landlock::new(spec.abi).map_err(refused)?)?;
    coverage.pins = build(wider, rules)?.pins;
    Ok(coverage)
}

fn refused(error: impl ToString) -> Error {
    Error::Landlock(error.to_string())
}
