//! Verdicts on calls that act on a process, on its files in `/proc`, or on System V objects.

use crate::attempt::Operation;
use crate::verdict::{Rule, Target, Verdict};
use std::ffi::OsStr;
use std::path::Path;

/// Files under `/proc/N` that show a process's secrets.
const PRIVATE: &[&str] = &["environ", "mem", "maps", "smaps", "auxv", "pagemap", "stack", "syscall", "map_files"];
/// Those that a process commonly sets for itself.
const OWN_SETTINGS: &[&str] =
    &["comm", "oom_score_adj", "oom_adj", "coredump_filter", "clear_refs", "timerslack_ns", "mem"];

/// Whose process or object a call names.
#[derive(Clone, Debug)]
pub enum Owner {
    Step,
    Other(Target),
}

pub fn signal(owner: Owner, number: i32) -> Verdict {
    match owner {
        Owner::Step => Verdict::Allow(()),
        Owner::Other(target) if number == 0 => Verdict::note(Operation::Signal, target, Rule::ExistenceCheck),
        Owner::Other(target) => Verdict::forbid(Operation::Signal, target, Rule::ForeignProcess),
    }
}

/// For `F_SETOWN_EX`, `FIOSETOWN` and `SIOCSPGRP`, whose target sits in memory and can change after the check.
pub fn aim_sigio(owner: Owner, wall_scopes_signals: bool) -> Verdict {
    match owner {
        Owner::Step if wall_scopes_signals => Verdict::Allow(()),
        Owner::Step => Verdict::note(Operation::Signal, Target::Sigio, Rule::SignalsUnscoped),
        Owner::Other(target) => Verdict::forbid(Operation::Signal, target, Rule::ForeignProcess),
    }
}

/// Tracing a process, or changing its memory, limits or scheduling.
pub fn control(owner: Owner) -> Verdict {
    match owner {
        Owner::Step => Verdict::Allow(()),
        Owner::Other(target) => Verdict::forbid(Operation::Trace, target, Rule::ForeignProcess),
    }
}

pub fn use_ipc(owner: Owner) -> Verdict {
    match owner {
        Owner::Step => Verdict::Allow(()),
        Owner::Other(target) => Verdict::forbid(Operation::Write, target, Rule::ForeignIpc),
    }
}

/// For a path under `/proc/N`, the id and the name of the file, less any `task/N`.
pub fn proc_entry(path: &Path) -> Option<(i32, &OsStr)> {
    let mut parts = path.strip_prefix("/proc").ok()?.iter();
    let pid = parts.next()?.to_str()?.parse().ok()?;
    let first = parts.next().unwrap_or_default();
    Some((pid, if first == "task" { parts.nth(1).unwrap_or_default() } else { first }))
}

/// The process whose secrets a read of this path would show.
pub fn private_to(path: &Path) -> Option<i32> {
    proc_entry(path).filter(|(_, file)| PRIVATE.iter().any(|private| file == private)).map(|(pid, _)| pid)
}

/// `program` reads a file that is private to a process outside the step.
pub fn read_foreign(operation: Operation, path: &Path, program: &Path) -> Verdict {
    match program.ends_with("ps") {
        true => Verdict::note(operation, path, Rule::ProcessListing),
        false => Verdict::forbid(operation, path, Rule::ForeignProcess),
    }
}

/// A path passes through `cwd`, `root` or a descriptor of a process outside the step.
pub fn follow_foreign(operation: Operation, link: &Path) -> Verdict {
    Verdict::forbid(operation, link, Rule::ForeignProcess)
}

/// A write anywhere under `/proc`. `in_step` says whether the step holds a process.
pub fn write_proc<E>(path: &Path, in_step: impl FnOnce(i32) -> Result<bool, E>) -> Result<Verdict, E> {
    let setting = proc_entry(path).filter(|(_, file)| OWN_SETTINGS.iter().any(|own| file == own));
    Ok(match setting.map_or(Ok(false), |(pid, _)| in_step(pid))? {
        true => Verdict::Allow(()),
        false => Verdict::forbid(Operation::Write, path, Rule::KernelSettings),
    })
}
