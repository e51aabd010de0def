//! The net change since the log began.

use super::batch::Batch;
use super::state::entry_at;
use super::{State, UndoLog, path_text};
use crate::handle::{Handle, open_own};
use policy::files::{Effect, Entry};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changed {
    #[serde(with = "path_text")]
    pub path: PathBuf,
    pub before: State,
    pub after: State,
}

impl Changed {
    pub fn effect(&self) -> Effect<'_> {
        Effect { path: &self.path, before: self.before.entry(), after: self.after.entry() }
    }

    pub fn new_content(&self) -> io::Result<Option<File>> {
        (self.after.entry() == Entry::File).then(|| open_own(&Handle::exact(&self.path)?)).transpose()
    }
}

/// A name that may have changed.
struct Candidate<'a> {
    path: &'a Path,
    before: &'a State,
    now: Entry,
    /// It can be read only while it is visited.
    in_closed_folder: bool,
}

/// Leaves a name beneath a new folder out.
type Skip<'a> = &'a dyn Fn(&Path) -> bool;

impl UndoLog {
    /// In path order, so a folder comes before what it holds.
    pub fn changes(&self, skip: Skip<'_>) -> io::Result<Vec<Changed>> {
        self.read_changes(skip, 0, |_, _| Ok(()))
    }

    /// Like `changes`, and shows `reader` each change with up to `most` bytes of the file that it left.
    pub fn read_changes(
        &self,
        skip: Skip<'_>,
        most: usize,
        mut reader: impl FnMut(&Changed, &[u8]) -> io::Result<()>,
    ) -> io::Result<Vec<Changed>> {
        let mut batch = Batch::new(most, &mut reader);
        self.walk(self.records.keys(), skip, &mut |Candidate { path, before, now, in_closed_folder }| {
            batch.add(path.to_owned(), before.clone(), (now != Entry::File).then(|| State::of(path)).transpose()?)?;
            if in_closed_folder { batch.flush() } else { Ok(()) }
        })?;
        batch.finish()
    }

    /// The changes at and beneath `paths` that `wanted` picks. Only a picked file is read, to see if it differs.
    pub fn changes_among(
        &self,
        paths: &BTreeSet<PathBuf>,
        skip: Skip<'_>,
        mut wanted: impl FnMut(Effect<'_>) -> bool,
    ) -> io::Result<Vec<Changed>> {
        let mut found = Vec::new();
        self.walk(paths.iter(), skip, &mut |Candidate { path, before, now, .. }| {
            if wanted(Effect { path, before: before.entry(), after: now }) {
                let after = State::of(path)?;
                found.extend((*before != after).then(|| Changed { path: path.into(), before: before.clone(), after }));
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn walk<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>, skip: Skip<'_>, visit: Visit<'_>) -> io::Result<()> {
        let roots: BTreeSet<&PathBuf> =
            paths.filter_map(|path| self.record_for(path)).map(|record| &record.path).collect();
        roots.into_iter().try_for_each(|path| {
            descend(
                Candidate { path, before: &self.records[path].state, now: entry_at(path)?, in_closed_folder: false },
                skip,
                visit,
            )
        })
    }
}

type Visit<'a> = &'a mut dyn FnMut(Candidate<'_>) -> io::Result<()>;

/// Visits a name and, if it is a new folder, all that it holds.
fn descend(candidate: Candidate<'_>, skip: Skip<'_>, visit: Visit<'_>) -> io::Result<()> {
    let (path, is_new_folder) =
        (candidate.path, candidate.now == Entry::Folder && candidate.before.entry() != Entry::Folder);
    let in_closed_folder = candidate.in_closed_folder;
    visit(candidate)?;
    if !is_new_folder {
        return Ok(());
    }
    // A step could close a folder to hide what it put there.
    let mode = path.symlink_metadata()?.permissions().mode() & 0o7777;
    let is_closed = mode & 0o500 != 0o500;
    let in_closed_folder = in_closed_folder || is_closed;
    let set_mode = |wanted: u32| {
        if is_closed { fs::set_permissions(path, PermissionsExt::from_mode(wanted)) } else { Ok(()) }
    };
    set_mode(mode | 0o500)?;
    let listed = fs::read_dir(path)?.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))));
    let visited = listed.collect::<io::Result<BTreeMap<_, _>>>()?.into_iter().try_for_each(|(name, kind)| {
        let child = path.join(name);
        if skip(&child) {
            return Ok(());
        }
        let now = if kind.is_file() { Entry::File } else { entry_at(&child)? };
        descend(Candidate { path: &child, before: &State::Absent, now, in_closed_folder }, skip, visit)
    });
    set_mode(mode).and(visited)
}
