//! Grants that cover all that a program is about to need, where the stopped call's own would lead to stop after stop.

use super::agreement::Agreement;
use super::grants::Grants;
use super::secrets;
use policy::attempt::{Caller, Grant};
use policy::hint;
use policy::pattern::Pattern;
use policy::scope::Scope;
use policy::verdict::{Denial, Rule, Target};
use std::path::Path;

/// The best comes first. A profile also serves a settings file without its secrets.
pub fn for_stop(agreement: &Agreement, step: &str, caller: &Caller, denial: &Denial) -> impl Iterator<Item = Grant> {
    let profile = profile_for(&agreement.grants, &agreement.scope_of(step), caller, denial).map(Grant::Profile);
    let for_git =
        work_tree_for(agreement, step, caller, denial).or_else(|| other_repository_for(agreement, caller, denial));
    profile.into_iter().chain(for_git)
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

/// A checkout changes any number of files, protected ones among them, and removes each before it writes it.
fn work_tree_for(agreement: &Agreement, step: &str, caller: &Caller, denial: &Denial) -> Option<Grant> {
    let (Target::Path(path), rules) = (&denial.target, agreement.rules_of(step).ok()?) else {
        return None;
    };
    let (files, root) = (&rules.files, &agreement.workdir().root);
    let is_in_tree = path.starts_with(root) && !files.by_name.is_in_git_folder(root, path);
    let is_wanting = denial.fix.is_some() && !denial.operation.only_reads() && !files.granted.contains(path);
    (is_in_tree && is_wanting && hint::checks_out(caller)).then(|| Grant::Write("./".to_owned()))
}

/// git uses all of a local remote, whichever file it opens first.
fn other_repository_for(agreement: &Agreement, caller: &Caller, denial: &Denial) -> Option<Grant> {
    let (Target::Path(path), Rule::OutsideRead | Rule::OutsideWrite) = (&denial.target, &denial.rule) else {
        return None;
    };
    Path::new(&caller.program).file_name()?.to_str().filter(|name| name.starts_with("git"))?;
    let folder = path.ancestors().find(|it| it.join("HEAD").is_file() && it.join("objects").is_dir())?;
    let is_other = !folder.starts_with(agreement.workdir().top()) && secrets::inside(folder).is_empty();
    let entry = Pattern::escape(&agreement.grants.places().spell(folder)) + "/";
    is_other.then(|| if denial.operation.only_reads() { Grant::Read(entry) } else { Grant::Write(entry) })
}
