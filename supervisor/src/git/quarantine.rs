//! A temporary repository that borrows the real one's objects, so that a step's can be read before they are let in.

use super::filters::Filters;
use super::{Repository, checkout};
use crate::error::{Context, Result};
use crate::paths::real;
use std::fs::File;
use std::path::Path;
use tempfile::TempDir;

pub struct Quarantine {
    pub repository: Repository,
    _folder: TempDir,
}

impl Quarantine {
    /// `parent` must be out of every step's reach.
    pub fn new(filters: &Filters<'_>, commit: &str, parent: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent).at("make a folder in", parent)?;
        Ok(Self { repository: checkout::borrow(filters, &real(folder.path()), commit)?, _folder: folder })
    }
}

/// Writes the objects that `tip` has and `base` has not, and no others.
pub fn pack(repository: &Repository, base: &str, tip: &str, to: &Path) -> Result<()> {
    let git = repository.reader()?.streaming().args(["pack-objects", "-q", "--revs", "--window=0", "--stdout"]);
    let file = File::create(to).at("write", to)?;
    git.input(format!("{tip}\n^{base}\n").into_bytes()).output_to(file, &[0])
}

/// git names each object by its own hash of it, and refuses one that is malformed or that names a missing one.
pub fn unpack(pack: &Path, repository: &Repository) -> Result<()> {
    let file = File::open(pack).at("read", pack)?;
    repository.writer()?.args(["index-pack", "--stdin", "--strict"]).input_from(file).output(&[0]).map(drop)
}
