//! Where the fixed paths of the `base` profile lead. They are most of a step's paths, and depend on nothing in the run.

use crate::paths::way_to;
use sandbox_profiles::profile::Catalog;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Default)]
pub struct SystemPaths(OnceLock<HashMap<OsString, Vec<PathBuf>>>);

impl SystemPaths {
    /// For a thread that has time to spare.
    pub fn follow(&self) {
        let base = Catalog::default().get("base").unwrap_or_default();
        let fixed = base.path_entries().filter(|entry| entry.starts_with('/') && !entry.contains(['$', '*', '{']));
        let _ = self.0.set(fixed.map(|entry| (entry.into(), way_to(entry.as_ref()))).collect());
    }

    /// As [`way_to`]. It never waits for `follow`.
    pub fn way_to(&self, path: &Path) -> Vec<PathBuf> {
        self.0.get().and_then(|known| known.get(path.as_os_str()).cloned()).unwrap_or_else(|| way_to(path))
    }
}
