//! What each name was before the run first changed it.

use crate::copies::{Copies, Record};
use crate::state::State;
use policy::files::Entry;
use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Debug)]
pub struct Records {
    pub(crate) copies: Copies,
    /// The index of each name's latest record.
    by_path: HashMap<PathBuf, usize>,
}

impl Records {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        let copies = Copies::open(folder)?;
        let by_path = copies.records().iter().map(|record| record.path.clone()).zip(0..).collect();
        Ok(Self { copies, by_path })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.by_path.values().map(|index| &self.copies.records()[*index])
    }

    pub(crate) fn get(&self, path: &Path) -> Option<&Record> {
        self.by_path.get(path).map(|index| &self.copies.records()[*index])
    }

    pub(crate) fn discard(&mut self) -> io::Result<()> {
        self.by_path.clear();
        self.copies.discard()
    }

    /// Makes what stands at `path` now the state that undo returns to.
    pub(crate) fn keep_edit(&mut self, path: &Path) -> io::Result<()> {
        // A new folder must stay for the file in it to stay, and then what else is in it needs records of its own.
        while let Some(root) = self.record_for(path).map(|record| record.path.clone()).filter(|root| root != path) {
            self.append(&root, true)?;
            for entry in fs::read_dir(&root)? {
                let path = entry?.path();
                if !self.by_path.contains_key(&path) {
                    self.add(self.copies.blank(&path))?;
                }
            }
        }
        self.append(path, true)
    }

    /// The record that says what `path` was. Beneath a name that was no folder, nothing was.
    pub fn record_for(&self, path: &Path) -> Option<&Record> {
        let above = path.ancestors().skip(1).filter_map(|folder| self.get(folder));
        above.filter(|record| record.state.entry() != Entry::Folder).last().or_else(|| self.get(path))
    }

    /// Whether nothing had this name when the run came to it.
    pub fn is_new(&self, path: &Path) -> bool {
        self.record_for(path).is_some_and(|record| record.state == State::Absent)
    }

    /// Whether something other than the run is known to have made this file after `start`. The run may have removed it.
    pub fn made_by_others(&self, path: &Path, start: SystemTime) -> bool {
        let born = match self.record_for(path) {
            Some(record) if record.path == path && record.state.entry() == Entry::File => {
                record.inode.and_then(|inode| inode.id.born)
            }
            Some(_) => None,
            None => path.symlink_metadata().and_then(|about| about.created()).ok(),
        };
        born.is_some_and(|born| born >= start)
    }

    pub fn old_content(&self, path: &Path) -> Option<PathBuf> {
        self.get(path).filter(|record| record.state.entry() == Entry::File).map(|record| self.copies.content(record))
    }

    pub(crate) fn append(&mut self, path: &Path, edited_while_parked: bool) -> io::Result<()> {
        let record = self.copies.copy(path)?;
        self.add(Record { edited_while_parked, ..record })
    }

    fn add(&mut self, record: Record) -> io::Result<()> {
        let path: PathBuf = self.copies.add(record)?.path.clone();
        self.by_path.insert(path, self.copies.records().len() - 1);
        Ok(())
    }
}
