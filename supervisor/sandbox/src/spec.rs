//! What to run, and under which rules.

use crate::fast_path::FastPaths;
use crate::read_observer::ReadObserver;
use crate::vetter::Vetter;
use policy::files::FileRules;
use policy::network::NetworkRules;
use policy::scope::Limits;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use undo::{TemporaryNames, UndoLog};

/// All that decides one step's calls.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub files: FileRules,
    pub network: Arc<NetworkRules>,
    pub limits: Limits,
    /// Settings files that are served without their secrets.
    pub sanitized_files: HashMap<PathBuf, String>,
    pub private_tmp: PathBuf,
    /// Where spare inodes may be kept, if the private folder is on another mount than the workspace.
    pub homes_for_spares: Vec<PathBuf>,
    /// Gives `/etc/passwd` as a user look-up is to see it.
    pub passwd: Option<Arc<dyn ReadObserver>>,
    pub read_observer: Option<Arc<dyn ReadObserver>>,
}

impl Rules {
    /// Holds the step's `HOME` and `TMPDIR`, and is removed when the run ends.
    pub(crate) fn private_folder(&self) -> &Path {
        self.private_tmp.parent().unwrap_or(&self.private_tmp)
    }

    /// cargo searches parent folders, finds the user's real settings by name, and fails if it cannot read them.
    pub(crate) fn has_sanitized_file_above(&self) -> bool {
        self.sanitized_files.keys().any(|file| {
            file.ends_with(".cargo/config.toml")
                && file.ancestors().nth(2).is_some_and(|folder| self.files.places.workspace.starts_with(folder))
        })
    }
}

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
    /// For `TIOCSCTTY` in the step's new session.
    pub controlling_tty: Option<OwnedFd>,
    pub rules: Arc<Rules>,
    /// For `learn`: a wall wider than the rules, whose attempts are then allowed one by one.
    pub wider_wall: Option<FileRules>,
    pub abi: u8,
    pub fast_paths: FastPaths,
    pub undo: Arc<Mutex<UndoLog>>,
    /// Without one, no protected path changes unless a step names it.
    pub vetter: Option<Arc<dyn Vetter>>,
    /// Granted folders that planlock made ahead, and that are still empty. The step's own `mkdir` must not fail on them.
    pub made_ahead: Vec<PathBuf>,
    pub temporary_names: Arc<Mutex<TemporaryNames>>,
    /// Stay held until the last process is dead, even if the supervisor is killed.
    pub locks: &'a [BorrowedFd<'a>],
}
