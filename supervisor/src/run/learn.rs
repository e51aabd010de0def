//! `learn`: allows each attempt of a trusted command, and drafts the plan that would have allowed them.

use super::Run;
use crate::error::{Context, Result};
use crate::sandbox::{Rules, Ruling};
use policy::attempt::{Breach, Grant, Operation};
use policy::draft::{self, Draft, Observed};
use policy::files::{Change, FileRules, Probe, ProbeKind, Refusal};
use policy::pattern::Pattern;
use policy::plan::Plan;
use policy::report::Report;
use policy::scope::{Scope, entries};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct Learned {
    pub(super) programs: BTreeSet<PathBuf>,
    breaches: BTreeMap<(Operation, String), Breach>,
    pub draft: Draft,
}

impl Learned {
    pub(super) fn record(&mut self, breach: Breach) -> Ruling {
        let ruling = if breach.fix.is_some() { Ruling::Allow } else { Ruling::Refuse };
        self.breaches.entry((breach.operation, breach.target.clone())).or_insert(breach);
        ruling
    }
}

impl Run<'_> {
    /// Every toolchain's variables and probes are on, so the command behaves as it will under its draft.
    pub(super) fn learn(&mut self, command: &[OsString]) -> Result<(Report, Learned)> {
        let names: Vec<String> =
            self.grants.catalog.names().filter(|name| *name != "base").map(str::to_owned).collect();
        self.document.plan.scope.profiles = Some(names);
        self.adopt_plan()?;
        self.grants.furnish()?;
        self.learned = Some(Learned::default());
        self.command = Some((self.program_of(command)?, command.to_vec()));
        let ending = self.run_steps()?;
        let draft = self.draft()?;
        let report = self.conclude(ending, None)?;
        Ok((report, Learned { draft, ..Learned::default() }))
    }

    /// The rules grant no more than `base`, so that every need is seen; the wall lets any program be executed.
    pub(super) fn learning_rules(&mut self, granted: &Rules) -> Result<(Arc<Rules>, Option<FileRules>)> {
        let mut files = self.grants.file_rules(&Scope::default(), &self.grants.catalog.select(&[])?)?;
        files.scratch.insert(Pattern::literal(&self.grants.machine.places["cache"]));
        // One profile's probe must not stand in the way of what another grants, such as git's index.
        let is_granted = |probe: &&Probe| {
            let grants = if probe.on == ProbeKind::Read { &granted.files.readable } else { &granted.files.granted };
            probe.on != ProbeKind::Link && probe.paths.patterns().iter().all(|path| grants.covers(path))
        };
        files.probes = granted.files.probes.iter().filter(|probe| !is_granted(probe)).cloned().collect();
        let mut wall = files.clone();
        wall.readable.insert(Pattern::literal("/"));
        Ok((Arc::new(Rules { files, ..granted.clone() }), Some(wall)))
    }

    fn draft(&mut self) -> Result<Draft> {
        let Some(learned) = self.learned.as_ref() else { return Ok(Draft::default()) };
        let profiles = Some(self.profiles_needed(learned)?).filter(|names| !names.is_empty());
        let scope = Scope { profiles, ..self.document.plan.scope.clone() };
        let files = self.grants.file_rules(&scope, &self.grants.catalog.select(entries(&scope.profiles))?)?;
        let breaches: Vec<&Breach> = learned.breaches.values().filter(|breach| stops(&files, breach)).collect();
        let changes = self.undo().changes(&|_| false).at("compare files in", &self.grants.site.root)?;
        let effects = changes.iter().map(crate::undo::Changed::effect);
        let effects = effects.filter(|effect| stops_write(&files, effect.path, effect.is_folder())).collect();
        let step = policy::plan::Step {
            justification: "The command that was learned".to_owned(),
            ..self.document.plan.steps[0].clone()
        };
        let plan = Plan { run_id: "learned".to_owned(), scope, steps: vec![step], ..Plan::default() };
        let ignored = self.ignored_folders(&breaches)?;
        let mut draft = draft::from(plan, &Observed { files: &files, breaches, effects, ignored });
        hide_secrets(&mut draft.plan.scope, &files);
        Ok(draft)
    }

    /// The profiles whose programs ran, less those that made no difference.
    fn profiles_needed(&self, learned: &Learned) -> Result<Vec<String>> {
        let ran: Vec<&str> = learned.programs.iter().filter_map(|path| path.file_name()?.to_str()).collect();
        let mut called = self.grants.profiles_of(&self.document.plan.scope)?.into_owned();
        called.retain(|profile| ran.iter().any(|program| profile.is_for(program)));
        let stops_with = |names: &[String]| -> Result<usize> {
            let files = self.grants.file_rules(&Scope::default(), &self.grants.catalog.select(names)?)?;
            Ok(learned.breaches.values().filter(|breach| stops(&files, breach)).count())
        };
        let mut names: Vec<String> = called.iter().map(|profile| profile.name.clone()).collect();
        for profile in called.iter().filter(|profile| !profile.alters_environment(&self.grants.machine)) {
            let others: Vec<String> = names.iter().filter(|name| **name != profile.name).cloned().collect();
            if stops_with(&others)? == stops_with(&names)? {
                names = others;
            }
        }
        names.sort();
        Ok(names)
    }

    /// The workspace folders above a written path that git ignores.
    fn ignored_folders(&self, breaches: &[&Breach]) -> Result<HashSet<PathBuf>> {
        let Some(repository) = &self.grants.site.repository else { return Ok(HashSet::new()) };
        let written = breaches.iter().filter(|breach| !breach.operation.only_reads());
        let folders: BTreeSet<PathBuf> = written
            .flat_map(|breach| Path::new(&breach.target).ancestors().skip(1))
            .filter(|folder| folder.starts_with(&self.grants.site.root))
            .map(|folder| folder.join(""))
            .collect();
        crate::git::ignore::ignored(repository, &Vec::from_iter(folders))
    }
}

/// Whether this attempt would still stop a run under these rules.
fn stops(files: &FileRules, breach: &Breach) -> bool {
    let path = Path::new(&breach.target);
    match &breach.fix {
        Some(Grant::Read(_)) => matches!(files.read(breach.operation, path), Err(Refusal::Stop(_))),
        Some(Grant::Write(_) | Grant::FileStep { .. }) => stops_write(files, path, false),
        _ => true,
    }
}

fn stops_write(files: &FileRules, path: &Path, is_folder: bool) -> bool {
    let operation = Operation::Write;
    let change = Change { operation, path, is_folder, is_new: false, removes: false, in_provisional: false };
    matches!(files.write(change), Err(Refusal::Stop(_)))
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
