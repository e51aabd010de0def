//! Decides what undo will do with each name. It changes nothing, but for opening folders that the run closed.

use crate::changed::Changed;
use crate::copies::{LOG, Record};
use crate::handle::Handle;
use crate::inode::{Identity, Stamp};
use crate::log::UndoLog;
use crate::put::{OpenedFolders, STAGING};
use crate::reconcile::{Fate, Resolution, merged_version, reconcile};
use crate::state::State;
use crate::version::Version;
use policy::files::Entry;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// This file marks an undo that has begun.
pub const BEGUN: &str = "undoing";

#[derive(Clone, Debug)]
pub struct Step {
    /// What the name was before the run.
    pub saved: Version,
    /// What the run left there. `None` if all that is known is that someone else has changed it since.
    pub left: Option<Version>,
    pub now: Version,
    /// `None` leaves the name alone.
    pub target: Option<Version>,
    pub fate: Option<Fate>,
    pub(crate) stamp: Option<Stamp>,
}

impl Step {
    /// Leaves the name as it is now.
    pub fn at(path: &Path) -> io::Result<Self> {
        let (stamp, now) = (Handle::found(path)?.as_ref().map(Stamp::of), Version::at(path)?);
        Ok(Self { saved: now.clone(), left: Some(now.clone()), now, target: None, fate: None, stamp })
    }

    pub fn failed(problem: impl ToString) -> Self {
        let (nothing, fate) = (Version::from(State::Absent), Some(Fate::Failed(problem.to_string())));
        Self { saved: nothing.clone(), left: None, now: nothing, target: None, fate, stamp: None }
    }

    /// Whether someone else has changed the name since the run last did.
    pub fn is_shared(&self) -> bool {
        self.left.as_ref().is_none_or(|left| left.state != self.now.state)
    }
}

pub struct Plan {
    pub steps: BTreeMap<PathBuf, Step>,
    pub(crate) opened: OpenedFolders,
}

impl Plan {
    /// For a run that is ending in this process: every name at or beneath `top`.
    pub fn while_running(log: &UndoLog, top: &Path) -> Self {
        Planner::new(log, End::Running).plan(top)
    }

    /// Like `while_running`, for many names that the run made.
    pub fn for_new_names<'a>(log: &UndoLog, names: impl Iterator<Item = &'a Path>) -> Self {
        let mut planner = Planner::new(log, End::Running);
        names.for_each(|name| planner.visit(name));
        planner.plan
    }

    /// For a run that has ended, and whose folder is `lock`. That was stamped when its last process died.
    pub fn afterwards(log: &UndoLog, lock: &Path) -> Self {
        let end: End = match log.final_state().ok().flatten() {
            Some(changes) => End::Recorded {
                states: changes.into_iter().map(|Changed { path, after, .. }| (path, after)).collect(),
                versions: crate::left::load(&log.before.copies.folder),
            },
            None => End::Crashed {
                at: changed_at(lock).max(changed_at(&log.before.copies.folder.join(LOG))),
                own_write: Version::at(&lock.join("content")).ok().and_then(|version| version.bytes()),
            },
        };
        Planner::new(log, end).plan(Path::new("/"))
    }

    /// The names that someone else has changed since the run.
    pub fn into_shared(self) -> Vec<PathBuf> {
        let is_shared = |step: &Step| step.is_shared() && !matches!(step.fate, Some(Fate::Failed(_)));
        self.steps.into_iter().filter(|(_, step)| is_shared(step)).map(|(path, _)| path).collect()
    }

    /// The names where undo would overwrite someone else's change, or stop short because of one.
    pub fn conflicts(&self) -> Vec<PathBuf> {
        let is_conflict = |step: &Step| matches!(step.fate, Some(Fate::Overwritten | Fate::Theirs));
        self.steps.iter().filter(|(_, step)| is_conflict(step)).map(|(path, _)| path.clone()).collect()
    }
}

/// Where to learn what the run left.
enum End {
    Running,
    Recorded {
        states: HashMap<PathBuf, State>,
        versions: HashMap<PathBuf, Option<Version>>,
    },
    /// planlock's own write of a step's `content` comes after any stamp, but its source is still there.
    Crashed {
        at: (i64, i64),
        own_write: Option<Vec<u8>>,
    },
}

struct Planner<'a> {
    log: &'a UndoLog,
    end: End,
    has_begun: bool,
    /// A file with two names may have been changed through one before it was saved under the other.
    first_of_file: HashMap<Identity, &'a Record>,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn new(log: &'a UndoLog, end: End) -> Self {
        let files = log.before.copies.records().iter().rev().filter(|record| record.state.entry() == Entry::File);
        let identified = files.filter_map(|record| Some((record.inode?.id, record)));
        Self {
            log,
            end,
            has_begun: log.before.copies.folder.join(BEGUN).exists(),
            first_of_file: identified.filter(|(id, _)| id.born.is_some()).collect(),
            plan: Plan { steps: BTreeMap::new(), opened: OpenedFolders::default() },
        }
    }

    fn plan(mut self, top: &Path) -> Plan {
        let log: &UndoLog = self.log;
        let roots = log.before.iter().map(|record| &record.path);
        let is_root = |path: &&PathBuf| log.before.record_for(path).is_some_and(|root| root.path == **path);
        let mut names: Vec<&Path> =
            roots.filter(is_root).chain(log.trail.shared.keys()).map(PathBuf::as_path).collect();
        // Folders above come too, if they have to be made again.
        names.retain(|path| path.starts_with(top) || (top.starts_with(path) && !path.is_dir()));
        names.extend(log.before.record_for(top).map(|_| top));
        names.sort();
        names.into_iter().for_each(|path| self.visit(path));
        if matches!(self.end, End::Crashed { .. }) {
            self.note_unlogged_changes();
        }
        self.plan
    }

    fn visit(&mut self, path: &Path) {
        if self.plan.steps.contains_key(path) {
            return;
        }
        let (step, inside) = self.step(path).unwrap_or_else(|error| (Step::failed(error), Vec::new()));
        if !self.log.trail.undone.contains(path) {
            self.plan.steps.insert(path.to_owned(), step);
        }
        inside.iter().for_each(|child| self.visit(child));
    }

    /// Also gives what is inside a folder that has to go.
    fn step(&mut self, path: &Path) -> io::Result<(Step, Vec<PathBuf>)> {
        let (mut step, saved) = (Step::at(path)?, self.saved(path));
        step.left = self.left(path, &saved, &step.now);
        let (resolution, fate) = match step.is_shared() {
            true => reconcile(&saved, step.left.as_ref(), &step.now),
            false => (Resolution::Saved, None),
        };
        step.target = match resolution {
            Resolution::Theirs => None,
            Resolution::Merged(text) => Some(merged_version(text, &saved, step.left.as_ref(), &step.now)),
            // Its times and owner may have been changed since, and not by the run.
            Resolution::Saved if !matches!(self.end, End::Running) && saved.state == step.now.state => None,
            Resolution::Saved => Some(saved.clone()),
        };
        let is_in_the_way: bool = self.log.is_foreign(path) && !path.ends_with(STAGING) && !step.now.is_absent();
        let is_uncovered = || self.log.trail.uncovered.iter().any(|folder| path.starts_with(folder));
        let earlier: Option<Fate> = self.log.trail.shared.get(path).and_then(|shared| shared.fate.clone());
        step.fate = fate.max(earlier).max((is_in_the_way && !is_uncovered()).then_some(Fate::Theirs));
        step.saved = saved;

        let mut inside: Vec<PathBuf> = Vec::new();
        if let Some(folder) = Handle::found(path)?.filter(|found| found.is_folder() && !is_in_the_way) {
            self.plan.opened.open(path, &folder)?;
            if step.saved.state.entry() != Entry::Folder {
                let entries = std::fs::read_dir(folder.pinned_path())?;
                inside = entries.map(|entry| Ok(path.join(entry?.file_name()))).collect::<io::Result<_>>()?;
            }
        }
        Ok((step, inside))
    }

    fn saved(&self, path: &Path) -> Version {
        let (log, saved) = (self.log, self.log.saved(path));
        let own = log.before.get(path).filter(|record| record.state == saved.state && !record.edited_while_parked);
        let Some(own) = own.filter(|_| !log.trail.shared.contains_key(path)) else { return saved };
        let first: &Record = own.inode.and_then(|inode| self.first_of_file.get(&inode.id)).unwrap_or(&own);
        let saved: Version = log.before.copies.version(first);
        // After a power cut, only the copy that was made ahead may be whole.
        let twin = log.durability.twin_of(first).filter(|_| !saved.is_intact());
        twin.map_or(saved, |twin| log.durability.ahead.version(twin))
    }

    fn left(&self, path: &Path, saved: &Version, now: &Version) -> Option<Version> {
        // What an undo that was killed had left half done.
        let is_half_done = path.ends_with(STAGING) || (self.has_begun && now.is_absent());
        match &self.end {
            _ if is_half_done => Some(now.clone()),
            _ if self.log.is_foreign(path) => Some(State::Absent.into()),
            _ if self.has_begun && now.state.entry() == Entry::Folder => Some(now.clone()),
            End::Running => self.log.left.if_changed(path).unwrap_or_else(|| Some(now.clone())),
            End::Recorded { states, versions } => match (versions.get(path), states.get(path)) {
                (Some(known), _) => known.clone(),
                (None, Some(state)) if *state == now.state => Some(now.clone()),
                (None, Some(state)) => Some(state.clone().into()),
                (None, None) => {
                    let first = self.log.before.record_for(path).filter(|record| record.path == path);
                    Some(first.map_or(State::Absent.into(), |first| match first.state == saved.state {
                        true => saved.clone(),
                        false => self.log.before.copies.version(first),
                    }))
                }
            },
            End::Crashed { at, own_write } => {
                let is_own = now.state.entry() == Entry::Folder
                    || changed_at(path) <= *at
                    || (own_write.is_some() && now.bytes() == *own_write);
                is_own.then(|| now.clone())
            }
        }
    }

    /// A power cut may have taken the log's last lines, and left only the copies that were made ahead.
    fn note_unlogged_changes(&mut self) {
        let unlogged = self.log.durability.ahead.records().iter().filter(|it| self.log.before.get(&it.path).is_none());
        for record in unlogged {
            if let Some(step) = Step::at(&record.path).ok().filter(|step| step.now.state != record.state) {
                let fate =
                    Fate::Noted("was left as it is: it has changed, but the run's log does not say by whom".into());
                self.plan.steps.insert(record.path.clone(), Step { fate: Some(fate), ..step });
            }
        }
    }
}

fn changed_at(path: &Path) -> (i64, i64) {
    path.symlink_metadata().map(|about| (about.ctime(), about.ctime_nsec())).unwrap_or_default()
}
