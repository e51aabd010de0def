//! Names that a run made in shared folders such as `/tmp`. They go when it ends, or after it has been killed.

use crate::handle::Handle;
use crate::inode::{Identity, Inode};
use crate::put::remove_tree;
use crate::state::path_text;
use crate::stored::{FORMAT_VERSION, Lines};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
struct Line {
    v: u32,
    #[serde(with = "path_text")]
    path: PathBuf,
    id: Identity,
}

/// Anyone may take a name in a shared folder, so each is known together with its file.
#[derive(Debug)]
pub struct TemporaryNames {
    lines: Lines,
    names: BTreeMap<PathBuf, Identity>,
    /// Every file that has had one of the names. A step may still have it open.
    files: HashSet<Identity>,
}

impl TemporaryNames {
    pub fn open(file: PathBuf) -> io::Result<Self> {
        let (lines, read) = Lines::open::<Line>(file)?;
        Ok(Self { lines, names: read.into_iter().map(|line| (line.path, line.id)).collect(), files: HashSet::new() })
    }

    /// Call when the run has made, replaced or removed this name.
    pub fn note(&mut self, path: &Path) -> io::Result<()> {
        let Some(id) = identity_at(path) else {
            self.names.remove(path);
            return Ok(());
        };
        self.files.insert(id);
        if self.names.insert(path.to_owned(), id) == Some(id) {
            return Ok(());
        }
        self.lines.append(&Line { v: FORMAT_VERSION, path: path.to_owned(), id })
    }

    /// For a folder that planlock removes by itself, unless it is killed.
    pub fn note_for_crash(&mut self, path: &Path) -> io::Result<()> {
        identity_at(path).map_or(Ok(()), |id| self.lines.append(&Line { v: FORMAT_VERSION, path: path.to_owned(), id }))
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.names.get(path).is_some_and(|id| identity_at(path) == Some(*id))
    }

    pub fn held(&self, file: &Handle) -> bool {
        Inode::of(file).is_ok_and(|inode| self.files.contains(&inode.id))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.names.keys().map(PathBuf::as_path).filter(|path| self.holds(path))
    }

    /// Gives each name that was removed, with whether it was a folder. One failure does not keep the rest.
    pub fn remove_all(&mut self) -> io::Result<Vec<(PathBuf, bool)>> {
        let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|about| about.is_dir());
        let names: Vec<(PathBuf, bool)> = self.iter().map(|path| (path.to_owned(), is_folder(path))).collect();
        let results: Vec<io::Result<()>> = names.iter().map(|(path, _)| remove_tree(path)).collect();
        results.into_iter().collect::<io::Result<()>>()?;
        self.names.clear();
        self.lines.remove().map(|()| names)
    }
}

fn identity_at(path: &Path) -> Option<Identity> {
    Inode::of(&Handle::exact(path).ok()?).ok().map(|inode| inode.id)
}
