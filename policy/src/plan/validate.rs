//! What a plan must satisfy beyond its JSON types.

use super::{Action, Plan, Step, hosts};
use crate::error::InputError;
use std::collections::HashSet;

pub const MAX_STEPS: usize = 100_000;

/// The kernel refuses a longer argument, and `sh -c` takes the command as one.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;

pub(super) fn plan(plan: &Plan) -> Result<(), InputError> {
    if let Some(version) = plan.format_version.filter(|version| *version != 1) {
        return Err(InputError::new(
            "formatVersion",
            format!("format {version} is unknown"),
            "use 1, or a newer planlock",
        ));
    }
    check_run_id(&plan.run_id)?;
    if let Some(hash) = &plan.base_commit
        && !((4..=64).contains(&hash.len()) && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
    {
        return Err(InputError::new(
            "baseCommit",
            format!("{hash:?} is not a commit hash"),
            "use what `git rev-parse HEAD` prints",
        ));
    }
    if let Some(claims) = &plan.invariants {
        let both = [
            ("permissionsCannotIncrease", claims.permissions_cannot_increase),
            ("networkScopeCannotWiden", claims.network_scope_cannot_widen),
        ];
        if let Some((key, _)) = both.iter().find(|(_, claim)| *claim == Some(false)) {
            let fix = "set it to true; put what the run needs in scope and approve that";
            return Err(InputError::new(format!("invariants.{key}"), "an invariant cannot be switched off", fix));
        }
    }
    plan.scope.validate("scope")?;
    hosts::check(&plan.scope, &plan.scope, "scope")?;
    steps(plan)?;
    for (file, what) in plan.agreement_files() {
        workspace_path(file, &format!("the file of {what}"))?;
    }
    plan.widens
        .iter()
        .enumerate()
        .try_for_each(|(index, widening)| workspace_path(&widening.file, &format!("widens[{index}].file")))
}

fn steps(plan: &Plan) -> Result<(), InputError> {
    if plan.steps.is_empty() {
        return Err(InputError::new("plan", "has no steps", "add at least one step"));
    }
    if plan.steps.len() + plan.acceptance.len() > MAX_STEPS {
        return Err(InputError::new("plan", "has more than 100,000 steps", "split it into smaller plans"));
    }
    let mut seen = HashSet::new();
    for (index, step) in plan.steps.iter().enumerate() {
        let place = format!("plan[{index}]");
        fresh_id(&step.id, &place, &mut seen)?;
        match step.action {
            Action::Exec => exec_step(step, &place)?,
            _ => file_step(step, &place)?,
        }
        step.scope.iter().try_for_each(|own| hosts::check(own, &plan.scope, &format!("{place}.scope")))?;
    }
    for (index, criterion) in plan.acceptance.iter().enumerate() {
        let place = format!("acceptance[{index}]");
        fresh_id(&criterion.id, &place, &mut seen)?;
        command(&criterion.command, &format!("{place}.command"))?;
    }
    Ok(())
}

pub fn check_run_id(id: &str) -> Result<(), InputError> {
    let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if plain && (1..=128).contains(&id.len()) && !id.starts_with(['.', '-']) {
        return Ok(());
    }
    let fix = "use up to 128 letters, digits, '.', '_' or '-', starting with a letter or digit; a path is not a name";
    Err(InputError::new("runId", format!("{id:?} cannot name a run"), fix))
}

fn fresh_id<'a>(id: &'a str, place: &str, seen: &mut HashSet<&'a str>) -> Result<(), InputError> {
    let problem = if id.trim().is_empty() || id.len() > 128 || id.chars().any(char::is_control) {
        "is empty, too long or has control characters"
    } else if !seen.insert(id) {
        "is repeated"
    } else {
        return Ok(());
    };
    Err(InputError::new(
        format!("{place}.id"),
        format!("the id {id:?} {problem}"),
        "give each step its own short id, such as \"P-1\"",
    ))
}

fn exec_step(step: &Step, place: &str) -> Result<(), InputError> {
    if step.content.is_some() {
        return Err(InputError::new(
            format!("{place}.content"),
            "an exec step has no content",
            "move it to a create or update step",
        ));
    }
    command(&step.target, &format!("{place}.target"))?;
    if let Some(cwd) = &step.cwd {
        working_folder(cwd, &format!("{place}.cwd"))?;
    }
    step.scope.as_ref().map_or(Ok(()), |scope| scope.validate(&format!("{place}.scope")))
}

fn working_folder(path: &str, place: &str) -> Result<(), InputError> {
    let fix = "name a folder relative to the workspace, such as \"backend\"".to_owned();
    match path {
        "." | "./" => Ok(()),
        "" | "~" => Err(InputError::new(place, format!("{path:?} is no folder of the workspace"), fix)),
        _ => workspace_path(path, place).map_err(|error| InputError { fix, ..error }),
    }
}

fn command(text: &str, place: &str) -> Result<(), InputError> {
    if text.trim().is_empty() || text.contains('\0') || text.len() > MAX_COMMAND_BYTES {
        let fix = "give a shell command; put a long one in a script";
        return Err(InputError::new(place, "the command is empty, holds a NUL or is over 128 KiB", fix));
    }
    Ok(())
}

fn file_step(step: &Step, place: &str) -> Result<(), InputError> {
    if step.scope.is_some() || step.kind.is_some() {
        return Err(InputError::new(
            place,
            "only an exec step has a scope or a kind",
            "remove the key, or move it to an exec step",
        ));
    }
    if step.cwd.is_some() {
        let fix = "remove the key; a file step's target starts at the workspace";
        return Err(InputError::new(format!("{place}.cwd"), "only an exec step has a cwd", fix));
    }
    if step.action == Action::Delete && step.content.is_some() {
        return Err(InputError::new(format!("{place}.content"), "a delete step has no content", "remove the key"));
    }
    let place = format!("{place}.target");
    workspace_path(&step.target, &place)?;
    if step.action != Action::Delete && step.target.ends_with('/') {
        return Err(InputError::new(
            place,
            format!("{:?} is a folder", step.target),
            "name one file, or add the folder to scope.write",
        ));
    }
    Ok(())
}

fn workspace_path(path: &str, place: &str) -> Result<(), InputError> {
    let problem = if path.starts_with('/') || path.starts_with("~/") || path.split('/').any(|part| part == "..") {
        "is outside the workspace, or reaches it through \"..\""
    } else if path.split('/').all(|part| part.is_empty() || part == ".") {
        "names no file"
    } else if path.contains('\0') || path.len() > 4095 {
        "holds a NUL or is over 4,095 bytes"
    } else {
        return Ok(());
    };
    let shown: String = path.chars().take(200).collect();
    Err(InputError::new(
        place,
        format!("{shown:?} {problem}"),
        "use a path relative to the workspace, such as \"src/main.rs\"; other places go in scope.write",
    ))
}
