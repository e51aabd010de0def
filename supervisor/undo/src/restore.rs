//! Carries out a plan. Every part can be repeated, so an undo that was killed can simply be run again.

use crate::copies::Record;
use crate::handle::Handle;
use crate::inode::Stamp;
use crate::log::{RESERVE, UndoLog};
use crate::plan::{BEGUN, Plan, Step};
use crate::put::{OpenedFolders, STAGING, put_version, remove, remove_tree, set_attributes, writes_in_place};
use crate::reconcile::Fate;
use crate::state::State;
use crate::stored::sync_all;
use crate::trail::{Mark, Trail};
use crate::version::Version;
use policy::files::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub struct Undone {
    /// Each name that was not simply put back.
    pub fates: BTreeMap<PathBuf, Fate>,
    /// Folders that the run wrote in, where nothing is saved.
    pub uncovered: BTreeSet<PathBuf>,
    /// How many names `recover` can give back.
    pub kept: usize,
}

pub struct Restorer<'a> {
    log: &'a mut UndoLog,
    opened: OpenedFolders,
    fates: BTreeMap<PathBuf, Fate>,
    /// Folders get their modes and times last, since a change inside needs the one and alters the other.
    folders: BTreeMap<PathBuf, Version>,
    /// Settled before a file is kept, since keeping it gives it a second name.
    in_place: HashSet<PathBuf>,
    written: HashMap<PathBuf, State>,
    done: Vec<PathBuf>,
}

impl<'a> Restorer<'a> {
    /// Carries out the plan's steps.
    pub fn begin(log: &'a mut UndoLog, plan: Plan) -> Self {
        let folder: &Path = &log.before.copies.folder;
        // On a full disk the marker cannot be written, and the undo matters more.
        let _ = remove_tree(&folder.join(RESERVE.0)).and_then(|()| std::fs::write(folder.join(BEGUN), ""));
        let (fates, folders, in_place, written, done) = Default::default();
        let mut restorer = Self { log, opened: plan.opened, fates, folders, in_place, written, done };
        restorer.apply(plan.steps);
        restorer
    }

    /// No failure keeps the other names from being put back.
    pub fn apply(&mut self, steps: BTreeMap<PathBuf, Step>) {
        self.fates.extend(steps.iter().filter_map(|(path, step)| Some((path.clone(), step.fate.clone()?))));
        self.done
            .extend(steps.iter().filter(|(_, step)| step.now.state.entry() != Entry::Folder).map(|it| it.0.clone()));
        let mut work: Vec<(&Path, &Step, &Version)> =
            steps.iter().filter_map(|(path, step)| Some((path.as_path(), step, step.target.as_ref()?))).collect();
        for folder in work.iter().filter_map(|(path, ..)| path.parent()).collect::<BTreeSet<_>>() {
            let _ = remove(&folder.join(STAGING));
        }
        let mut kept: HashMap<&Path, Record> = HashMap::new();
        work.retain(|(path, step, target)| {
            let record = self.keep(path, step, target).map(|record| kept.extend(record.map(|it| (*path, it))));
            self.succeeded(path, record)
        });
        if self.log.is_shared {
            // If this fails, the kept files are as safe as they were where they stood.
            let _ = self.log.kept.sync();
        }
        // Removals first, which frees a full disk, and from the bottom up.
        work.reverse();
        work.retain(|(path, step, target)| {
            let is_in_the_way = [&step.now, *target].map(|it| it.state.entry() == Entry::Folder);
            if step.now.is_absent() || !(target.is_absent() || is_in_the_way[0] != is_in_the_way[1]) {
                return true;
            }
            match unchanged(path, step, target).and_then(|()| remove(path)) {
                // What is in it has a fate of its own.
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && target.is_absent() => false,
                result => self.succeeded(path, result),
            }
        });
        work.reverse();
        // A file is written in place only when the names that the run gave it have their own files back.
        work.sort_by_key(|(path, ..)| self.in_place.contains(*path));
        for (path, step, target) in work.into_iter().filter(|(.., target)| !target.is_absent()) {
            let result = unchanged(path, step, target).and_then(|()| self.restore(path, step, target));
            self.succeeded(path, result);
        }
        for (_, record) in kept.iter().filter(|(path, _)| self.has_failed(path)) {
            let _ = self.log.kept.separate(record);
        }
    }

    pub fn has_failed(&self, path: &Path) -> bool {
        self.fates.get(path).and_then(failure).is_some()
    }

    /// For part of a run that goes on. The first failure is an error.
    pub fn pause(mut self) -> io::Result<()> {
        self.close_folders();
        remove_tree(&self.log.before.copies.folder.join(BEGUN))?;
        self.done.iter().for_each(|path| self.log.left.unsettle(path, 0));
        self.log.left.settle_all();
        match self.fates.into_iter().find_map(|(path, fate)| Some((path, failure(&fate)?.to_owned()))) {
            Some((path, problem)) => Err(io::Error::other(format!("{}: {problem}", path.display()))),
            None => Ok(()),
        }
    }

    /// Discards the log, unless a name could not be put back: another undo then tries only those.
    pub fn finish(mut self) -> Undone {
        self.close_folders();
        let (folder, uncovered) = (self.log.before.copies.folder.clone(), self.log.trail.uncovered.clone());
        if self.log.before.copies.log.damaged > 0 {
            let problem = "some of its lines are damaged, so the names in them were not put back";
            self.fates.insert(folder.join(crate::copies::LOG), Fate::Failed(problem.to_owned()));
        }
        let closed = self.close_log();
        self.succeeded(&folder, closed);
        Undone { fates: self.fates, uncovered, kept: self.log.kept.names() }
    }

    /// Checks the saved data, and keeps what it is about to replace.
    fn keep(&mut self, path: &Path, step: &Step, target: &Version) -> io::Result<Option<Record>> {
        let in_place: bool = writes_in_place(path, target)?;
        self.in_place.extend(in_place.then(|| path.to_owned()));
        let is_alone = || Handle::exact(path).is_ok_and(|found| found.is_folder() || found.stat.st_nlink == 1);
        if step.now.state.has_content_of(&target.state) && (in_place || target.is_absent() || is_alone()) {
            return Ok(None);
        }
        if !target.is_intact() {
            return Err(io::Error::other("its saved copy is damaged, so it was left as it is"));
        }
        if !matches!(step.now.state.entry(), Entry::File | Entry::Link) || path.ends_with(STAGING) {
            return Ok(None);
        }
        let kept = match in_place {
            true => self.log.kept.copy(path).and_then(|record| self.log.kept.add(record)),
            false => self.log.kept.take(path, path, &step.now.state),
        };
        let named =
            |error: io::Error| io::Error::other(format!("it was left as it is, as it could not be kept: {error}"));
        kept.map(|record| Some(record.clone())).map_err(named)
    }

    fn restore(&mut self, path: &Path, step: &Step, target: &Version) -> io::Result<()> {
        if let State::Folder { mode } = target.state {
            self.folders.insert(path.to_owned(), target.clone());
            let is_there: bool = step.now.state.entry() == Entry::Folder;
            return if is_there {
                Ok(())
            } else {
                put_version(path, &State::Folder { mode: mode | 0o700 }.into(), false).map(drop)
            };
        }
        if let Some(lack) = put_version(path, target, self.in_place.contains(path))? {
            self.fates.entry(path.to_owned()).or_insert(Fate::Noted(lack.to_owned()));
        }
        self.written.extend((step.now.state != target.state).then(|| (path.to_owned(), target.state.clone())));
        Ok(())
    }

    fn close_folders(&mut self) {
        self.opened.close(|path| !self.folders.contains_key(path));
        for (path, target) in std::mem::take(&mut self.folders).into_iter().rev() {
            let found = Handle::exact(&path).map_err(io::Error::from);
            let result = found.and_then(|found| set_attributes(&found, &target, None)).map(drop);
            self.succeeded(&path, result);
        }
    }

    fn close_log(&mut self) -> io::Result<()> {
        let log: &mut UndoLog = self.log;
        if self.fates.values().any(|fate| failure(fate).is_some()) {
            let mut done = self.done.iter().filter(|path| self.fates.get(*path).and_then(failure).is_none());
            let marked = done.try_for_each(|path| log.trail.mark(path, Mark::Undone));
            // Without the marks, the marker still keeps the next undo from taking this one's work for a person's.
            return marked.map_or(Ok(()), |()| remove_tree(&log.before.copies.folder.join(BEGUN)));
        }
        // Saved versions that did not come back, as when someone else's stayed.
        let ahead = log.durability.ahead.records().iter().filter(|record| self.fates.contains_key(&record.path));
        let saved = log.before.copies.records().iter().map(|record| (&log.before.copies, record));
        for (copies, record) in saved.chain(ahead.map(|record| (&log.durability.ahead, record))) {
            let is_back = || {
                self.written.get(&record.path) == Some(&record.state)
                    || State::of(&record.path).is_ok_and(|now| now == record.state)
            };
            if record.has_content() && !is_back() && copies.version(record).is_intact() {
                log.kept.adopt_as_older(copies, record)?;
            }
        }
        if log.is_shared {
            let folders: BTreeSet<&Path> = self.written.keys().filter_map(|path| path.parent()).collect();
            sync_all(&self.written.keys().cloned().chain(folders.into_iter().map(Path::to_owned)).collect::<Vec<_>>())?;
            log.kept.sync()?;
        }
        log.before.discard()?;
        log.durability.discard()?;
        Trail::open(&log.before.copies.folder).map(|empty| log.trail = empty)
    }

    fn succeeded(&mut self, path: &Path, result: io::Result<()>) -> bool {
        result.map_err(|error| self.fates.insert(path.to_owned(), Fate::Failed(error.to_string()))).is_ok()
    }
}

fn failure(fate: &Fate) -> Option<&str> {
    if let Fate::Failed(problem) = fate { Some(problem) } else { None }
}

/// Fails if the name holds something that was not there when it was planned for, and so has not been kept.
fn unchanged(path: &Path, step: &Step, target: &Version) -> io::Result<()> {
    match Handle::found(path)?.as_ref().map(Stamp::of) {
        Some(now) if Some(now) != step.stamp && State::of(path)? != target.state => {
            Err(io::Error::other("someone changed it while undo was at work, so it was left as it is"))
        }
        _ => Ok(()),
    }
}
