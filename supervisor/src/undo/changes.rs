//! The net change since the log began.

use super::state::open_own;
use super::{State, UndoLog, path_text};
use crate::handle::Handle;
use policy::files::{Effect, Entry};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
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

impl UndoLog {
    /// In path order, so a folder comes before what it holds. `skip` leaves out what is beneath a new folder.
    pub fn changes(&self, skip: &dyn Fn(&Path) -> bool) -> io::Result<Vec<Changed>> {
        self.changes_among(&self.records.keys().cloned().collect(), skip)
    }

    pub fn changes_among(&self, paths: &BTreeSet<PathBuf>, skip: &dyn Fn(&Path) -> bool) -> io::Result<Vec<Changed>> {
        let roots: BTreeSet<&PathBuf> =
            paths.iter().filter_map(|path| self.record_for(path)).map(|record| &record.path).collect();
        let mut found = Vec::new();
        for record in roots.into_iter().map(|path| &self.records[path]) {
            compare(record.path.clone(), record.state.clone(), skip, &mut found)?;
        }
        Ok(found)
    }
}

fn compare(path: PathBuf, before: State, skip: &dyn Fn(&Path) -> bool, found: &mut Vec<Changed>) -> io::Result<()> {
    let after = State::of(&path)?;
    let new_folder = match after {
        State::Folder { mode } if before.entry() != Entry::Folder => Some(mode),
        _ => None,
    };
    if before != after {
        found.push(Changed { path: path.clone(), before, after });
    }
    let Some(mode) = new_folder else { return Ok(()) };
    // A step could close a folder to hide what it put there.
    let set_mode = |wanted: u32| {
        if mode & 0o500 == 0o500 { Ok(()) } else { fs::set_permissions(&path, PermissionsExt::from_mode(wanted)) }
    };
    set_mode(mode | 0o500)?;
    let children = fs::read_dir(&path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<BTreeSet<PathBuf>>>()?;
    let compared = children
        .into_iter()
        .filter(|child| !skip(child))
        .try_for_each(|child| compare(child, State::Absent, skip, found));
    set_mode(mode).and(compared)
}
