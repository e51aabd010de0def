//! Every shortcut in the sandbox, each with a switch. None lets a step do more than it could without it.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FastPath {
    ReadCache,
    PlainReads,
    ScratchWrites,
    NewFolders,
    UmaskCache,
    SyncWakeUp,
    MoreThreads,
    KnownStarts,
}

impl FastPath {
    pub const NAMES: [(Self, &str); 8] = [
        (Self::ReadCache, "read-cache"),
        (Self::PlainReads, "plain-reads"),
        (Self::ScratchWrites, "scratch-writes"),
        (Self::NewFolders, "new-folders"),
        (Self::UmaskCache, "umask-cache"),
        (Self::SyncWakeUp, "sync-wake-up"),
        (Self::MoreThreads, "more-threads"),
        (Self::KnownStarts, "known-starts"),
    ];
}

/// All are on by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct FastPaths {
    disabled: u32,
    /// The witness threads that a step has whatever its load.
    pub least_threads: usize,
}

impl FastPaths {
    pub fn has(self, path: FastPath) -> bool {
        self.disabled & (1 << path as u32) == 0
    }
}

/// Reads the names to turn off, with commas between them, or `all`. The error is the name that is unknown.
impl FromStr for FastPaths {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let bits = |name: &str| match FastPath::NAMES.iter().find(|(_, known)| *known == name) {
            Some((path, _)) => Ok(1 << *path as u32),
            None if name == "all" => Ok(u32::MAX),
            None => Err(name.to_owned()),
        };
        let mut names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
        Ok(Self {
            disabled: names.try_fold(0, |disabled, name| bits(name).map(|bits| disabled | bits))?,
            least_threads: 1,
        })
    }
}
