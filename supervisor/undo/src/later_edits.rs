//! Keeps undo from overwriting an edit that came after the run.

use crate::changed::Changed;
use crate::changes;
use crate::put::STAGING;
use crate::records::{LOG, Records};
use crate::state::State;
use policy::files::Entry;
use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// This file marks an undo that has begun.
pub const BEGUN: &str = "undoing";

/// A run that crashed left no final state, so there the time decides: `lock` was stamped when its last process died.
pub fn find(log: &Records, final_state: Option<Vec<Changed>>, lock: &Path) -> io::Result<Vec<PathBuf>> {
    let begun = log.folder.join(BEGUN).exists();
    let mut now = changes::all(log, &|_| false, 0, &mut |_, _| Ok(()))?;
    now.retain(|change| !(change.path.ends_with(STAGING) || (begun && change.after.entry() != Entry::File)));
    let Some(final_state) = final_state else {
        let changed_at =
            |path: &Path| path.symlink_metadata().map(|about| (about.ctime(), about.ctime_nsec())).unwrap_or_default();
        let ended = changed_at(lock).max(changed_at(&log.folder.join(LOG)));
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
    let left: HashMap<&Path, &State> =
        final_state.iter().map(|change| (change.path.as_path(), &change.after)).collect();
    Ok(now
        .into_iter()
        .filter(|change| left.get(change.path.as_path()) != Some(&&change.after))
        .map(|change| change.path)
        .collect())
}
