//! What to run, and under which rules.

use crate::fast_path::FastPaths;
use crate::rules::Rules;
use crate::spares::EarlySpares;
use crate::vetter::Vetter;
use caps::{CapSet, Capability, CapsHashSet};
use policy::files::FileRules;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use undo::{TemporaryNames, UndoLog};

pub struct Spec<'a> {
    /// For the notes and hosts in [`crate::Finished`].
    pub step: &'a str,
    pub program: &'a Path,
    pub arguments: &'a [OsString],
    pub environment: &'a BTreeMap<OsString, OsString>,
    /// The working folder.
    pub folder: &'a Path,
    /// Replacements for descriptors 0 to 2. The others are inherited.
    pub stdio: [Option<OwnedFd>; 3],
    /// Descriptors above 2 that the step gets under their own numbers.
    pub passed: &'a [RawFd],
    /// For `TIOCSCTTY` in the step's new session.
    pub controlling_tty: Option<OwnedFd>,
    pub rules: Arc<Rules>,
    /// For `learn`: a wall wider than the rules, whose attempts are then allowed one by one.
    pub wider_wall: Option<FileRules>,
    pub abi: u8,
    /// For root in another user's workspace: it passes permission bits as it does outside. The wall holds as ever.
    pub overrides_permissions: bool,
    pub fast_paths: FastPaths,
    pub undo: Arc<Mutex<UndoLog>>,
    /// Without one, no protected path changes unless a step names it.
    pub vetter: Option<Arc<dyn Vetter>>,
    /// Granted folders that planlock made ahead, and that are still empty. The step's own `mkdir` must not fail on them.
    pub made_ahead: Vec<PathBuf>,
    pub spares: &'a EarlySpares,
    pub temporary_names: Arc<Mutex<TemporaryNames>>,
    /// Stay held until the last process is dead, even if the supervisor is killed.
    pub locks: &'a [BorrowedFd<'a>],
}

impl Spec<'_> {
    /// What the step and its broker keep of planlock's own.
    pub(crate) fn capabilities(&self) -> CapsHashSet {
        let wanted =
            [Capability::CAP_DAC_OVERRIDE, Capability::CAP_FOWNER].into_iter().filter(|_| self.overrides_permissions);
        wanted.filter(|one| caps::has_cap(None, CapSet::Permitted, *one).is_ok_and(|has| has)).collect()
    }
}
