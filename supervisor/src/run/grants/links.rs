//! The other names by which a protected file can be changed.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use undo::handle::{errno, if_reachable};
use walkdir::{DirEntryExt, WalkDir};

/// A Markdown file there, such as `.claude/CLAUDE.md`, is advice that nothing runs.
fn is_advice(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "md")
}

fn reachable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    Ok(if_reachable(result.map_err(errno))?)
}

pub fn symbolic_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut links = Vec::new();
    for entry in reachable(std::fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        links.extend((entry.file_type()?.is_symlink() && !is_advice(&entry.path())).then(|| entry.path()));
    }
    Ok(links)
}

/// Each other name in `tree` for one of these files, or for one directly in these folders, with the file that it is.
pub fn hard_to<'a>(paths: impl Iterator<Item = &'a PathBuf>, tree: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let mut shared: HashMap<u64, (u64, PathBuf)> = HashMap::new();
    for entry in paths.flat_map(|path| WalkDir::new(path).follow_root_links(false).max_depth(1)) {
        if let Some((about, file)) = walked(entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))))?
            && about.is_file()
            && about.nlink() > 1
            && !is_advice(&file)
        {
            shared.insert(about.ino(), (about.dev(), file));
        }
    }
    let mut found = Vec::new();
    // Few protected files have a second name, so the tree is seldom walked.
    for entry in (!shared.is_empty()).then(|| WalkDir::new(tree)).into_iter().flatten() {
        if let Some(entry) = walked(entry)?
            && let Some((device, file)) = shared.get(&entry.ino()).filter(|(_, file)| file != entry.path())
            && walked(entry.metadata())?.is_some_and(|about| about.dev() == *device)
        {
            found.push((entry.into_path(), file.clone()));
        }
    }
    Ok(found)
}

fn walked<T>(result: walkdir::Result<T>) -> io::Result<Option<T>> {
    reachable(result.map_err(|error| error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into())))
}
