//! `.git` files and folders, and a worktree's way back to its own.

use super::branches::Branches;
use super::content::{Found, content_at, is_vacant, unknown};
use crate::paths::way_to;
use crate::project::Project;
use policy::files::FileRules;
use policy::files::temporary::top_of;
use policy::files::vetting::{Content, Vetted};
use policy::git::folder::{self, Holder, path_in};
use policy::git::held::Kind;
use std::path::{Path, PathBuf};

/// `is_new` says that the run made the folder.
pub fn holder(workdir: &Project, branches: Option<&mut Branches>, folder: &Path, is_new: bool) -> Found<Holder> {
    let held = branches.map_or(Ok(Vec::new()), |branches| branches.held(folder))?;
    let is_above = workdir.root.starts_with(folder);
    Ok(Holder {
        hides_repository: is_above && (workdir.repository.is_some() || folder != workdir.root),
        has_tracked_files: held.iter().any(|one| one.kind == Kind::Folder) && !(is_new || is_vacant(folder)),
        is_submodule: !is_new
            && (held.iter().any(|one| one.kind == Kind::Submodule) || is_staged_submodule(workdir, folder)?),
        has_old_files: !is_new && !is_vacant(folder),
    })
}

fn is_staged_submodule(workdir: &Project, folder: &Path) -> Found<bool> {
    let Some(own) = workdir.repository.as_ref().filter(|own| folder.starts_with(&own.root)) else { return Ok(false) };
    let git = own.git(["--literal-pathspecs", "ls-files", "--stage", "--"]).map_err(unknown)?;
    Ok(git.args([folder]).briefly().output(&[0]).map_err(unknown)?.starts_with(b"160000"))
}

/// Where the `.git` file in `folder` leads, if no link is on the way.
pub fn target(folder: &Path, pointer: &Content) -> Option<PathBuf> {
    <[PathBuf; 1]>::try_from(way_to(&folder.join(path_in(pointer, "gitdir: ")?))).ok().map(|[end]| end)
}

pub fn judge_pointer(files: &FileRules, folder: &Path, holder: Holder, old: &Content, next: &Content) -> Vetted {
    let leads_to = target(folder, next);
    let inside = leads_to.as_deref().and_then(|leads_to| {
        let git = files.by_name.git_folder_of(&files.places.workspace, leads_to)?;
        // Another repository may be removed, and a link put in its place, but then a file inside it goes too.
        let is_around = git.parent().is_some_and(|top| folder.starts_with(top));
        let is_safe = files.by_name.git_folders.iter().any(|own| own == git) || is_around;
        leads_to
            .strip_prefix(git)
            .ok()
            .filter(|_| is_safe && !files.scratch.reaches_into(leads_to) && !files.scratch.contains(leads_to))
    });
    folder::judge_pointer(holder, inside, leads_to.is_some() && target(folder, old) == leads_to)
}

/// Whether `core.worktree`, in the settings of `git_dir`, names a folder whose `.git` file leads there.
pub fn leads_back(files: &FileRules, git_dir: &Path, value: &str) -> bool {
    let spelt = Content::File { bytes: value.into(), is_executable: false };
    let Some([folder]) =
        path_in(&spelt, "").and_then(|path| <[PathBuf; 1]>::try_from(way_to(&git_dir.join(path))).ok())
    else {
        return false;
    };
    let pointer = content_at(&folder.join(".git")).ok().filter(|_| !files.is_protected(&folder, false));
    pointer.is_some_and(|pointer| target(&folder, &pointer).as_deref() == Some(git_dir))
        && !files.scratch.contains(&folder)
}

/// `is_own` says whether the run made a name in `/tmp`.
pub fn judge_way_to_work_tree(
    files: &FileRules,
    git_dir: &Path,
    next: &Content,
    is_own: impl Fn(&Path) -> bool,
) -> Vetted {
    let marker = path_in(next, "").and_then(|path| way_to(&git_dir.join(path)).pop());
    let is_writable = marker.is_some_and(|marker| {
        files.scratch.contains(&marker) || files.granted.contains(&marker) || top_of(files, &marker).is_some_and(is_own)
    });
    folder::judge_way_to_work_tree(next, is_writable)
}
