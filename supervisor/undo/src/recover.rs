//! Gives back every version that a run's undo data holds.

use crate::copies::{Copies, Record};
use crate::handle::Handle;
use crate::log::UndoLog;
use crate::put::put_version;
use crate::state::State;
use crate::version::Version;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

/// Writes each name's latest version where `place` says, and its others beside it as `NAME.~1~` and so on. Nothing is
/// overwritten. Returns how many were written, and the names that could not be.
pub fn recover(log: &UndoLog, place: impl Fn(&Path) -> PathBuf) -> (usize, BTreeMap<PathBuf, io::Error>) {
    let mut by_path: BTreeMap<&Path, Vec<Version>> = BTreeMap::new();
    let is_replaced = |record: &&Record| !State::of(&record.path).is_ok_and(|now| now == record.state);
    let (kept, saved) = (&log.kept, [&log.before.copies, &log.durability.ahead]);
    let (older, newer): (Vec<&Record>, Vec<&Record>) = kept.records().iter().rev().partition(|it| it.is_older);
    let replaced = saved.into_iter().flat_map(|copies| {
        copies.records().iter().rev().filter(|it| it.has_content()).filter(is_replaced).map(move |it| (copies, it))
    });
    let all = newer.into_iter().chain(older).map(|record| (kept, record)).chain(replaced);
    all.filter(|(_, record)| record.has_content()).for_each(|(copies, record): (&Copies, &Record)| {
        let (versions, version) = (by_path.entry(&record.path).or_default(), harmless(copies.version(record)));
        match versions.iter_mut().find(|known| known.state == version.state) {
            Some(known) if !known.is_intact() => *known = version,
            Some(_) => {}
            None => versions.push(version),
        }
    });
    let (mut written, mut failed) = (0, BTreeMap::new());
    // From the bottom up, so that a name that was a folder and later a file keeps both.
    for (path, versions) in by_path.into_iter().rev() {
        for version in versions {
            match write_beside(&place(path), &version) {
                Ok(()) => written += 1,
                Err(error) => _ = failed.insert(path.to_owned(), error),
            }
        }
    }
    (written, failed)
}

/// The copy is its reader's own, and grants nothing.
fn harmless(version: Version) -> Version {
    let state: State = match version.state {
        State::File { mode, sha256 } => State::File { mode: mode & 0o777 | 0o400, sha256 },
        other => other,
    };
    Version { state, inode: None, ..version }
}

fn write_beside(path: &Path, version: &Version) -> io::Result<()> {
    let numbered = (1..).map(|number: u32| path.with_added_extension(format!("~{number}~")));
    for free in std::iter::once(path.to_owned()).chain(numbered) {
        if Handle::found(&free)?.is_none() {
            // What is left of a damaged copy may still be of use. A kept file's writer may also have added to it.
            put_version(&free, version, false)?;
            break;
        }
    }
    if version.is_intact() { Ok(()) } else { Err(io::Error::other("its copy has changed since it was kept")) }
}
