//! What the file broker keeps between one step's calls.

use super::cache::{EveryName, FolderCache};
use super::fifos::Fifos;
use super::locator::Locator;
use super::permits::Permits;
use super::spelling::{Name, Spelling, split};
use super::staged::Staged;
use super::umask::Umasks;
use crate::enforcer::Enforcer;
use crate::fast_path::{FastPath, FastPaths};
use crate::process::Tree;
use crate::spares::Spares;
use crate::spec::Spec;
use crate::vetter::Vetter;
use crate::wall::Coverage;
use nix::errno::Errno;
use policy::attempt::Caller;
use policy::verdict::Denial;
use std::collections::{BTreeSet, HashMap};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Files {
    pub locator: Locator,
    pub permits: Permits,
    /// Each program that the step executed, as named and as resolved. Kept only for `learn`.
    pub programs: Option<BTreeSet<PathBuf>>,
    pub(super) enforcer: Arc<Enforcer>,
    pub(super) coverage: Coverage,
    pub(super) cache: FolderCache,
    pub(super) fast_paths: FastPaths,
    pub(super) fifos: Fifos,
    pub umasks: Umasks,
    pub(super) vetter: Option<Arc<dyn Vetter>>,
    /// Files that the step is writing for protected paths, each with the stop that it has yet to pass.
    pub(super) staged: Vec<(PathBuf, Staged, Denial, Caller)>,
    /// See [`Spec::made_ahead`].
    pub(super) made_ahead: Vec<PathBuf>,
    /// Pseudo-terminals that the step made, pinned so that a reused number does not pass for one.
    pub(super) terminals: HashMap<PathBuf, OwnedFd>,
}

impl Files {
    pub fn new(spec: &Spec<'_>, enforcer: Arc<Enforcer>, tree: Tree, coverage: Coverage) -> Self {
        let fast_paths = spec.fast_paths;
        Self {
            locator: Locator::new(enforcer.clone(), tree),
            permits: Permits::new(enforcer.clone(), tree, spec),
            programs: spec.wider_wall.is_some().then(BTreeSet::new),
            enforcer,
            coverage,
            cache: FolderCache::new(fast_paths.has(FastPath::ReadCache)),
            fast_paths,
            fifos: Fifos::default(),
            umasks: Umasks::new(fast_paths.has(FastPath::UmaskCache)),
            vetter: spec.vetter.clone(),
            staged: Vec::new(),
            made_ahead: spec.made_ahead.clone(),
            terminals: HashMap::new(),
        }
    }

    /// The step goes on under another undo log, in which it has made nothing yet.
    pub fn begin_run(&mut self) {
        self.cache.clear();
        self.made_ahead.clear();
        self.permits.begin_run();
    }

    /// For when the step has ended. Nothing looks into the private folder, so these may go at any time.
    pub fn take_private_spares(&mut self) -> Spares {
        self.coverage.spares.split_off(self.enforcer.rules().private_folder())
    }

    /// A staged file is judged at the first call after it is closed, and no read may meet a dead caller's end of a FIFO.
    pub fn must_see_reads(&self) -> bool {
        !self.staged.is_empty() || self.fifos.has_waiters()
    }

    /// Whether the wall itself lets the step make, change or remove this name.
    pub(super) fn wall_writes(&mut self, name: &Name<'_>, follow: bool) -> bool {
        let Some(spelling) = self.fast_paths.has(FastPath::ScratchWrites).then(|| name.sure_spelling()).flatten()
        else {
            return false;
        };
        let writes = |folder: &Path| self.coverage.granted.writes(folder);
        let is_scratch: bool = (!follow
            && self.cache.holds(&self.enforcer.rules(), &spelling, EveryName::Scratch, writes))
            || (split(&spelling.normal).is_some_and(|(folder, _)| writes(folder))
                && matches!(spelling.exists(follow), Ok(()) | Err(Errno::ENOENT)));
        if is_scratch {
            self.permits.note_scratch(&spelling.normal);
        }
        is_scratch
    }

    /// Whether its folder is granted whole, and the run made it. A "no" may be cautious.
    pub(super) fn is_in_new_folder(&mut self, spelling: &Spelling<'_>) -> bool {
        let rules = self.enforcer.rules();
        let is_new = |folder: &Path| rules.files.grants_all_in(folder) && self.permits.undo().touch_if_new(folder);
        self.cache.holds(&rules, spelling, EveryName::NewAndGranted, is_new)
    }

    /// Call when a name has gone. The wall's grants and the step's claims belong to a file, not to its name.
    pub(super) fn forget(&mut self, path: &Path, was_folder: bool) {
        self.coverage.granted.lose(path);
        self.permits.forget(path);
        if was_folder {
            self.cache.clear();
        }
    }
}
