//! During a preview, the ways in which a step could still get to the real tree.

use crate::relocation::{Relocation, python_source};
use egress::lock;
use sandbox::ReadObserver;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use undo::handle::Handle;

#[derive(Debug)]
pub struct RealTree {
    root: PathBuf,
    checkout: PathBuf,
    read: Mutex<BTreeSet<PathBuf>>,
}

impl RealTree {
    pub fn new(root: &Path, checkout: &Path) -> Self {
        Self { root: root.to_owned(), checkout: checkout.to_owned(), read: Mutex::default() }
    }

    /// The files in it that steps have read or executed.
    pub fn take_read(&self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut *lock(&self.read))
    }

    fn relocated(&self, file: &Path) -> Option<Vec<u8>> {
        let found = Handle::exact(file).ok().filter(|found| found.kind() == libc::S_IFREG)?;
        let file = std::fs::File::open(found.pinned_path()).ok()?;
        Relocation { from: &self.root, to: &self.checkout }.content(&file).ok()?
    }
}

impl ReadObserver for RealTree {
    fn note(&self, path: &Path) {
        if path.starts_with(&self.root) && path.is_file() {
            lock(&self.read).insert(path.to_owned());
        }
    }

    /// An environment outside the repository is not copied, and its editable installs name the real tree.
    fn substitute(&self, path: &Path) -> Option<Vec<u8>> {
        match python_source(path) {
            // Python takes empty bytecode for damaged, and reads the source.
            Some(source) if is_editable_install(&source) => self.relocated(&source).map(|_| Vec::new()),
            None if is_editable_install(path) => self.relocated(path),
            _ => None,
        }
    }
}

fn is_editable_install(file: &Path) -> bool {
    let is_installed = |folder: &Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    let leads = |name: &str| {
        name.ends_with(".pth") || name.ends_with(".egg-link") || (name.starts_with('_') && name.contains("editable"))
    };
    file.parent().is_some_and(is_installed) && file.file_name().and_then(|name| name.to_str()).is_some_and(leads)
}
