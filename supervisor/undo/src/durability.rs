//! Has a file's saved state on the disk before the file changes, without one wait for each file.
//!
//! A step's calls come one at a time, so a batch can only be made of files that it has not asked for yet. Once a run
//! has changed a few files, each wait also covers copies of their neighbours, which are likely to be next.

use crate::copies::{Copies, Record};
use crate::records::Records;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

/// A run that changes fewer files waits for each.
const FEW: usize = 8;
const MOST_IN_BATCH: usize = 256;
const LARGEST_NEIGHBOUR: u64 = 256 << 10;

#[derive(Debug)]
pub struct Durability {
    pub(crate) ahead: Copies,
    by_path: HashMap<PathBuf, usize>,
    /// By folder, the names that are still to be tried.
    untried: HashMap<PathBuf, Vec<PathBuf>>,
    /// How many files have been changed, and how many of those had a copy in `ahead`.
    changed: usize,
    hits: usize,
}

impl Durability {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        let ahead = Copies::open(folder)?;
        let by_path = ahead.records().iter().map(|record| record.path.clone()).zip(0..).collect();
        Ok(Self { ahead, by_path, untried: HashMap::new(), changed: 0, hits: 0 })
    }

    /// The copy that was made ahead of this record, if it is the same.
    pub fn twin_of(&self, record: &Record) -> Option<&Record> {
        self.by_path.get(&record.path).map(|index| &self.ahead.records()[*index]).filter(|it| it.state == record.state)
    }

    /// Call with each new record. Only neighbours that `may_copy` accepts are read.
    pub fn secure(&mut self, before: &mut Records, path: &Path, may_copy: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        let Some(record) = before.get(path).filter(|record| record.has_content()) else {
            return Ok(());
        };
        self.changed += 1;
        let (number, twin) = (record.number, self.twin_of(record).map(|twin| self.ahead.content(twin)));
        if twin.is_some_and(|twin| before.copies.share_content(number, &twin).is_ok()) {
            self.hits += 1;
            return Ok(());
        }
        // Unused copies never outnumber the changed files, so the cost still follows the change.
        let room: usize = (self.changed + self.hits).saturating_sub(self.ahead.records().len()).min(MOST_IN_BATCH);
        if let Some(folder) = path.parent().filter(|_| self.changed > FEW) {
            let untried = self.untried.entry(folder.to_owned()).or_insert_with(|| small_files_in(folder));
            let next = std::iter::from_fn(|| untried.pop()).filter(|path| before.get(path).is_none() && may_copy(path));
            for neighbour in next.take(room) {
                // A neighbour that cannot be copied now is copied when it is asked for.
                if self.ahead.copy(&neighbour).and_then(|record| self.ahead.add(record).map(drop)).is_ok() {
                    self.by_path.insert(neighbour, self.ahead.records().len() - 1);
                }
            }
            self.ahead.sync()?;
        }
        before.copies.sync()
    }

    /// Call when the records themselves are on the disk.
    pub fn discard(&mut self) -> io::Result<()> {
        self.by_path.clear();
        self.ahead.discard()
    }
}

/// The last is the first in name order, which is how shells and git go through a folder.
fn small_files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let is_small = |about: std::fs::Metadata| about.is_file() && about.len() <= LARGEST_NEIGHBOUR;
    let mut files: Vec<PathBuf> =
        entries.filter(|entry| entry.metadata().is_ok_and(is_small)).map(|entry| entry.path()).collect();
    files.sort_by(|a, b| b.cmp(a));
    files
}
