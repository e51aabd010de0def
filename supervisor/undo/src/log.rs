//! What a run does with its undo data: save, compare and put back.

use crate::changed::Changed;
use crate::changes::{self, Skip};
use crate::later_edits::{self, BEGUN};
use crate::put::{STAGING, put, remove_tree};
use crate::records::Records;
use crate::restore;
use crate::state::State;
use crate::stored::Versioned;
use policy::files::{Effect, Entry};
use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

const FINAL_STATE: &str = "after.json";

#[derive(Debug)]
pub struct UndoLog {
    /// What each name was before its first change.
    pub before: Records,
    /// Records whose names have been touched since `take_touched`.
    touched: BTreeSet<PathBuf>,
}

impl UndoLog {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        Ok(Self { before: Records::open(folder)?, touched: BTreeSet::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.before.iter().next().is_none()
    }

    /// Call before every change to `path`. On an error the change must not be made.
    pub fn save(&mut self, path: &Path) -> io::Result<()> {
        let known = self.before.record_for(path).map(|record| record.path.clone());
        if known.is_none() {
            self.before.append(path, false)?;
        }
        self.touched.insert(known.unwrap_or_else(|| path.to_owned()));
        Ok(())
    }

    /// Whether `folder` was no folder when the log began. If so, this stands for a `save` of every name in it.
    pub fn touch_if_new(&mut self, folder: &Path) -> bool {
        let record = self.before.record_for(folder).filter(|record| record.state.entry() != Entry::Folder);
        record.map(|record| record.path.clone()).map(|root| self.touched.insert(root)).is_some()
    }

    /// Makes what stands at `path` now the state that undo returns to.
    pub fn keep_edit(&mut self, path: &Path) -> io::Result<()> {
        self.before.keep_edit(path)
    }

    pub fn take_touched(&mut self) -> BTreeSet<PathBuf> {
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
    pub fn save_final_state(&self, changes: &[Changed]) -> io::Result<()> {
        if self.is_empty() { Ok(()) } else { Versioned::new(changes).write(&self.before.folder.join(FINAL_STATE)) }
    }

    pub fn final_state(&self) -> io::Result<Option<Vec<Changed>>> {
        Versioned::read(&self.before.folder.join(FINAL_STATE))
    }

    pub fn remove_final_state(&self) -> io::Result<()> {
        remove_tree(&self.before.folder.join(FINAL_STATE))
    }

    /// Forgets names that the run touched and left as they were: a later edit to one is not undo's business.
    pub fn narrow_to_final_state(&mut self) -> io::Result<()> {
        if let Some(changes) = self.final_state()? {
            let changed: HashSet<PathBuf> = changes.into_iter().map(|change| change.path).collect();
            self.before.retain(|path| changed.contains(path));
        }
        Ok(())
    }

    /// Names that someone else has changed since the run, which held `lock`.
    pub fn later_edits(&self, lock: &Path) -> io::Result<Vec<PathBuf>> {
        later_edits::find(&self.before, self.final_state()?, lock)
    }

    /// Puts one name back, with all beneath it.
    pub fn restore_path(&self, path: &Path) -> io::Result<()> {
        restore::path(&self.before, path)
    }

    /// Restores everything, and then discards the log.
    pub fn undo(&mut self) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        // On a full disk the marker cannot be written, and the undo matters more.
        let _ = std::fs::write(self.before.folder.join(BEGUN), "");
        for folder in self.before.iter().filter_map(|record| record.path.parent()).collect::<BTreeSet<_>>() {
            put(&folder.join(STAGING), &State::Absent, None)?;
        }
        restore::all(&self.before)?;
        self.before.discard()
    }
}
