//! Makes one name be a given state.

use crate::handle::Handle;
use crate::state::State;
use nix::sys::stat::{Mode, SFlag, mknod};
use policy::files::Entry;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

/// A file is written under this name and then renamed, so it is never seen half done.
pub(super) const STAGING: &str = ".planlock-staging";

/// Makes `path` be `state`, taking a file's bytes from `content`.
pub fn put(path: &Path, state: &State, content: Option<&Path>) -> io::Result<()> {
    let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
    let staging = path.with_file_name(STAGING);
    let now = State::of(path).map_err(named)?;
    if now == *state {
        return Ok(());
    }
    // Nothing is written through a link that now stands where a folder was.
    if !Handle::exact(path.parent().unwrap_or(path)).map_err(|errno| named(errno.into()))?.is_folder() {
        return Err(named(ErrorKind::NotADirectory.into()));
    }
    let set_mode = |path: &Path, mode: u32| fs::set_permissions(path, PermissionsExt::from_mode(mode));
    let write = |to: &Path| io::copy(&mut File::open(content.ok_or(ErrorKind::NotFound)?)?, &mut File::create(to)?);
    let result = match (state, &now) {
        (State::Absent, _) => remove_tree(path),
        (State::Folder { mode }, State::Folder { .. }) => set_mode(path, *mode),
        (State::Folder { mode }, _) => {
            remove_tree(path).and_then(|()| fs::create_dir(path)).and_then(|()| set_mode(path, *mode))
        }
        (State::File { mode, sha256 }, State::File { sha256: same, .. }) if sha256 == same => set_mode(path, *mode),
        // In place, where a new file would lose its other names or its owner.
        (State::File { mode, .. }, State::File { .. })
            if fs::metadata(path)
                .is_ok_and(|about| about.nlink() > 1 || about.uid() != nix::unistd::getuid().as_raw()) =>
        {
            let _ = set_mode(path, 0o600);
            write(path).and_then(|_| if State::of(path)? == *state { Ok(()) } else { set_mode(path, *mode) })
        }
        (other, _) => remove_tree(&staging)
            .and_then(|()| match other {
                State::Link { target } => symlink(target, &staging),
                State::Special { mode } => mknod(&staging, SFlag::from_bits_truncate(*mode), Mode::empty(), 0)
                    .map_err(Into::into)
                    .and_then(|()| set_mode(&staging, *mode)),
                State::File { mode, .. } | State::Folder { mode } => {
                    write(&staging).and_then(|_| set_mode(&staging, *mode))
                }
                State::Absent => Ok(()),
            })
            .and_then(|()| if now.entry() == Entry::Folder { remove_tree(path) } else { Ok(()) })
            .and_then(|()| fs::rename(&staging, path))
            .inspect_err(|_| drop(remove_tree(&staging))),
    };
    result.map_err(named)
}

/// Removes a name and all beneath it, including folders that were made read-only. It follows no link.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        Ok(about) if about.is_dir() => {
            if fs::remove_dir(path).is_ok() {
                return Ok(());
            }
            if about.mode() & 0o700 != 0o700 {
                fs::set_permissions(path, PermissionsExt::from_mode(0o700))?;
            }
            fs::read_dir(path)?.try_for_each(|entry| remove_tree(&entry?.path()))?;
            fs::remove_dir(path)
        }
        _ => fs::remove_file(path),
    }
}
