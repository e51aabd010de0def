//! The names in a work tree that git does not track.

use super::{Git, Repository, ignore, paths_in};
use crate::error::{Context, Result};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Past this many folders, git is about as quick as looking whether one has changed.
const MOST_FOLDERS: usize = 50_000;

/// From the repository's root.
pub struct Untracked {
    /// A folder stands for all that it holds.
    pub ignored: BTreeSet<PathBuf>,
    pub new: Vec<PathBuf>,
}

impl Untracked {
    /// What it says of the folder `skipped` may be out of date.
    pub fn outside(repository: &Repository, skipped: &Path) -> Result<Self> {
        let list = || repository.git(["ls-files", "-z", "--others", "--exclude-standard"]);
        // Each walks the whole tree, so they do that side by side.
        let ask = |ignored: Git| {
            std::thread::scope(|scope| {
                let new = std::thread::Builder::new().spawn_scoped(scope, || list()?.output(&[0]));
                let (new, ignored) = (new.at("list", &repository.root)?, ignored.output(&[0])?);
                Ok((0, [ignored, vec![0], new.join().expect("asking git does not panic")?].concat()))
            })
        };
        let sources = |output: &[u8]| Self::parse(output).sources(repository, skipped);
        let (_, output) = repository.answers.asked_by(list()?.args(["--ignored", "--directory"]), ask, sources)?;
        Ok(Self::parse(&output))
    }

    /// An empty name stands between the two lists.
    fn parse(output: &[u8]) -> Self {
        let names = output.split_inclusive(|byte| *byte == 0).take_while(|name| name.len() > 1);
        let (ignored, new) = output.split_at(names.map(<[u8]>::len).sum());
        // git also names a folder that it does not ignore, if it ignores all that is in it.
        let holders: BTreeSet<&Path> = paths_in(ignored).flat_map(|path| path.ancestors().skip(1)).collect();
        let ignored = paths_in(ignored).filter(|path| !holders.contains(path)).map(Path::to_owned).collect();
        Self { ignored, new: paths_in(new).map(Path::to_owned).collect() }
    }

    /// Each folder that git has looked into, and the rules there.
    fn sources(&self, repository: &Repository, skipped: &Path) -> Option<Vec<PathBuf>> {
        let (root, mut files): (&Path, Vec<PathBuf>) = (&repository.root, ignore::common_sources(repository)?);
        let counts = |entry: &walkdir::DirEntry| {
            let is_ignored = || entry.path().strip_prefix(root).is_ok_and(|inside| self.ignored.contains(inside));
            let is_searched = || entry.file_name() != ".git" && entry.path() != skipped && !is_ignored();
            if entry.file_type().is_dir() { is_searched() } else { ignore::is_rule_file(entry.file_name().as_ref()) }
        };
        for entry in WalkDir::new(root).into_iter().filter_entry(counts) {
            let entry: walkdir::DirEntry = entry.ok().filter(|_| files.len() < MOST_FOLDERS)?;
            files.push(if entry.file_type().is_dir() { entry.path().join("") } else { entry.into_path() });
        }
        Some(files)
    }
}
