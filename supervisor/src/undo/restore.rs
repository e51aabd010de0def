//! Puts names back. Every part can be repeated, so an undo that was killed can simply be run again.

use super::{Record, State, UndoLog};
use crate::handle::Handle;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{Mode, SFlag, UtimensatFlags, mknod, utimensat};
use nix::sys::time::TimeSpec;
use policy::files::Entry;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

/// A file is written under this name and then renamed, so it is never seen half done.
pub(super) const STAGING: &str = ".planlock-staging";

impl UndoLog {
    pub fn restore_all(&self) -> io::Result<()> {
        self.restore(
            self.records
                .values()
                .filter(|record| self.record_for(&record.path).is_some_and(|root| root.path == record.path))
                .collect(),
        )
    }

    /// Puts one name back, with all beneath it.
    pub fn restore_path(&self, path: &Path) -> io::Result<()> {
        match self.record_for(path) {
            Some(record) if record.path == path => {
                let gone = |above: &Record| {
                    path.starts_with(&above.path) && !above.path.is_dir() && above.state.entry() == Entry::Folder
                };
                self.restore(
                    self.records.values().filter(|record| record.path.starts_with(path) || gone(record)).collect(),
                )
            }
            _ => remove_tree(path),
        }
    }

    fn restore(&self, mut records: Vec<&Record>) -> io::Result<()> {
        records.sort_by(|a, b| a.path.cmp(&b.path));
        let (folders, mut others): (Vec<&Record>, Vec<&Record>) =
            records.into_iter().partition(|record| record.state.entry() == Entry::Folder);
        for record in &folders {
            put(&record.path, &State::Folder { mode: 0o700 | folder_mode(record) }, None)?;
        }
        // Removals first, which frees a full disk. Then the latest first, since two names may share one file.
        others.sort_by_key(|record| (record.state != State::Absent, std::cmp::Reverse(record.number)));
        for record in others {
            put(&record.path, &record.state, self.old_content(&record.path).as_deref())?;
            set_time(record);
        }
        for record in folders.into_iter().rev() {
            put(&record.path, &record.state, None)?;
            set_time(record);
        }
        Ok(())
    }
}

fn folder_mode(record: &Record) -> u32 {
    if let State::Folder { mode } = record.state { mode } else { 0 }
}

/// Only an owner may set times, and the content is right either way.
fn set_time(record: &Record) {
    let modified = TimeSpec::new(record.modified.0, record.modified.1);
    if record.state != State::Absent {
        let _ = utimensat(AT_FDCWD, &record.path, &TimeSpec::UTIME_OMIT, &modified, UtimensatFlags::NoFollowSymlink);
    }
}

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
