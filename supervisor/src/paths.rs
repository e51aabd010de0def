//! Real paths, also for names that do not exist yet.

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

/// `Path::starts_with` for real paths, which need no parsing. It runs for each of a run's changes.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let [path, folder] = [path, folder].map(|path| path.as_os_str().as_encoded_bytes());
    path.strip_prefix(folder).is_some_and(|rest| rest.first().is_none_or(|next| *next == b'/') || folder == b"/")
}
