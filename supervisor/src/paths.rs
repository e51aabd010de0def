//! Real paths, also for names that do not exist yet.

use std::path::{Path, PathBuf};

/// Follows every link in the part of an absolute path that exists.
pub fn real(path: &Path) -> PathBuf {
    if has_no_link(path) {
        return path.components().collect();
    }
    let resolved =
        path.ancestors().find_map(|known| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)));
    resolved.map_or_else(|| path.to_owned(), |found| found.components().collect())
}

/// Each link that is followed on the way to an absolute path, and then where it ends, whether or not that exists.
pub fn way_to(path: &Path) -> Vec<PathBuf> {
    const MAX_LINKS: usize = 40;
    if has_no_link(path) {
        return vec![path.components().collect()];
    }
    let (mut way, mut at, mut left) = (Vec::new(), PathBuf::new(), path.to_owned());
    while let Some(name) = left.iter().next().map(PathBuf::from) {
        left = left.iter().skip(1).collect();
        match std::fs::read_link(at.join(&name)) {
            _ if name == Path::new("..") => drop(at.pop()),
            Ok(target) if way.len() < MAX_LINKS => {
                way.push(at.join(name));
                left = target.join(left);
            }
            _ => at = at.join(name).components().collect(),
        }
    }
    way.into_iter().chain([at]).collect()
}

/// One call settles this common case.
fn has_no_link(path: &Path) -> bool {
    let pinned = undo::handle::without_links(nix::fcntl::AT_FDCWD, path, nix::fcntl::OFlag::empty());
    matches!(pinned, Ok(_) | Err(nix::errno::Errno::ENOENT)) && !path.iter().any(|part| part == "..")
}

/// For a message: the first ten, from `root`.
pub fn first_ten(paths: &[PathBuf], root: &Path) -> String {
    some_of(paths.iter().map(|path| path.strip_prefix(root).unwrap_or(path).display().to_string()).collect(), ", ")
}

/// For a message: the first ten, and a count of the rest.
pub fn some_of(mut items: Vec<String>, between: &str) -> String {
    let more: String = items.len().checked_sub(11).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
    items.truncate(10);
    items.join(between) + &more
}
