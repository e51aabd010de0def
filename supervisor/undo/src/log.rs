//! What a run does with its undo data: save each name before it changes, and say how it left things.

use crate::changed::Changed;
use crate::changes::{self, Skip};
use crate::companions::{Companion, Companions, Kind};
use crate::copies::Copies;
use crate::durability::Durability;
use crate::handle::Handle;
use crate::left::Left;
use crate::put::remove_tree;
use crate::reconcile::{Fate, Resolution, merged_version, reconcile, reconcile_rows};
use crate::records::Records;
use crate::state::State;
use crate::stored::Versioned;
use crate::trail::{Mark, Shared, Trail};
use crate::version::Version;
use policy::files::{Effect, Entry};
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

const FINAL_STATE: &str = "after.json";
/// Disk space that is held back, so that a run which fills the disk can still be undone and reported.
pub(crate) const RESERVE: (&str, i64) = ("reserve", 64 << 10);
/// Larger files are not merged.
const LARGEST_TEXT: usize = 1 << 20;
const LARGEST_WITH_COMPANION: usize = 16 << 20;

#[derive(Debug)]
pub struct UndoLog {
    /// What each name was before its first change.
    pub before: Records,
    /// Whatever undo has replaced, and others' versions that the run replaced. This outlasts the log.
    pub kept: Copies,
    pub left: Left,
    pub(crate) trail: Trail,
    pub(crate) durability: Durability,
    pub(crate) companions: Companions,
    /// False where nobody else works, and nothing needs to outlast a power cut.
    pub(crate) is_shared: bool,
    /// Records whose names have been touched since `end_step`.
    touched: BTreeSet<PathBuf>,
}

impl UndoLog {
    /// For a workspace.
    pub fn open(folder: PathBuf, kept: PathBuf, companion: Companion) -> io::Result<Self> {
        // Files are opened with no link in their way.
        let real = |path: PathBuf| match path.parent().zip(path.file_name()) {
            Some((parent, name)) => parent.canonicalize().map(|parent| parent.join(name)),
            None => Ok(path),
        };
        let (folder, kept) = (real(folder)?, real(kept)?);
        Ok(Self {
            kept: Copies::open(kept)?,
            left: Left::default(),
            trail: Trail::open(&folder)?,
            durability: Durability::open(folder.join("ahead"))?,
            companions: Companions::open(folder.join("companions"), companion)?,
            before: Records::open(folder)?,
            is_shared: true,
            touched: BTreeSet::new(),
        })
    }

    /// For a folder that the run has to itself, and that is thrown away.
    pub fn unshared(self) -> Self {
        Self { is_shared: false, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.before.iter().next().is_none()
    }

    /// Call before every change to `path`, and then `sync`. On an error the change must not be made.
    pub fn save(&mut self, path: &Path) -> io::Result<()> {
        self.save_name(path).map(drop)
    }

    /// `save` and `sync` in one. Files that `may_copy` accepts may be read, to spare later waits.
    pub fn save_durably(&mut self, path: &Path, may_copy: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        match self.save_name(path)? && self.is_shared {
            true => self.durability.secure(&mut self.before, path, may_copy),
            false => Ok(()),
        }
    }

    /// For a file that the run's step has had open for writing since before this log began.
    pub fn save_open_file(&mut self, path: &Path) -> io::Result<()> {
        // Its writers were never counted.
        self.save_durably(path, &|_| false).map(|()| _ = self.left.end_call(path, u64::MAX))
    }

    /// Waits until all that was saved is on the disk.
    pub fn sync(&mut self) -> io::Result<()> {
        if self.is_shared { self.before.copies.sync() } else { Ok(()) }
    }

    /// Whether `folder` was no folder when the log began. If so, `create_in_new_folder` serves for the names in it.
    pub fn touch_if_new(&mut self, folder: &Path) -> bool {
        let record = self.before.record_for(folder).filter(|record| record.state.entry() != Entry::Folder);
        record.map(|record| record.path.clone()).map(|root| self.touched.insert(root)).is_some()
    }

    /// Stands for `save` around a `create` that fails if the name exists. `None` if it did, or was not called.
    pub fn create_in_new_folder<T>(&mut self, path: &Path, create: impl FnOnce() -> Option<T>) -> Option<T> {
        if !self.is_shared {
            return create();
        }
        if self.trail.made.contains(path) {
            return None;
        }
        self.trail.mark(path, Mark::Made).ok()?;
        let made = create();
        match made {
            Some(_) => self.unsettle(path),
            None => _ = self.trail.made.remove(path),
        }
        made
    }

    /// Counts a name beneath a new folder as one that the run made.
    pub fn claim(&mut self, path: &Path) -> io::Result<()> {
        if self.is_foreign(path) { self.trail.mark(path, Mark::Made) } else { Ok(()) }
    }

    /// Call when a writer has closed this file. One more than the run opened was someone else's, at the same time.
    pub fn note_close(&mut self, path: &Path) {
        if self.left.closed(path) {
            let _ = self.trail.mark(path, Mark::Shared(Shared { target: None, fate: Some(Fate::Overwritten) }));
        }
    }

    /// Notes that the run writes beneath this folder, where nothing is saved.
    pub fn note_uncovered(&mut self, folder: &Path) -> io::Result<()> {
        if self.trail.uncovered.contains(folder) { Ok(()) } else { self.trail.mark(folder, Mark::Uncovered) }
    }

    pub fn uncovered(&self) -> &BTreeSet<PathBuf> {
        &self.trail.uncovered
    }

    /// Whether this name lies in a new folder of the run's, and the run did not make it. Format 1 cannot tell.
    pub fn is_foreign(&self, path: &Path) -> bool {
        let is_beneath = || self.before.record_for(path).is_some_and(|root| root.path != path && root.version > 1);
        self.is_shared && !self.trail.made.contains(path) && is_beneath()
    }

    /// Goes on after a pause. What stands at each of the `edited` names becomes the state that undo returns to.
    pub fn resume(&mut self, edited: &[PathBuf]) -> io::Result<()> {
        for path in edited {
            self.before.keep_edit(path)?;
            self.trail.mark(path, Mark::Saved)?;
        }
        let names = self.before.iter().map(|record| &record.path).chain(&self.trail.made);
        for path in names.cloned().collect::<Vec<_>>() {
            self.unsettle(&path);
        }
        self.left.settle_all();
        self.sync().and_then(|()| remove_tree(&self.before.copies.folder.join(FINAL_STATE)))
    }

    /// Call when no process of the run is left. Gives the records whose names were touched since the last call.
    pub fn end_step(&mut self) -> BTreeSet<PathBuf> {
        self.left.settle_all();
        std::mem::take(&mut self.touched)
    }

    /// The net change since the log began. In path order, so a folder comes before what it holds.
    pub fn changes(&self, skip: Skip<'_>) -> io::Result<Vec<Changed>> {
        self.read_changes(skip, 0, |_, _| Ok(()))
    }

    /// Like `changes`, and shows `reader` each change with up to `most` bytes of the file that it left.
    pub fn read_changes(
        &self,
        skip: Skip<'_>,
        most: usize,
        mut reader: impl FnMut(&Changed, &[u8]) -> io::Result<()>,
    ) -> io::Result<Vec<Changed>> {
        changes::all(&self.before, skip, most, &mut reader)
    }

    /// The changes at and beneath `paths` that `wanted` picks. Only a picked file is read, to see if it differs.
    pub fn changes_among(
        &self,
        paths: &BTreeSet<PathBuf>,
        skip: Skip<'_>,
        wanted: impl FnMut(Effect<'_>) -> bool,
    ) -> io::Result<Vec<Changed>> {
        changes::among(&self.before, paths, skip, wanted)
    }

    /// Records how the run left things.
    pub fn save_final_state(&mut self, changes: &[Changed]) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let folder: PathBuf = self.before.copies.folder.clone();
        self.sync()?;
        self.durability.discard()?;
        remove_tree(&folder.join(RESERVE.0))?;
        self.left.store(&folder)?;
        Versioned::new(changes).write(&folder.join(FINAL_STATE))
    }

    pub fn final_state(&self) -> io::Result<Option<Vec<Changed>>> {
        Versioned::read(&self.before.copies.folder.join(FINAL_STATE))
    }

    /// The file that `Companion` gave for this name, as it was when the name was saved.
    pub fn companion_of(&self, path: &Path) -> Option<Version> {
        self.companions.of(path)
    }

    /// Whether someone else's change to this name could not be told from the run's own.
    pub fn is_entangled(&self, path: &Path) -> bool {
        self.trail.shared.get(path).is_some_and(|shared| shared.fate == Some(Fate::Overwritten))
    }

    /// The last version that someone else had put at this name when the run came to change it again.
    pub fn found_at(&self, path: &Path) -> Option<Version> {
        self.trail.shared.get(path)?;
        self.kept.records().iter().rfind(|record| record.path == path).map(|record| self.kept.version(record))
    }

    /// What undo returns this name to, if nobody has changed it since the run did.
    pub(crate) fn saved(&self, path: &Path) -> Version {
        let target = self.trail.shared.get(path).and_then(|shared| shared.target.as_ref());
        let kept = |number: &usize| self.kept.records().iter().rev().find(|record| record.number == *number);
        let first: Version = match self.before.record_for(path).filter(|record| record.path == path) {
            Some(record) => self.before.copies.version(record),
            None => State::Absent.into(),
        };
        match target.and_then(|(number, text)| Some((self.kept.version(kept(number)?), text))) {
            Some((theirs, Some(text))) => merged_version(text.clone(), &first, None, &theirs),
            Some((theirs, None)) => theirs,
            None => first,
        }
    }

    /// True if the name got a record of its own.
    fn save_name(&mut self, path: &Path) -> io::Result<bool> {
        let root: Option<PathBuf> = self.before.record_for(path).map(|record| record.path.clone());
        if root.is_none() {
            let is_first = self.is_empty();
            self.before.append(path, false)?;
            if is_first && self.is_shared {
                let reserve = std::fs::File::create(self.before.copies.folder.join(RESERVE.0));
                let _ = reserve.map(|file| nix::fcntl::posix_fallocate(&file, 0, RESERVE.1));
            }
        }
        if self.is_shared {
            self.companions.copy_for(path, |table| self.before.get(table).is_some())?;
            self.keep_others_work(path)?;
            if root.as_ref().is_some_and(|root| root != path) && !self.trail.made.contains(path) {
                self.trail.mark(path, Mark::Made)?;
            }
            self.unsettle(path);
        }
        let is_first = root.is_none();
        self.touched.insert(root.unwrap_or_else(|| path.to_owned()));
        Ok(is_first)
    }

    /// The run is about to change a name that someone else may have changed since it last did.
    fn keep_others_work(&mut self, path: &Path) -> io::Result<()> {
        let left: Option<Version> = match self.left.if_changed(path) {
            Some(left) => left,
            None if self.is_foreign(path) && Handle::found(path)?.is_some() => Some(State::Absent.into()),
            None => return Ok(()),
        };
        let record = self.kept.copy(path)?;
        let (number, theirs) = (record.number, self.kept.version(&record));
        if left.as_ref().is_some_and(|left| left.state == theirs.state) {
            return Ok(());
        }
        self.kept.add(record)?;
        self.kept.sync()?;
        let saved: Version = self.saved(path);
        let (resolution, fate) = match self.companions.kind_of(path) {
            Some(Kind::Value) if theirs.is_absent() && self.companions.has_taken_in(path, left.as_ref())? => {
                (Resolution::Saved, None)
            }
            Some(Kind::Value) => (Resolution::Theirs, None),
            Some(Kind::Table) => reconcile_rows(&saved, left.as_ref(), &theirs),
            None => reconcile(&saved, left.as_ref(), &theirs),
        };
        let target = match resolution {
            Resolution::Saved => None,
            Resolution::Theirs => Some((number, None)),
            Resolution::Merged(text) => Some((number, Some(text))),
        };
        self.trail.mark(path, Mark::Shared(Shared { target, fate }))
    }

    fn unsettle(&mut self, path: &Path) {
        let most_bytes: usize = match self.before.get(path) {
            _ if self.companions.kind_of(path).is_some() => LARGEST_WITH_COMPANION,
            Some(record) if record.state.entry() == Entry::File => LARGEST_TEXT,
            _ => 0,
        };
        self.left.unsettle(path, most_bytes);
    }
}
