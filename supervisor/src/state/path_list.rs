//! A stored list of paths, which need not be UTF-8.

use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};
use undo::path_text;
use undo::stored::Versioned;

#[derive(Serialize, Deserialize)]
struct Stored(#[serde(with = "path_text")] PathBuf);

pub fn write_paths<'a>(file: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) -> io::Result<()> {
    Versioned::new(paths.into_iter().cloned().map(Stored).collect::<Vec<_>>()).write(file)
}

/// A missing list is empty.
pub fn read_paths(file: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(Versioned::<Vec<Stored>>::read(file)?.into_iter().flatten().map(|stored| stored.0).collect())
}
