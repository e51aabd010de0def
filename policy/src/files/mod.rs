//! Verdicts on files. Every path here is absolute and already resolved.

mod effect;
pub mod protected;

pub use effect::{Effect, Effects, Entry};

use crate::attempt::{Breach, Grant, Operation};
use crate::pathset::PathSet;
use crate::pattern::Pattern;
use crate::plan::{Action, Plan};
use crate::scope::Reads;
use crate::widening::Places;
use serde::Deserialize;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// All that decides one step's use of files.
#[derive(Clone, Debug, Default)]
pub struct FileRules {
    pub places: Places,
    pub reads: Reads,
    pub readable: PathSet,
    /// Folders whose names may be listed although their files are out of scope.
    pub listable: HashSet<PathBuf>,
    pub hidden: PathSet,
    /// Folders that could not be searched for what a glob hides. Each read in them goes to the broker.
    pub unsearched: PathSet,
    /// planlock's own records, which no scope can reach.
    pub sealed: PathSet,
    /// Writable with no undo.
    pub scratch: PathSet,
    /// Writable through the broker.
    pub granted: PathSet,
    /// Folders that hold a file named in `write`.
    pub granted_file_folders: HashSet<PathBuf>,
    pub protected: PathSet,
    /// Why, for those of `protected` that have a reason to give.
    pub reasons: Arc<[(PathBuf, String)]>,
    pub by_name: protected::ByName,
    pub planned: Arc<Planned>,
    pub probes: Vec<Probe>,
}

/// A plan's file steps, by path.
#[derive(Clone, Debug, Default)]
pub struct Planned {
    actions: HashMap<PathBuf, Vec<Action>>,
    /// The folders that hold a target, and all folders above those.
    folders: HashSet<PathBuf>,
    ancestors: HashSet<PathBuf>,
}

/// A known, harmless look outside scope.
#[derive(Clone, Debug)]
pub struct Probe {
    pub on: ProbeKind,
    pub paths: PathSet,
    pub profile: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProbeKind {
    Read,
    Write,
    Link,
    Connect,
}

/// How a call that must not happen is answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Noted, and failed as if the thing were absent.
    Absent(String),
    /// Noted, and failed as forbidden.
    Forbidden(String),
    Stop(Breach),
}

/// Why a write is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writable {
    Scratch,
    /// Old content is saved first.
    Granted,
    /// Saved too, and must be gone, or back, when the step ends.
    Provisional,
}

/// A change that a call would make to one name.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    pub operation: Operation,
    pub path: &'a Path,
    pub is_folder: bool,
    /// The name does not exist, or this step made it provisionally.
    pub is_new: bool,
    /// The name goes away.
    pub removes: bool,
    /// The name is beneath a provisional folder, or is a new `.git` in a folder that the run made.
    pub in_provisional: bool,
}

pub fn target_path(workspace: &Path, target: &str) -> PathBuf {
    crate::pattern::names(target.as_ref()).into_iter().fold(workspace.to_owned(), |path, name| path.join(name))
}

impl Planned {
    pub fn new(plan: &Plan, workspace: &Path) -> Self {
        let mut planned = Self::default();
        for step in plan.file_steps() {
            let path = target_path(workspace, &step.target);
            planned.folders.extend(path.parent().map(Path::to_owned));
            planned
                .ancestors
                .extend(path.ancestors().skip(1).take_while(|folder| *folder != workspace).map(Path::to_owned));
            planned.actions.entry(path).or_default().push(step.action);
        }
        planned
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    pub fn actions(&self, path: &Path) -> &[Action] {
        self.actions.get(path).map_or(&[], Vec::as_slice)
    }

    /// Deleting a folder takes in what it holds.
    fn deletes(&self, path: &Path) -> bool {
        !self.is_empty() && path.ancestors().any(|above| self.actions(above).contains(&Action::Delete))
    }
}

impl FileRules {
    pub fn may_read(&self, path: &Path) -> bool {
        (self.readable.contains(path) || self.scratch.contains(path) || self.granted.contains(path))
            && !self.is_hole(path)
    }

    pub fn is_hole(&self, path: &Path) -> bool {
        self.hidden.contains(path) || self.sealed.contains(path)
    }

    pub fn has_hole_in(&self, folder: &Path) -> bool {
        self.hidden.reaches_into(folder) || self.sealed.reaches_into(folder)
    }

    /// Whether [`Self::write`] grants every name in `folder`, but for those that are protected at any depth.
    pub fn grants_all_in(&self, folder: &Path) -> bool {
        self.granted.contains_all_in(folder)
            && !self.is_protected(folder, false)
            && !self.by_name.is_in_git_folder(&self.places.workspace, folder)
            && ![&self.hidden, &self.sealed, &self.protected, &self.scratch].iter().any(|set| set.reaches_into(folder))
    }

    /// Judges a read, a listing or an execution of something that exists.
    pub fn read(&self, operation: Operation, path: &Path) -> Result<(), Refusal> {
        if self.may_read(path) || (operation == Operation::List && self.listable.contains(path)) {
            return Ok(());
        }
        let breach = self.hole(operation, path).unwrap_or_else(|| {
            let slash = if operation == Operation::List && path.parent().is_some() { "/" } else { "" };
            Breach::new(operation, path.display(), "outside scope.read")
                .fixed_by(Grant::Read(self.entry_for(path) + slash))
        });
        match self.probe(ProbeKind::Read, path) {
            Some(rule) => Err(Refusal::Absent(rule)),
            None if self.reads == Reads::Stop => Err(Refusal::Stop(breach)),
            None => Err(Refusal::Forbidden(format!("{} (reads: {})", breach.rule, self.reads))),
        }
    }

    pub fn write(&self, change: Change<'_>) -> Result<Writable, Refusal> {
        self.writable(change).map_err(|breach| match self.probe(ProbeKind::Write, change.path) {
            Some(rule) => Refusal::Forbidden(rule),
            None => Refusal::Stop(breach),
        })
    }

    fn writable(&self, change: Change<'_>) -> Result<Writable, Breach> {
        let Change { operation, path, .. } = change;
        if let Some(breach) = self.hole(operation, path) {
            return Err(breach);
        }
        let actions = self.planned.actions(path);
        if actions.iter().any(|action| *action != Action::Delete || change.removes) {
            return Ok(Writable::Granted);
        }
        let scratch = self.scratch.contains(path);
        let planned_folder = change.is_folder && self.planned.ancestors.contains(path);
        let alters_folder = change.is_new || change.removes;
        let protected = self.protects(path, scratch, change.removes);
        if protected && !(planned_folder && alters_folder) && !self.is_staging(change) {
            let is_temporary = change.in_provisional && self.is_other_repository(path);
            return if is_temporary { Ok(Writable::Provisional) } else { Err(self.protected_breach(change)) };
        }
        if scratch {
            return Ok(Writable::Scratch);
        }
        if self.granted.contains(path) || (change.removes && self.planned.deletes(path)) {
            return Ok(Writable::Granted);
        }
        // `git apply` removes a folder that it has emptied, and then makes it again.
        if change.is_folder && alters_folder && self.is_on_the_way(path) {
            return Ok(Writable::Provisional);
        }
        let beside_target = path.parent().is_some_and(|folder| self.holds_a_target(folder));
        // A listed probe, such as `__pycache__`, is no temporary name: its maker would leave it behind.
        if change.is_new && (change.in_provisional || (beside_target && self.probe(ProbeKind::Write, path).is_none())) {
            return Ok(Writable::Provisional);
        }
        Err(self.breach(change, "outside scope.write and the plan's file steps"))
    }

    /// Whether an empty file may stay here although its name is protected. uv leaves such a `.git` to keep git out.
    pub fn allows_empty(&self, path: &Path) -> bool {
        path.ends_with(".git") && self.is_other_repository(path)
    }

    /// Whether a granted path is protected only as part of another repository's `.git`.
    fn is_other_repository(&self, path: &Path) -> bool {
        self.granted.contains(path) && !self.protects(path, false, true)
    }

    /// A temporary name beside a protected file that a step names, such as `sed -i` makes.
    fn is_staging(&self, change: Change<'_>) -> bool {
        let beside_target = change
            .path
            .parent()
            .is_some_and(|folder| self.planned.folders.contains(folder) && self.is_protected(folder, false));
        change.is_new && beside_target && !protected::is_live_name(change.path)
    }

    pub fn is_protected(&self, path: &Path, scratch: bool) -> bool {
        self.protects(path, scratch, false)
    }

    fn protects(&self, path: &Path, scratch: bool, removes: bool) -> bool {
        // Packages in scratch space bring editor settings of their own, which nobody opens.
        self.protected.contains(path)
            || (!scratch && self.by_name.reason(&self.places.workspace, path, removes).is_some())
    }

    fn protected_breach(&self, change: Change<'_>) -> Breach {
        let listed = self.reasons.iter().find(|(path, _)| change.path.starts_with(path)).map(|(_, why)| why.as_str());
        let why = listed.or_else(|| self.by_name.reason(&self.places.workspace, change.path, false));
        let breach = self.breach(change, &protected::rule(why));
        if change.is_folder && change.path.ends_with(".git") {
            let rule = format!("{}. A new repository can stay in $TMPDIR, or in scratch space", breach.rule);
            return Breach { rule, fix: None, ..breach };
        }
        breach
    }

    /// Whether a link or a moved folder at this name would decide what a protected or hidden path holds.
    pub fn shelters(&self, path: &Path) -> bool {
        [&self.protected, &self.sealed, &self.hidden, &self.unsearched].iter().any(|set| set.has_base_below(path))
            || self.unsearched.patterns().iter().any(|folder| folder.base == path)
    }

    /// Whether a planned or granted file could lie beneath this folder.
    pub fn is_on_the_way(&self, folder: &Path) -> bool {
        self.planned.ancestors.contains(folder) || self.leads_to_grant(folder)
    }

    fn leads_to_grant(&self, folder: &Path) -> bool {
        folder.starts_with(&self.places.workspace)
            && (self.granted.has_base_below(folder) || self.granted.has_file_glob_below(folder))
    }

    fn holds_a_target(&self, folder: &Path) -> bool {
        // A new name in these takes effect at once, long before the step ends.
        let live = folder != self.places.workspace && (folder == self.places.home || folder.starts_with("/etc"));
        !live
            && (self.planned.folders.contains(folder)
                || self.granted_file_folders.contains(folder)
                || self.granted.has_glob_in(folder))
    }

    /// The rule of the profile that lists this probe.
    pub fn probe(&self, on: ProbeKind, path: &Path) -> Option<String> {
        let probe = self.probes.iter().find(|probe| probe.on == on && probe.paths.contains(path))?;
        (!self.sealed.contains(path)).then(|| format!("probe listed by the {} profile", probe.profile))
    }

    fn hole(&self, operation: Operation, path: &Path) -> Option<Breach> {
        let rule = if self.sealed.contains(path) {
            "planlock's own state is out of every scope, as are its signing key and a CI runner's command files"
        } else if self.hidden.contains(path) {
            "hidden by scope.hide or a profile"
        } else {
            return None;
        };
        Some(Breach::new(operation, path.display(), rule))
    }

    fn breach(&self, change: Change<'_>, rule: &str) -> Breach {
        let action = match change {
            Change { is_new: true, .. } => Action::Create,
            Change { removes: true, .. } => Action::Delete,
            _ => Action::Update,
        };
        Breach::new(change.operation, change.path.display(), rule).fixed_by(self.write_grant(
            change.path,
            action,
            change.is_folder,
        ))
    }

    fn write_grant(&self, path: &Path, action: Action, is_folder: bool) -> Grant {
        let inside = path.starts_with(&self.places.workspace) && path != self.places.workspace;
        if inside && (!is_folder || action == Action::Delete) {
            return Grant::FileStep { action, target: self.places.spell(path) };
        }
        Grant::Write(self.entry_for(path) + if is_folder { "/" } else { "" })
    }

    fn entry_for(&self, path: &Path) -> String {
        Pattern::escape(&self.places.spell(path))
    }
}
