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

/// Picks out files of either [`Kind`]. For a value it gives the table that stands in when the value's own file is
/// missing, and for a table it gives the table itself.
pub type Companion = fn(&Path) -> Option<PathBuf>;

pub enum Kind {
    /// The last writer's version counts whole.
    Value,
    /// Its rows stand alone.
    Table,
}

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

    pub fn kind_of(&self, path: &Path) -> Option<Kind> {
        (self.companion)(path).map(|other| if other == path { Kind::Table } else { Kind::Value })
    }

    /// For a value whose file someone else has removed: whether its companion holds it now. If not, they have changed
    /// the value, and the companion is copied anew.
    pub fn has_taken_in(&mut self, path: &Path, value: Option<&Version>) -> io::Result<bool> {
        let text = |version: &Version| String::from_utf8(version.bytes()?).ok();
        let rows: Option<String> = (self.companion)(path).and_then(|other| text(&Version::at(&other).ok()?));
        if rows.zip(value.and_then(text)).is_some_and(|(rows, value)| rows.contains(value.trim_end())) {
            return Ok(true);
        }
        self.by_path.remove(path);
        self.copy_for(path, |_| false).map(|()| false)
    }

    /// Only the first call for a name counts. A table that `is_saved` may hold the run's own rows by now.
    pub fn copy_for(&mut self, path: &Path, is_saved: impl Fn(&Path) -> bool) -> io::Result<()> {
        let Some(other) = (self.companion)(path)
            .filter(|other| other != path && !is_saved(other) && !self.by_path.contains_key(path))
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
