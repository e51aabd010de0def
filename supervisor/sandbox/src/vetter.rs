//! The judge of what a protected path may come to hold.

use crate::rules::Rules;
use policy::attempt::Caller;
use policy::files::vetting::{Content, Vetted};
use std::path::Path;

/// Is called on the witness thread, with real paths that only their protection closes to the step.
pub trait Vetter: Send + Sync {
    /// Whether any file could pass here. If not, the step is stopped as it opens the path.
    fn may_take_a_file(&self, rules: &Rules, path: &Path) -> bool;

    /// The path still holds what it did. If `next` passes, exactly that takes its place.
    fn vet(&self, rules: &Rules, path: &Path, next: &Content, caller: &Caller) -> Vetted;
}
