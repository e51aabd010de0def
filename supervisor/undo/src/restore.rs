//! Puts names back. Every part can be repeated, so an undo that was killed can simply be run again.

use crate::put::{put, remove_tree};
use crate::records::{Record, Records};
use crate::state::State;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use policy::files::Entry;
use std::io;
use std::path::Path;

pub fn all(log: &Records) -> io::Result<()> {
    restore(
        log,
        log.iter().filter(|record| log.record_for(&record.path).is_some_and(|root| root.path == record.path)).collect(),
    )
}

/// Puts one name back, with all beneath it.
pub fn path(log: &Records, path: &Path) -> io::Result<()> {
    match log.record_for(path) {
        Some(record) if record.path == path => {
            let gone = |above: &Record| {
                path.starts_with(&above.path) && !above.path.is_dir() && above.state.entry() == Entry::Folder
            };
            restore(log, log.iter().filter(|record| record.path.starts_with(path) || gone(record)).collect())
        }
        _ => remove_tree(path),
    }
}

fn restore(log: &Records, mut records: Vec<&Record>) -> io::Result<()> {
    records.sort_by(|a, b| a.path.cmp(&b.path));
    let (folders, mut others): (Vec<&Record>, Vec<&Record>) =
        records.into_iter().partition(|record| record.state.entry() == Entry::Folder);
    for record in &folders {
        put(&record.path, &State::Folder { mode: 0o700 | folder_mode(record) }, None)?;
    }
    // Removals first, which frees a full disk. Then the latest first, since two names may share one file.
    others.sort_by_key(|record| (record.state != State::Absent, std::cmp::Reverse(record.number)));
    for record in others {
        put(&record.path, &record.state, log.old_content(&record.path).as_deref())?;
        set_time(record);
    }
    for record in folders.into_iter().rev() {
        put(&record.path, &record.state, None)?;
        set_time(record);
    }
    Ok(())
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
