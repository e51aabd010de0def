//! What the files that an audited command changed held before, for the rules that judge a change by its content.

use crate::run::content::MOST_READ;
use egress::lock;
use policy::files::vetting::Content;
use policy::pathset::PathSet;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use undo::handle::read_plain;

const MOST_BYTES: usize = 256 << 20;

pub struct Originals {
    folders: Vec<PathBuf>,
    /// Build output and packages, which no such rule reads.
    passed_over: PathSet,
    /// With their total size.
    kept: Mutex<(HashMap<PathBuf, Content>, usize)>,
}

impl Originals {
    pub fn new(folders: Vec<PathBuf>, passed_over: PathSet) -> Self {
        Self { folders, passed_over, kept: Mutex::default() }
    }

    pub fn keep(&self, path: &Path) {
        let (files, size) = &mut *lock(&self.kept);
        let is_wanted: bool = self.folders.iter().any(|it| path.starts_with(it)) && !self.passed_over.contains(path);
        if is_wanted
            && *size < MOST_BYTES
            && !files.contains_key(path)
            && let Ok(Some(bytes)) = read_plain(path, MOST_READ)
        {
            *size += bytes.len();
            let is_executable: bool = path.metadata().is_ok_and(|about| about.mode() & 0o111 != 0);
            files.insert(path.to_owned(), Content::File { bytes, is_executable });
        }
    }

    pub fn of(&self, path: &Path) -> Option<Content> {
        lock(&self.kept).0.get(path).cloned()
    }

    pub fn is_unchanged(&self, path: &Path) -> bool {
        self.of(path).is_some_and(|old| old.bytes() == read_plain(path, MOST_READ).ok().flatten().as_deref())
    }
}
