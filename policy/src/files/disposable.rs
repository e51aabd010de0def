//! Which new names nobody means to keep.

use crate::pathset::PathSet;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

/// What the commit that a run starts from says about a path. No step can change the answers.
pub trait BaseCommit: Debug + Send + Sync {
    fn ignores(&self, path: &Path, is_folder: bool) -> bool;
    fn tracks(&self, path: &Path) -> bool;
}

/// The protected paths, for a scope that grants no write. Finding them takes git, so that waits until it matters.
pub trait LateProtection: Debug + Send + Sync {
    fn paths(&self) -> &PathSet;
}

#[derive(Clone, Debug, Default)]
pub struct Disposable {
    /// What the profiles list as temporary.
    pub listed: PathSet,
    pub base: Option<Arc<dyn BaseCommit>>,
    pub late_protection: Option<Arc<dyn LateProtection>>,
}

impl Disposable {
    /// Whether the path is protected after all, or lies above one that is.
    pub(super) fn is_barred(&self, path: &Path) -> bool {
        self.late_protection.iter().map(|late| late.paths()).any(|set| set.contains(path) || set.has_base_below(path))
    }

    pub fn covers(&self, path: &Path, is_folder: bool) -> bool {
        match &self.base {
            Some(base) => (self.listed.contains(path) || base.ignores(path, is_folder)) && !base.tracks(path),
            None => self.listed.contains(path),
        }
    }
}
