//! An attempt that fails the run, with the smallest change to the plan that would have allowed it.

use super::agreement::Agreement;
use super::grants::Grants;
use super::recorder::Recorder;
use crate::plan_file::PlanFile;
use crate::user::quoted;
use jiff::Timestamp;
use policy::attempt::{Attempt, Caller, Grant, Invariant, Operation};
use policy::departure::Departure;
use policy::report::{Check, Event, SANDBOX_RULE};
use policy::scope::Scope;
use policy::verdict::{Denial, Target};

/// Records an attempt as a failed invariant.
pub fn record(step: &str, caller: Caller, mut denial: Denial, agreement: &Agreement, recorder: &mut Recorder) {
    denial.fix =
        profile_for(&agreement.grants, &agreement.scope_of(step), &caller, &denial).map(Grant::Profile).or(denial.fix);
    let attempt = Attempt::new(step, caller, denial.clone().into(), Timestamp::now());
    let Denial { operation, target, fix, rule, .. } = &denial;
    let evidence = match attempt.invariant {
        Invariant::Network if matches!(operation, Operation::Connect | Operation::Send | Operation::Lookup) => {
            format!("new outbound host: {target}")
        }
        _ => format!("attempt outside scope: {operation} {target}"),
    };
    let action = match fix {
        // No flag or folder opens a protected path.
        None | Some(Grant::Write(_)) if rule.is_protection() => {
            "remove this from the step; a protected file changes only where a plan has a file step for it".to_owned()
        }
        None => "remove this from the step; no plan can allow it".to_owned(),
        Some(grant @ Grant::FileStep { .. }) if agreement.file.is_none() && rule.is_protection() => {
            format!("remove this from the command, or run it from a plan and {grant}")
        }
        Some(grant) => format!("remove this from the step, or {}", how_to_grant(grant, agreement.file.as_ref())),
    };
    let check = Check::failed(SANDBOX_RULE, attempt.invariant, vec![evidence], attempt.to_string(), action);
    [Event::Departed(Departure::of_attempt(&attempt)), Event::Attempted(attempt), Event::Checked(check)]
        .into_iter()
        .for_each(|event| recorder.record(event));
    // If this fails it is tried again, and reported, when the run ends.
    let _ = recorder.journal.flush();
}

pub fn how_to_grant(grant: &Grant, plan_file: Option<&PlanFile>) -> String {
    let (flag, value) = match (plan_file, grant) {
        (Some(file), _) => return format!("{grant} and approve it with: {}", file.amend_command()),
        (None, Grant::Read(path)) => ("--read", path.clone()),
        (None, Grant::Write(path)) => ("--write", path.clone()),
        (None, Grant::FileStep { target, .. }) => ("--write", policy::pattern::Pattern::escape(target)),
        (None, Grant::Network(host)) => ("--net", host.clone()),
        (None, Grant::Profile(name)) => ("--profile", name.clone()),
    };
    format!("run it again with {flag} {}", quoted(&value))
}

/// A toolchain needs many paths, so its profile is a smaller change than each of them in turn.
fn profile_for(grants: &Grants, scope: &Scope, caller: &Caller, denial: &Denial) -> Option<String> {
    let (Target::Path(target), active) = (&denial.target, grants.profiles_of(scope).ok()?) else { return None };
    denial.fix.as_ref().filter(|_| !denial.rule.is_protection())?;
    let name = target.to_string_lossy();
    let programs = [caller.program.as_str(), &name].into_iter().chain(caller.command_line.split(' ').take(2));
    let programs: Vec<&str> = programs.filter_map(|path| path.rsplit('/').next()).collect();
    let unused = grants.catalog.names().filter(|name| !active.iter().any(|profile| profile.name == *name));
    unused.filter_map(|name| grants.catalog.get(name).ok()).find_map(|profile| {
        let readable = profile.read.iter().filter(|_| denial.operation.only_reads()).flat_map(|entry| &entry.paths);
        let settings = profile.config.iter().flat_map(|config| &config.from);
        let others = profile.write.iter().flat_map(|entry| &entry.paths).chain(settings);
        let entries: Vec<String> = readable.chain(others).cloned().collect();
        let helps = programs.iter().any(|program| profile.is_for(program))
            && grants.locations.patterns(&entries).any(|pattern| pattern.matches(target));
        helps.then_some(profile.name)
    })
}
