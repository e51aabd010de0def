//! A change to the ignore rules can bring what was written in scratch space into the next `git add`.

use super::changes::has_changed;
use super::executed;
use crate::error::Result;
use crate::git::ignore::matched_with;
use crate::git::{Repository, paths_in};
use policy::case::fold;
use policy::verdict::Denial;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use undo::Changed;

/// The `wanted` files that only the old rules ignored, or else the denial of a repository among them.
pub fn files(
    repository: &Repository,
    old_rules: &[(PathBuf, String)],
    changes: &[Changed],
    wanted: impl Fn(&Path) -> bool,
) -> Result<std::result::Result<Vec<PathBuf>, Denial>> {
    if old_rules.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let listed = repository.git(["ls-files", "-z", "--others", "--exclude-standard"])?.output(&[0])?;
    // git lists a repository as its folder, with a final slash.
    let is_repository = |path: &Path| path.as_os_str().as_encoded_bytes().ends_with(b"/");
    let picked = paths_in(&listed).filter(|path| is_repository(path) || wanted(path));
    let paths: Vec<PathBuf> =
        picked.map(|path| repository.root.join(path)).filter(|path| !has_changed(changes, path)).collect();
    let texts = old_rules.iter().map(|(path, text)| (fold(path).into_owned(), text.clone())).collect();
    let (inner, files): (Vec<PathBuf>, Vec<PathBuf>) = BTreeSet::from_iter(matched_with(repository, &paths, &texts)?)
        .into_iter()
        .partition(|path| is_repository(path));
    for root in inner {
        if let Some(denial) = executed::in_work_tree(repository, &root, "the run stopped git from ignoring")? {
            return Ok(Err(denial));
        }
    }
    Ok(Ok(files))
}
