//! `learn`: allows each attempt of a trusted command, and drafts the plan that would have allowed them.

use super::agreement::Agreement;
use super::grants::Grants;
use super::recorder::Recorder;
use crate::error::{Context, Result};
use crate::project::Project;
use policy::attempt::{Breach, Grant, Operation};
use policy::draft::{self, Draft, Observed};
use policy::files::{Change, FileRules, Probe, ProbeKind};
use policy::pattern::Pattern;
use policy::plan::Plan;
use policy::scope::{Scope, entries};
use sandbox::{Rules, Ruling};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What the command ran and attempted.
#[derive(Debug, Default)]
pub struct Observations {
    pub programs: BTreeSet<PathBuf>,
    breaches: BTreeMap<(Operation, String), Breach>,
}

impl Observations {
    /// Refuses only what no plan could allow.
    pub fn allow(&mut self, breach: Breach) -> Ruling {
        let ruling = if breach.fix.is_some() { Ruling::Allow } else { Ruling::Refuse };
        self.breaches.entry((breach.operation, breach.target.clone())).or_insert(breach);
        ruling
    }
}

/// The rules grant no more than `base`, so that every need is seen; the wall lets any program be executed.
pub fn rules(grants: &Grants, granted: &Rules) -> Result<(Arc<Rules>, Option<FileRules>)> {
    let mut files = grants.file_rules(&Scope::default(), &grants.catalog.select(&[])?)?;
    files.scratch.insert(Pattern::literal(grants.locations.cache()));
    // One profile's probe must not stand in the way of what another grants, such as git's index.
    let is_granted = |probe: &&Probe| {
        let allowed = if probe.on == ProbeKind::Read { &granted.files.readable } else { &granted.files.granted };
        probe.on != ProbeKind::Link && probe.paths.patterns().iter().all(|path| allowed.covers(path))
    };
    files.probes = granted.files.probes.iter().filter(|probe| !is_granted(probe)).cloned().collect();
    // A draft keeps what the command makes.
    files.disposable = Default::default();
    let mut wall = files.clone();
    wall.readable.insert(Pattern::literal("/"));
    Ok((Arc::new(Rules { files, ..granted.clone() }), Some(wall)))
}

pub fn draft(agreement: &Agreement, recorder: &Recorder, seen: &Observations) -> Result<Draft> {
    let profiles = Some(profiles_needed(agreement, seen)?).filter(|names| !names.is_empty());
    let scope = Scope { profiles, ..agreement.plan().scope.clone() };
    let files = agreement.grants.file_rules(&scope, &agreement.grants.catalog.select(entries(&scope.profiles))?)?;
    let breaches: Vec<&Breach> = seen.breaches.values().filter(|breach| stops(&files, breach)).collect();
    let changes = recorder.undo().changes(&|_| false).at("compare files in", &agreement.workdir().root)?;
    let effects = changes.iter().map(undo::Changed::effect);
    let effects = effects.filter(|effect| stops_write(&files, effect.path, effect.is_folder())).collect();
    let step = policy::plan::Step {
        justification: "The command that was learned".to_owned(),
        ..agreement.plan().steps[0].clone()
    };
    let plan = Plan { run_id: "learned".to_owned(), scope, steps: vec![step], ..Plan::default() };
    let ignored = ignored_folders(agreement.workdir(), &breaches)?;
    let mut draft = draft::from(plan, &Observed { files: &files, breaches, effects, ignored });
    hide_secrets(&mut draft.plan.scope, &files);
    Ok(draft)
}

/// The profiles whose programs ran, less those that made no difference.
fn profiles_needed(agreement: &Agreement, seen: &Observations) -> Result<Vec<String>> {
    let ran: Vec<&str> = seen.programs.iter().filter_map(|path| path.file_name()?.to_str()).collect();
    let mut called = agreement.grants.profiles_of(&agreement.plan().scope)?.into_owned();
    called.retain(|profile| ran.iter().any(|program| profile.is_for(program)));
    let stops_with = |names: &[String]| -> Result<usize> {
        let files = agreement.grants.file_rules(&Scope::default(), &agreement.grants.catalog.select(names)?)?;
        Ok(seen.breaches.values().filter(|breach| stops(&files, breach)).count())
    };
    let mut names: Vec<String> = called.iter().map(|profile| profile.name.clone()).collect();
    for profile in called.iter().filter(|profile| !profile.alters_environment(&agreement.grants.locations.machine)) {
        let others: Vec<String> = names.iter().filter(|name| **name != profile.name).cloned().collect();
        if stops_with(&others)? == stops_with(&names)? {
            names = others;
        }
    }
    names.sort();
    Ok(names)
}

/// The workspace folders above a written path that git ignores.
fn ignored_folders(workdir: &Project, breaches: &[&Breach]) -> Result<HashSet<PathBuf>> {
    let Some(repository) = &workdir.repository else { return Ok(HashSet::new()) };
    let written = breaches.iter().filter(|breach| !breach.operation.only_reads());
    let folders: BTreeSet<PathBuf> = written
        .flat_map(|breach| Path::new(&breach.target).ancestors().skip(1))
        .filter(|folder| folder.starts_with(&workdir.root))
        .map(|folder| folder.join(""))
        .collect();
    crate::git::ignore::ignored(repository, &Vec::from_iter(folders))
}

/// Whether this attempt would still stop a run under these rules.
fn stops(files: &FileRules, breach: &Breach) -> bool {
    let path = Path::new(&breach.target);
    match &breach.fix {
        Some(Grant::Read(_)) => files.judge_read(breach.operation, path).into_stop().is_some(),
        Some(Grant::Write(_) | Grant::FileStep { .. }) => stops_write(files, path, false),
        _ => true,
    }
}

fn stops_write(files: &FileRules, path: &Path, is_folder: bool) -> bool {
    let operation = Operation::Write;
    let change = Change { operation, path, is_folder, is_new: false, removes: false, in_provisional: false };
    files.judge_write(change).into_stop().is_some()
}

/// A folder that is drafted for some of its files may hold a secret that the command never touched.
fn hide_secrets(scope: &mut Scope, files: &FileRules) {
    let folders =
        entries(&scope.read).iter().chain(entries(&scope.write)).map(|entry| files.places.pattern(entry).base);
    let outside = folders.filter(|folder| !folder.starts_with(&files.places.workspace));
    let inside_them = outside.flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let secrets: BTreeSet<PathBuf> = inside_them.filter(|path| draft::looks_secret(path)).collect();
    let hidden: Vec<String> = secrets.iter().map(|path| Pattern::escape(&files.places.spell(path))).collect();
    scope.hide = Some(hidden).filter(|hidden| !hidden.is_empty());
}
