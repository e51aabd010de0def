//! Where the fixed paths of the `base` profile lead. They are most of a step's paths, and depend on nothing in the run.

use crate::paths::way_to;
use sandbox_profiles::profile::Catalog;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// Enough for start-up. A later step or task must see a link that has moved, as `/etc/resolv.conf` does.
const LIFETIME: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct SystemPaths(OnceLock<(Instant, HashMap<OsString, Vec<PathBuf>>)>);

impl SystemPaths {
    /// For a thread that has time to spare.
    pub fn follow(&self) {
        let base = Catalog::default().get("base").unwrap_or_default();
        let fixed = base.path_entries().filter(|entry| entry.starts_with('/') && !entry.contains(['$', '*', '{']));
        let _ = self.0.set((Instant::now(), fixed.map(|entry| (entry.into(), way_to(entry.as_ref()))).collect()));
    }

    /// As [`way_to`]. It never waits for `follow`.
    pub fn way_to(&self, path: &Path) -> Vec<PathBuf> {
        let fresh = self.0.get().filter(|(since, _)| since.elapsed() < LIFETIME);
        fresh.and_then(|(_, known)| known.get(path.as_os_str()).cloned()).unwrap_or_else(|| way_to(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_found_at_start_up_lapses() {
        let (path, then) = (Path::new("/"), vec![PathBuf::from("/elsewhere")]);
        let found_at = |time: Instant| SystemPaths((time, HashMap::from([(path.into(), then.clone())])).into());
        assert_eq!(found_at(Instant::now() + Duration::from_secs(3600)).way_to(path), then);
        assert_eq!(found_at(Instant::now() - LIFETIME).way_to(path), [path]);
    }
}
