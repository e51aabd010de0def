//! Ignored files and submodules hold what a build needs, so a preview's checkout gets them too.
//!
//! A link is cheapest, but whatever lies behind it sees the real tree. So what leads back into the repository, by a
//! link or by an absolute path in its text, is copied and made to lead into the checkout.

use super::grants::Locations;
use crate::error::{Context, Result};
use crate::git::{self, Repository};
use crate::paths::{first_ten, real};
use crate::relocation::Relocation;
use crate::tool;
use policy::files::FileRules;
use policy::pattern::Pattern;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use undo::handle::Handle;
use walkdir::{DirEntry, WalkDir};

/// A larger file that the plan cannot write stays a link in a copied folder.
const MOST_COPIED_BYTES: u64 = 16 << 20;
/// A folder of data may hold millions of files. A read that this misses still fails the preview.
const MOST_SEARCHED: usize = 300_000;
const PACKAGE_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "dist-packages"];

/// How something in the real tree leads back into it.
#[derive(Default)]
struct Survey {
    /// Text files that hold the tree's path.
    texts: Vec<PathBuf>,
    /// Links that need another target in a copy, each with that target.
    links: Vec<(PathBuf, PathBuf)>,
    /// The places in the tree that links lead to, such as a monorepo's packages.
    reached: Vec<PathBuf>,
    /// Large or unreadable.
    uncopied: Vec<PathBuf>,
}

/// Returns a line for the reviewer if any text was rewritten.
pub fn bring(locations: &Locations, files: &FileRules) -> Result<Option<String>> {
    let Some((real, copy)) = locations.repositories() else { return Ok(None) };
    let relocation = Relocation { from: &real.root, to: &copy.root };
    let modules = submodules(real)?;
    let surveys: Vec<(PathBuf, Survey)> = missing(real, copy, &modules, locations)?
        .into_iter()
        .map(|relative| (relative.clone(), survey(&real.root.join(relative), relocation, files)))
        .collect();
    let reached: BTreeSet<&Path> = surveys.iter().flat_map(|(_, it)| &it.reached).map(PathBuf::as_path).collect();
    let (mut rewritten, mut excludes) = (Vec::new(), String::from("\n"));
    for (relative, survey) in &surveys {
        let (from, to) = (real.root.join(relative), copy.root.join(relative));
        let leads_back = !(survey.texts.is_empty() && survey.links.is_empty() && survey.reached.is_empty())
            || from.ancestors().any(|above| reached.contains(above));
        let is_written = files.may_change_in(&to);
        if is_written || (leads_back && !from.join(".git").exists()) {
            let linked = if is_written { &[] } else { &survey.uncopied[..] };
            copy_except(std::slice::from_ref(&from), linked, relocation).at("copy", &from)?;
            mend(survey, relocation).at("rewrite the paths in", &to)?;
            rewritten.extend((!survey.texts.is_empty()).then_some(from));
        } else {
            symlink(&from, &to).at("link", &to)?;
            // `name/` in .gitignore does not match a link.
            excludes += &format!("/{}\n", Pattern::escape(&relative.to_string_lossy()));
        }
    }
    let file = copy.git_dir.join("info/exclude");
    fs::write(&file, [fs::read(&file).at("read", &file)?, excludes.into_bytes()].concat()).at("write", &file)?;
    detach(copy, &modules)?;
    let paths = first_ten(&rewritten, &locations.project().root);
    Ok((!rewritten.is_empty())
        .then(|| format!("the preview's copy of {paths} has its path in place of the workspace's")))
}

fn submodules(repository: &Repository) -> Result<Vec<PathBuf>> {
    if !repository.root.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let rows = repository.git(["ls-files", "-z", "--stage"])?.output(&[0])?;
    let rows = git::paths_in(&rows).filter_map(|row| row.to_str()?.strip_prefix("160000 ")?.split_once('\t'));
    Ok(rows.map(|(_, path)| path.into()).collect())
}

/// Keeps git out of the submodules. It would commit a link in place of one, and a copy's `.git` leads nowhere.
fn detach(copy: &Repository, modules: &[PathBuf]) -> Result<()> {
    if modules.is_empty() {
        return Ok(());
    }
    let own = submodules(copy)?;
    for pointer in own.iter().map(|module| copy.root.join(module).join(".git")) {
        if Handle::exact(&pointer).is_ok_and(|found| !found.is_folder()) {
            fs::remove_file(&pointer).at("remove", &pointer)?;
        }
    }
    let linked = own.iter().filter(|module| copy.root.join(module).is_symlink());
    let git = copy.writer()?.args(["update-index", "-z", "--skip-worktree", "--stdin"]);
    git.input(git::list(linked, 0)).output(&[0]).map(drop)
}

/// The topmost ignored paths and submodules that have a free place in the checkout.
fn missing(source: &Repository, copy: &Repository, modules: &[PathBuf], locations: &Locations) -> Result<Vec<PathBuf>> {
    let ignored =
        source.git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])?.output(&[0])?;
    let listed: BTreeSet<PathBuf> = git::paths_in(&ignored)
        .chain(modules.iter().map(PathBuf::as_path))
        .map(|path| path.components().collect())
        .collect();
    let (store, mut found) = (&locations.project().store, Vec::<PathBuf>::new());
    for relative in listed {
        let (from, to) = (source.root.join(&relative), copy.root.join(&relative));
        let holds_planlock = [&store.root, &store.cache].iter().any(|own| own.starts_with(&from));
        // A step may have written the index, and a commit may hold links.
        let stays_inside = relative.components().all(|part| matches!(part, Component::Normal(_)))
            && [&from, &to].iter().filter_map(|path| path.parent()).all(|it| it.is_dir() && real(it) == it);
        // Python knows a source by its size and its second, so it could run this in place of the previewed one.
        let is_bytecode = relative.iter().any(|name| name == "__pycache__");
        if holds_planlock
            || is_bytecode
            || !stays_inside
            || found.last().is_some_and(|above| relative.starts_with(above))
        {
            continue;
        }
        // A submodule's place is an empty folder.
        let _ = fs::remove_dir(&to);
        found.extend(to.symlink_metadata().is_err().then_some(relative));
    }
    Ok(found)
}

fn survey(top: &Path, relocation: Relocation<'_>, files: &FileRules) -> Survey {
    let mut found = Survey::default();
    let is_searched = |entry: &DirEntry| entry.file_name() != ".git" && !files.is_hole(entry.path());
    for entry in WalkDir::new(top).follow_root_links(false).into_iter().filter_entry(is_searched).take(MOST_SEARCHED) {
        let noted = match entry {
            Ok(entry) => note(&entry, top, relocation, &mut found).map_err(|_| Some(entry.into_path())),
            Err(error) => Err(error.path().map(Path::to_owned)),
        };
        found.uncopied.extend(noted.err().flatten());
    }
    found
}

fn note(entry: &DirEntry, top: &Path, relocation: Relocation<'_>, found: &mut Survey) -> io::Result<()> {
    let path = entry.path();
    if entry.file_type().is_symlink() {
        let target = fs::read_link(path)?;
        let place = one_step(path, &target);
        let moved = relocation.path(&place);
        found.reached.extend((moved.is_some() && !place.starts_with(top)).then(|| place.clone()));
        match moved {
            Some(moved) if target.is_absolute() => found.links.push((path.to_owned(), moved)),
            // The checkout has other neighbours.
            None if target.is_relative() => found.links.push((path.to_owned(), place)),
            _ => {}
        }
    } else if entry.file_type().is_file() {
        if entry.metadata()?.len() > MOST_COPIED_BYTES {
            found.uncopied.push(path.to_owned());
        } else if !is_packaged(path.strip_prefix(relocation.from).unwrap_or(path)) {
            found.texts.extend(relocation.content(&File::open(path)?)?.map(|_| path.to_owned()));
        }
    }
    Ok(())
}

/// Where a link points, with no further link followed.
fn one_step(link: &Path, target: &Path) -> PathBuf {
    let mut place = PathBuf::new();
    for part in link.with_file_name("").join(target).components() {
        if part == Component::ParentDir { _ = place.pop() } else { place.push(part) }
    }
    place
}

/// A package's own files were written elsewhere, so `/app` in one is no path of this tree. Installers write beside
/// the packages, and in folders such as `.bin` and `NAME.dist-info`.
fn is_packaged(file: &Path) -> bool {
    let holds_packages = |folder: &Path| PACKAGE_FOLDERS.iter().any(|name| folder.ends_with(name));
    let package = file.ancestors().find(|path| path.parent().is_some_and(holds_packages)).filter(|path| *path != file);
    let name = package.and_then(Path::file_name).map(|name| name.to_string_lossy());
    name.is_some_and(|name| !name.starts_with('.') && !name.ends_with("-info"))
}

/// `paths` share a folder. What is `linked`, at any depth, is not copied.
fn copy_except(paths: &[PathBuf], linked: &[PathBuf], relocation: Relocation<'_>) -> io::Result<()> {
    let moved = |path: &Path| relocation.path(path).ok_or(io::ErrorKind::InvalidInput);
    let (mixed, whole): (Vec<&PathBuf>, Vec<&PathBuf>) =
        paths.iter().partition(|path| linked.iter().any(|inner| inner.starts_with(path)));
    for batch in whole.chunks(200) {
        let mut cp = Command::new(tool::find("cp", relocation.from)?);
        cp.env_clear().args(["-a", "--reflink=auto", "--"]).args(batch).arg(moved(batch[0])?.with_file_name(""));
        let status = cp.status()?;
        status.success().then_some(()).ok_or_else(|| io::Error::other(status.to_string()))?;
    }
    for path in mixed {
        if linked.contains(path) {
            symlink(path, moved(path)?)?;
        } else {
            fs::create_dir(moved(path)?)?;
            let inside = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            copy_except(&inside, linked, relocation)?;
        }
    }
    Ok(())
}

/// Times stay, since build tools compare them.
fn mend(survey: &Survey, relocation: Relocation<'_>) -> io::Result<()> {
    let moved = |path: &Path| relocation.path(path).ok_or(io::ErrorKind::InvalidInput);
    for (link, target) in &survey.links {
        replace(&moved(link)?, |link| symlink(target, link))?;
    }
    for original in &survey.texts {
        let file = File::open(original)?;
        let (about, Some(text)) = (file.metadata()?, relocation.content(&file)?) else { continue };
        replace(&moved(original)?, |path| {
            let mut copy = File::create_new(path)?;
            copy.write_all(&text)?;
            copy.set_permissions(PermissionsExt::from_mode(about.permissions().mode() & 0o777))?;
            copy.set_modified(about.modified()?)
        })?;
    }
    Ok(())
}

/// The name may have other hard links, and its folder may be read-only.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = Handle::exact(path.parent().unwrap_or(path))?;
    let set_mode = |mode: u32| fs::set_permissions(folder.pinned_path(), PermissionsExt::from_mode(mode));
    set_mode(folder.stat.st_mode | 0o200)?;
    fs::remove_file(path).and_then(|()| make(path)).and(set_mode(folder.stat.st_mode))
}
