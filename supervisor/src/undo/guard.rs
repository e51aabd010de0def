//! Keeps undo from overwriting an edit that came after the run.

use super::restore::STAGING;
use super::{Changed, LOG, State, UndoLog, remove_tree};
use crate::state::Versioned;
use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const SEAL: &str = "after.json";
const BEGUN: &str = "undoing";

impl UndoLog {
    /// Records how the run left things.
    pub fn seal(&self, changes: &[Changed]) -> io::Result<()> {
        if self.is_empty() { Ok(()) } else { Versioned::new(changes).write(&self.folder.join(SEAL)) }
    }

    pub fn sealed(&self) -> io::Result<Option<Vec<Changed>>> {
        Versioned::read(&self.folder.join(SEAL))
    }

    pub fn unseal(&self) -> io::Result<()> {
        remove_tree(&self.folder.join(SEAL))
    }

    /// Forgets names that the run touched and left as they were: a later edit to one is not undo's business.
    pub fn narrow_to_seal(&mut self) -> io::Result<()> {
        if let Some(sealed) = self.sealed()? {
            let changed: std::collections::HashSet<PathBuf> = sealed.into_iter().map(|change| change.path).collect();
            self.records.retain(|path, _| changed.contains(path));
        }
        Ok(())
    }

    /// Names that someone else has changed since the run. A run that crashed left no seal, so there the time
    /// decides: `lock` was stamped when its last process died.
    pub fn later_edits(&self, lock: &Path) -> io::Result<Vec<PathBuf>> {
        let begun = self.folder.join(BEGUN).exists();
        let mut now = self.changes(&|_| false)?;
        now.retain(|change| {
            !(change.path.ends_with(STAGING) || (begun && change.after.entry() != policy::files::Entry::File))
        });
        let Some(sealed) = self.sealed()? else {
            let changed_at = |path: &Path| {
                path.symlink_metadata().map(|about| (about.ctime(), about.ctime_nsec())).unwrap_or_default()
            };
            let ended = changed_at(lock).max(changed_at(&self.folder.join(LOG)));
            // planlock's own write of a step's `content` comes after any stamp, but its source is still there.
            let own_write = State::of(&lock.join("content"))?;
            let is_own = |state: &State| matches!((state, &own_write), (State::File { sha256, .. }, State::File { sha256: own, .. }) if sha256 == own);
            return Ok(now
                .into_iter()
                .filter(|change| !is_own(&change.after))
                .filter(|change| !change.effect().is_folder() && changed_at(&change.path) > ended)
                .map(|change| change.path)
                .collect());
        };
        let left: HashMap<&Path, &State> = sealed.iter().map(|change| (change.path.as_path(), &change.after)).collect();
        Ok(now
            .into_iter()
            .filter(|change| left.get(change.path.as_path()) != Some(&&change.after))
            .map(|change| change.path)
            .collect())
    }

    /// Restores everything, and then discards the log.
    pub fn undo(&mut self) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        // On a full disk the marker cannot be written, and the undo matters more.
        let _ = std::fs::write(self.folder.join(BEGUN), "");
        for folder in self.records.keys().filter_map(|path| path.parent()).collect::<std::collections::BTreeSet<_>>() {
            super::put(&folder.join(STAGING), &State::Absent, None)?;
        }
        self.restore_all()?;
        (self.file, self.written) = (None, 0);
        self.records.clear();
        remove_tree(&self.folder.join(LOG)).and_then(|()| remove_tree(&self.folder))
    }
}
