//! Gives back what a run, its merge or its undo replaced.

use crate::error::{Context, Error, Result, exit};
use crate::paths::{real, some_of};
use crate::project::Project;
use policy::case::fold;
use std::path::{Path, PathBuf};

/// In the chosen folder, what came from outside the workspace is under this name, at its whole path.
const OUTSIDE: &str = "outside-the-workspace";

/// Returns how many files it wrote. Nothing is written in the workspace or its repository, and nothing is overwritten.
pub fn recover(project: &Project, id: &str, to: &Path) -> Result<usize> {
    let (run, _lock) = (project.store.find_run(id)?, project.store.lock()?);
    let folder: PathBuf = real(&std::path::absolute(to).at("find", to)?);
    let metadata = project.repository.iter().map(|repository| repository.common_dir.as_path());
    if let Some(own) =
        [project.top(), &project.store.root].into_iter().chain(metadata).find(|own| folder.starts_with(own))
    {
        let problem = format!("{} is inside {}, and recover never writes there", to.display(), own.display());
        return Err(Error::usage(problem, "name a new folder outside the workspace"));
    }
    if folder.symlink_metadata().is_ok() && !folder.read_dir().is_ok_and(|mut names| names.next().is_none()) {
        return Err(Error::usage(format!("{} exists, and is no empty folder", to.display()), "name a new folder"));
    }
    let log = run.undo_log(false)?;
    std::fs::create_dir_all(&folder).at("create", to)?;
    let (written, failed) = undo::recover(&log, |path| folder.join(place_of(project, path)));
    if failed.is_empty() {
        return Ok(written);
    }
    let names: Vec<String> = failed
        .iter()
        .map(|(path, problem)| format!("{}: {problem}", path.strip_prefix(&project.root).unwrap_or(path).display()))
        .collect();
    let problem = format!("{written} recovered, and {} not: {}", failed.len(), some_of(names, "; "));
    Err(Error::new(exit::FAILED, problem, "mend that, and recover into another new folder"))
}

/// A step may have written a git folder, with hooks and settings, so git must not find one here. A bare one needs `HEAD`.
fn place_of(project: &Project, path: &Path) -> PathBuf {
    let outside = || Path::new(OUTSIDE).join(path.strip_prefix("/").unwrap_or(path));
    let place: PathBuf = path.strip_prefix(&project.root).map_or_else(|_| outside(), Path::to_owned);
    let is_git = |name: &Path| fold(name) == Path::new(".git") || name == Path::new("HEAD");
    place
        .iter()
        .map(Path::new)
        .map(|name| if is_git(name) { name.with_added_extension("recovered") } else { name.into() })
        .collect()
}
