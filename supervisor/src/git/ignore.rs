//! What git ignores.

use super::checkout::{MAX_LIST_BYTES, make_repository};
use super::command::list;
use super::{Repository, paths_in, settings};
use crate::error::{Context, Result};
use crate::paths::real;
use policy::case::fold;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use undo::handle::read_plain;

const EXCLUDE: &str = "info/exclude";
const MOST_REMEMBERED: usize = 200;

pub fn is_rule_file(path: &Path) -> bool {
    [".gitignore", EXCLUDE].iter().any(|name| fold(path).ends_with(name))
}

/// The rules in a file. Like git, this follows no link.
pub fn rules_in(file: &Path) -> Result<String> {
    let bytes = read_plain(file, MAX_LIST_BYTES).at("read", file)?;
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
}

/// Those of `paths` that git ignores and that hold nothing tracked. A folder must end in `/`.
pub fn ignored(repository: &Repository, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
    if paths.is_empty() {
        return Ok(HashSet::new());
    }
    let git = repository.git(["check-ignore", "-z", "--stdin"])?.input(list(paths, 0));
    let (code, output) = repository.answers.to(git, &[0, 1, 128], |_| sources(repository, paths))?;
    // git gives up at a path inside a submodule or beyond a link. Only that one counts as not ignored.
    if code == 128 && paths.len() > 1 {
        let (first, second) = paths.split_at(paths.len() / 2);
        return Ok(&ignored(repository, first)? | &ignored(repository, second)?);
    }
    Ok(paths_in(&output).map(Path::to_owned).collect())
}

/// The files that decide whether git ignores `paths`. `None` for so many paths that git is quicker.
fn sources(repository: &Repository, paths: &[PathBuf]) -> Option<Vec<PathBuf>> {
    let root: &Path = (paths.len() <= MOST_REMEMBERED).then_some(&repository.root)?;
    let on_the_way = paths.iter().flat_map(|path| path.ancestors()).filter(|above| above.starts_with(root));
    let on_the_way: BTreeSet<PathBuf> = on_the_way.map(|above| above.components().collect()).collect();
    let mut files: Vec<PathBuf> = common_sources(repository)?;
    files.extend(on_the_way.into_iter().flat_map(|above| [above.join(".gitignore"), above]));
    Some(files)
}

/// Those that count for every path.
pub(super) fn common_sources(repository: &Repository) -> Option<Vec<PathBuf>> {
    let mut files: Vec<PathBuf> = settings::sources(repository, &settings::in_force(repository).ok()?)?;
    files.extend([repository.git_dir.join("index"), repository.common_dir.join(EXCLUDE)]);
    Some(files)
}

/// Those of `paths` that the rules would match if these files, named by their folded paths, held these texts.
pub fn matched_with(
    repository: &Repository,
    paths: &[PathBuf],
    texts: &BTreeMap<PathBuf, String>,
) -> Result<HashSet<PathBuf>> {
    if paths.is_empty() {
        return Ok(HashSet::new());
    }
    let text_of = |file: &Path| texts.get(&*fold(file)).map_or_else(|| rules_in(file), |text| Ok(text.clone()));
    let made = tempfile::tempdir().at("make a folder in", &std::env::temp_dir())?;
    let root = real(made.path());
    let excludes = text_of(&repository.common_dir.join(EXCLUDE))?;
    let copy = make_repository(&root, &[(EXCLUDE, excludes.as_bytes())], repository)?;
    let moved = |path: &Path| Some(root.join(path.strip_prefix(&repository.root).ok()?));
    let is_folder = |path: &Path| path.as_os_str().as_encoded_bytes().ends_with(b"/");
    let folders: BTreeSet<&Path> =
        paths.iter().flat_map(|path| path.ancestors().skip(usize::from(!is_folder(path)))).collect();
    for (folder, to) in folders.into_iter().filter_map(|folder| Some((folder, moved(folder)?))) {
        let text = text_of(&folder.join(".gitignore"))?;
        fs::create_dir_all(&to).and_then(|()| fs::write(to.join(".gitignore"), text)).at("write", &to)?;
    }
    let asked: Vec<(&PathBuf, PathBuf)> = paths
        .iter()
        .filter_map(|path| Some((path, moved(path).map(|to| if is_folder(path) { to.join("") } else { to })?)))
        .collect();
    let found = ignored(&copy, &asked.iter().map(|(_, to)| to.clone()).collect::<Vec<_>>())?;
    Ok(asked.into_iter().filter(|(_, to)| found.contains(to)).map(|(path, _)| path.clone()).collect())
}
