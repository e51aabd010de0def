//! `learn`: allows each attempt of a trusted command, and drafts the plan that would have allowed them.

use super::Run;
use crate::error::Result;
use crate::sandbox::{Rules, Ruling};
use policy::attempt::{Breach, Grant};
use policy::draft::{self, Draft, Observed};
use policy::files::Change;
use policy::pattern::Pattern;
use policy::plan::Plan;
use policy::report::Report;
use policy::scope::Scope;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct Learned {
    pub(super) programs: BTreeSet<PathBuf>,
    breaches: BTreeMap<(policy::attempt::Operation, String), Breach>,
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
        (self.learned, self.command) = (Some(Learned::default()), Some(command.to_vec()));
        let ending = self.run_steps()?;
        let draft = self.draft()?;
        let report = self.conclude(ending, None)?;
        Ok((report, Learned { draft, ..Learned::default() }))
    }

    /// The rules grant no more than `base`, so that every need is seen; the wall lets any program be executed.
    pub(super) fn learning_rules(&mut self, granted: &Rules) -> Result<(Arc<Rules>, Option<policy::files::FileRules>)> {
        let mut files = self.grants.file_rules(&Scope::default(), &self.grants.catalog.select(&[])?);
        files.scratch.insert(Pattern::literal(&self.grants.machine.places["cache"]));
        // A probe for writing or linking stands in the way of a path that its profile grants.
        files.probes = granted
            .files
            .probes
            .iter()
            .filter(|probe| probe.profile != "base" || probe.on != policy::files::ProbeKind::Write)
            .cloned()
            .collect();
        let mut wall = files.clone();
        wall.readable.insert(Pattern::literal("/"));
        Ok((Arc::new(Rules { files, ..granted.clone() }), Some(wall)))
    }

    fn draft(&mut self) -> Result<Draft> {
        let Some(learned) = self.learned.as_ref() else { return Ok(Draft::default()) };
        let ran: Vec<String> =
            learned.programs.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect();
        let all = self.grants.profiles_of(&self.document.plan.scope)?;
        let profiles: Vec<String> = all
            .iter()
            .filter(|profile| ran.iter().any(|program| profile.is_for(program)))
            .map(|profile| profile.name.clone())
            .collect();
        let scope =
            Scope { profiles: Some(profiles).filter(|names| !names.is_empty()), ..self.document.plan.scope.clone() };
        let files =
            self.grants.file_rules(&scope, &self.grants.catalog.select(policy::scope::entries(&scope.profiles))?);

        let is_granted = |operation, path: &Path, is_folder| {
            let change = Change { operation, path, is_folder, is_new: false, removes: false, in_provisional: false };
            !matches!(files.write(change), Err(policy::files::Refusal::Stop(_)))
        };
        let needed = learned.breaches.values().filter(|breach| match (&breach.fix, Path::new(&breach.target)) {
            (Some(Grant::Read(_)), path) => {
                matches!(files.read(breach.operation, path), Err(policy::files::Refusal::Stop(_)))
            }
            (Some(Grant::Write(_) | Grant::FileStep { .. }), path) => !is_granted(breach.operation, path, false),
            _ => true,
        });
        let changes = self
            .undo()
            .changes(&|_| false)
            .map_err(|error| crate::error::Error::new(crate::exit::FAILED, error.to_string(), "learn again"))?;
        let effects: Vec<_> = changes
            .iter()
            .map(crate::undo::Changed::effect)
            .filter(|effect| !is_granted(policy::attempt::Operation::Write, effect.path, effect.is_folder()))
            .collect();
        let breaches: Vec<&Breach> = needed.collect();
        let written =
            breaches.iter().filter(|breach| !breach.operation.only_reads()).map(|breach| Path::new(&breach.target));
        let folders: BTreeSet<PathBuf> = written
            .flat_map(|path| path.ancestors().skip(1))
            .filter(|folder| folder.starts_with(&self.grants.site.root))
            .map(|folder| folder.join(""))
            .collect();
        let ignored = self
            .grants
            .site
            .repository
            .as_ref()
            .map(|repository| repository.ignored(&folders.into_iter().collect::<Vec<_>>()))
            .transpose()?;
        let step = policy::plan::Step {
            justification: "The command that was learned".to_owned(),
            ..self.document.plan.steps[0].clone()
        };
        let plan = Plan { run_id: "learned".to_owned(), scope, steps: vec![step], ..Plan::default() };
        Ok(draft::from(plan, &Observed { files: &files, breaches, effects, ignored: ignored.unwrap_or_default() }))
    }
}
