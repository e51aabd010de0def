//! Work that is in a repository's index or working tree, and not in `HEAD`.

use super::filters::Filters;
use super::{Repository, paths_in, stored};
use crate::error::{Context, Result};
use policy::case::fold;
use policy::files::Entry;
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use undo::{Changed, State, put};

/// Copies it, byte for byte, into a checkout of `commit`. Returns the files that it changed there.
pub fn take(filters: &Filters<'_>, copy: &Repository, commit: &str) -> Result<Vec<PathBuf>> {
    let source = filters.source;
    // A file that only a filter could show to be unchanged is copied too, which does no harm.
    let compare = ["diff-index", "-z", "--name-only", "--no-renames", "--ignore-submodules=all", commit, "--"];
    let modified = source.reader()?.settings(filters.disabled()).args(compare).output(&[0])?;
    let untracked = source.git(["ls-files", "-z", "--others", "--exclude-standard"])?.output(&[0])?;
    // A step may have written the index. An inner repository is listed with a final slash.
    let is_plain = |path: &&Path| {
        !path.as_os_str().as_encoded_bytes().ends_with(b"/")
            && path.components().all(|part| matches!(part, Component::Normal(_)))
            && !fold(path).iter().any(|name| name == ".git")
    };
    let listed = paths_in(&modified).chain(paths_in(&untracked)).filter(is_plain);
    let with_folders: BTreeSet<&Path> =
        listed.flat_map(Path::ancestors).filter(|path| !path.as_os_str().is_empty()).collect();
    let mut changes = Vec::new();
    for relative in with_folders {
        let (from, to) = (source.root.join(relative), copy.root.join(relative));
        let (wanted, now) = (State::of(&from).at("read", &from)?, State::of(&to).at("read", &to)?);
        let is_there = match (&wanted, &now) {
            (State::File { sha256, mode }, State::File { sha256: other, mode: other_mode }) => {
                sha256 == other && (mode ^ other_mode) & 0o100 == 0
            }
            (State::Folder { .. }, State::Folder { .. }) => true,
            _ => wanted == now,
        };
        changes.extend((!is_there).then(|| Changed { path: relative.to_owned(), before: now, after: wanted }));
    }
    for Changed { path, after, .. } in &changes {
        put(&copy.root.join(path), after, Some(&source.root.join(path))).at("copy", &source.root.join(path))?;
    }
    let staged = stored::staged(source, Some(commit), None)?;
    let staged = staged.iter().filter(|one| is_plain(&one.path.as_path()));
    stored::stage(copy, staged.map(|one| (one.path.as_path(), one.after.as_ref())), commit.len())?;
    let holds_file =
        |it: &Changed| [&it.before, &it.after].iter().any(|side| matches!(side.entry(), Entry::File | Entry::Link));
    Ok(changes.into_iter().filter(holds_file).map(|change| change.path).collect())
}
