//! Look-ups in a run's changes.

use crate::undo::Changed;
use std::path::Path;

/// `changes` are in path order.
pub fn has_changed(changes: &[Changed], path: &Path) -> bool {
    changes.binary_search_by(|change| change.path.as_path().cmp(path)).is_ok()
}
