//! The person's uncommitted work that a preview began with, kept for its merge.

use crate::error::{Context, Result};
use crate::state::{RunFolder, read_paths, write_paths};
use std::path::{Path, PathBuf};
use undo::{State, put};

pub struct Uncommitted {
    folder: PathBuf,
}

impl Uncommitted {
    pub fn of(run: &RunFolder) -> Self {
        Self { folder: run.path.join("uncommitted") }
    }

    /// From the repository's root. A path with no copy in `files` was deleted.
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        read_paths(&self.folder.join("list.json")).at("read", &self.folder)
    }

    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Call before any step has run in `checkout`.
    pub fn keep(&self, checkout: &Path, paths: &[PathBuf]) -> Result<()> {
        let files = crate::paths::real(&self.files());
        std::fs::create_dir_all(&files).at("create", &files)?;
        for path in paths {
            let (from, to) = (checkout.join(path), files.join(path));
            if let state @ (State::File { .. } | State::Link { .. }) = State::of(&from).at("read", &from)? {
                let made = std::fs::create_dir_all(to.parent().unwrap_or(&files));
                made.and_then(|()| put(&to, &state, Some(&from))).at("write", &to)?;
            }
        }
        write_paths(&self.folder.join("list.json"), paths).at("write", &self.folder)
    }
}
