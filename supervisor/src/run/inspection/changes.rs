//! Look-ups in a run's changes.

use std::path::Path;
use undo::Changed;

/// `changes` are in path order.
pub fn has_changed(changes: &[Changed], path: &Path) -> bool {
    changes.binary_search_by(|change| change.path.as_path().cmp(path)).is_ok()
}
