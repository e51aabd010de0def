//! `trail.jsonl`: which names the run made in its new folders, and where it met someone else's work.

use crate::reconcile::Fate;
use crate::state::path_text;
use crate::stored::{FORMAT_VERSION, Lines};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
struct Line {
    v: u32,
    #[serde(with = "path_text")]
    path: PathBuf,
    #[serde(flatten)]
    mark: Mark,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "mark", rename_all = "lowercase")]
pub enum Mark {
    Made,
    /// Someone else changed this name between two of the run's changes to it.
    Shared(Shared),
    /// The run wrote beneath this folder, where nothing is saved.
    Uncovered,
    /// The name has been saved anew, so what was known of others' changes to it no longer counts.
    Saved,
    /// An undo has dealt with this name, and failed at another.
    Undone,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shared {
    /// What undo returns to in place of the saved state: the number of a kept version, and perhaps other text for it.
    pub target: Option<(usize, Option<String>)>,
    pub fate: Option<Fate>,
}

#[derive(Debug)]
pub struct Trail {
    lines: Lines,
    pub made: HashSet<PathBuf>,
    pub shared: HashMap<PathBuf, Shared>,
    pub uncovered: BTreeSet<PathBuf>,
    pub undone: HashSet<PathBuf>,
}

impl Trail {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let (lines, read) = Lines::open::<Line>(folder.join("trail.jsonl"))?;
        let (made, shared, uncovered, undone) = Default::default();
        let mut trail = Self { lines, made, shared, uncovered, undone };
        read.into_iter().for_each(|line| trail.apply(line));
        Ok(trail)
    }

    pub fn mark(&mut self, path: &Path, mark: Mark) -> io::Result<()> {
        let line = Line { v: FORMAT_VERSION, path: path.to_owned(), mark };
        self.lines.append(&line).map(|()| self.apply(line))
    }

    fn apply(&mut self, Line { path, mark, .. }: Line) {
        match mark {
            Mark::Made => _ = self.made.insert(path),
            Mark::Uncovered => _ = self.uncovered.insert(path),
            Mark::Saved => _ = self.shared.remove(&path),
            Mark::Undone => _ = self.undone.insert(path),
            Mark::Shared(Shared { target, fate }) => {
                let known = self.shared.entry(path).or_default();
                known.target = target.or(known.target.take());
                known.fate = fate.max(known.fate.take());
            }
        }
    }
}
