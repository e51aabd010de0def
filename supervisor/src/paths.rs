//! Real paths for names that may not exist yet.

use std::path::{Path, PathBuf};

/// Follows every link in the part of an absolute path that exists.
pub fn real(path: &Path) -> PathBuf {
    // One call settles the common case of a path with no link in it.
    if matches!(
        crate::handle::without_links(nix::fcntl::AT_FDCWD, path, nix::fcntl::OFlag::empty()),
        Ok(_) | Err(nix::errno::Errno::ENOENT)
    ) && !path.iter().any(|part| part == "..")
    {
        return path.components().collect();
    }
    let resolved =
        path.ancestors().find_map(|known| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)));
    resolved.map_or_else(|| path.to_owned(), |found| found.components().collect())
}
