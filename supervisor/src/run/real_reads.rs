//! A preview that read the real tree's copy of a file that it changed has not tested its change.

use super::agreement::Agreement;
use super::recorder::Recorder;
use crate::error::{Context, Result};
use crate::paths::first_ten;
use crate::relocation::{Relocation, python_source};
use policy::report::Event;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use undo::Changed;

/// Whether that happened, before the change or after it. If so, the run is given the reason.
pub fn missed_change(changes: &[&Changed], agreement: &Agreement, recorder: &mut Recorder) -> Result<bool> {
    let locations = &agreement.grants.locations;
    let Some(((real, copy), tree)) = locations.repositories().zip(locations.real_tree.as_ref()) else {
        return Ok(false);
    };
    // A parked run goes on in another process.
    let file = recorder.folder.path.join("real-reads.json");
    let mut read = BTreeSet::from_iter(crate::state::read_paths(&file).at("read", &file)?);
    read.extend(tree.take_read());
    if read.is_empty() || recorder.is_violated() {
        return Ok(false);
    }
    crate::state::write_paths(&file, &read).at("write", &file)?;

    let (relocation, rules) = (Relocation { from: &real.root, to: &copy.root }, agreement.plan_rules()?);
    let changed: HashSet<&Path> = changes.iter().map(|change| change.path.as_path()).collect();
    let modified = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    // Scratch space has no list of changes, but it was copied with its times.
    let is_changed = |original: &PathBuf| {
        relocation.path(original).is_some_and(|own| {
            changed.contains(own.as_path())
                || (rules.files.scratch.contains(&own) && modified(&own) != modified(original))
        })
    };
    // Python does not open a module whose bytecode is up to date.
    let sources: BTreeSet<PathBuf> = read.into_iter().map(|path| python_source(&path).unwrap_or(path)).collect();
    let missed: Vec<PathBuf> = sources.into_iter().filter(is_changed).filter(|path| path.is_file()).collect();
    if !missed.is_empty() {
        recorder.record(Event::Blocked {
            reason: format!(
                "the preview changed {}, but a step read the real workspace's copy, so the change was not what ran",
                first_ten(&missed, &agreement.project().root)
            ),
            action: format!(
                "have the step, and the programs and settings that it uses, name files by relative paths and not \
                 under {}; or work in place, with `planlock run`",
                real.root.display()
            ),
        });
    }
    Ok(!missed.is_empty())
}
