//! Copies of files that the run did not change, but that give a saved name its meaning.

use crate::copies::{Copies, Record};
use crate::handle::Handle;
use crate::inode::Stamp;
use crate::state::path_text;
use crate::stored::{FORMAT_VERSION, Lines};
use crate::version::Version;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

/// Picks out the files whose content the caller compares itself, so that what the run left in them is held. For a file
/// that holds one value, it gives the file without which that cannot be read. For the others it gives the file itself.
pub type Companion = fn(&Path) -> Option<PathBuf>;

#[derive(Serialize, Deserialize)]
struct Pair {
    v: u32,
    #[serde(with = "path_text")]
    path: PathBuf,
    copy: usize,
}

#[derive(Debug)]
pub struct Companions {
    companion: Companion,
    copies: Copies,
    pairs: Lines,
    /// For each saved name, the number of its companion's copy.
    by_path: HashMap<PathBuf, usize>,
    /// Each companion's latest copy.
    latest: HashMap<PathBuf, (Option<Stamp>, usize)>,
}

impl Companions {
    pub fn open(folder: PathBuf, companion: Companion) -> io::Result<Self> {
        let (pairs, read) = Lines::open::<Pair>(folder.join("pairs.jsonl"))?;
        let by_path = read.into_iter().map(|pair| (pair.path, pair.copy)).collect();
        Ok(Self { companion, copies: Copies::open(folder)?, pairs, by_path, latest: HashMap::new() })
    }

    pub fn is_value(&self, path: &Path) -> bool {
        (self.companion)(path).is_some_and(|other| other != path)
    }

    pub fn has_one(&self, path: &Path) -> bool {
        (self.companion)(path).is_some()
    }

    /// Only the first call for a name counts.
    pub fn copy_for(&mut self, path: &Path) -> io::Result<()> {
        let Some(other) = (self.companion)(path).filter(|other| other != path && !self.by_path.contains_key(path))
        else {
            return Ok(());
        };
        let stamp: Option<Stamp> = Handle::found(&other)?.as_ref().map(Stamp::of);
        let copy: usize = match self.latest.get(&other) {
            Some((known, copy)) if *known == stamp => *copy,
            _ => self.copies.copy(&other).and_then(|record| self.copies.add(record).map(|added| added.number))?,
        };
        self.latest.insert(other, (stamp, copy));
        self.by_path.insert(path.to_owned(), copy);
        self.pairs.append(&Pair { v: FORMAT_VERSION, path: path.to_owned(), copy })
    }

    pub fn of(&self, path: &Path) -> Option<Version> {
        let number: usize = *self.by_path.get(path)?;
        let record: &Record = self.copies.records().iter().find(|record| record.number == number)?;
        Some(self.copies.version(record))
    }
}
