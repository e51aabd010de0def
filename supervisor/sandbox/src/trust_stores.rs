//! The files of trusted authorities that a step reads with the run's own added, for clients that heed no variable.

use egress::Inspection;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use undo::handle::read_plain;

const MOST_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct TrustStores {
    pub inspection: Arc<Inspection>,
    /// Real paths of PEM files. Java's `cacerts` and certifi's bundle are known by name.
    pub bundles: HashSet<PathBuf>,
}

impl TrustStores {
    pub(crate) fn has(&self, path: &Path) -> bool {
        self.bundles.contains(path) || path.ends_with("cacerts") || path.ends_with("certifi/cacert.pem")
    }

    pub(crate) fn content(&self, path: &Path) -> Option<Vec<u8>> {
        let (original, own) = (read_plain(path, MOST_BYTES).ok()??, self.inspection.certificate());
        Some(match path.ends_with("cacerts") {
            true => self.inspection.keystore(&original),
            false if original.starts_with(own.as_bytes()) => original,
            false => [&original, &b"\n"[..], own.as_bytes()].concat(),
        })
    }
}
