//! How a step ended, or why it could not be run.

use crate::sys::{Reaper, Stage};
use nix::errno::Errno;
use policy::attempt::Note;
use policy::report::HostUse;
use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::thread::JoinHandle;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// An attempt stopped the run.
    Stopped,
    Parked,
    Limit(Limit),
    /// By this signal.
    Interrupted(i32),
    /// The supervisor could not keep its promises, and ended the step.
    Broken(String),
    /// The witness could not judge a call, for this reason. The call was refused, and may have been an attempt.
    Unjudged(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Seconds(NonZeroU64),
    MemoryMb(NonZeroU64),
    FileMb(NonZeroU64),
    Processes(NonZeroU64),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seconds(most) => write!(f, "limits.seconds ({most})"),
            Self::MemoryMb(most) => write!(f, "limits.memoryMb ({most})"),
            Self::FileMb(most) => write!(f, "limits.fileMb ({most})"),
            Self::Processes(most) => write!(f, "limits.processes ({most})"),
        }
    }
}

/// A step's helpers, which are about to exit. Dropping this waits for them.
pub struct Remains {
    pub(crate) _reaper: Reaper,
    pub(crate) witness: Option<JoinHandle<()>>,
}

impl Drop for Remains {
    fn drop(&mut self) {
        let _ = self.witness.take().map(JoinHandle::join);
    }
}

pub struct Finished {
    pub remains: Remains,
    pub ending: Ending,
    pub notes: Vec<Note>,
    pub hosts: Vec<HostUse>,
    /// Of `scope.network`.
    pub entries_used: Vec<String>,
    pub requests: egress::Requests,
    /// For the person: where the step's result may differ from a bare one.
    pub warnings: Vec<String>,
    /// Listed only under a wider wall.
    pub programs: BTreeSet<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the command holds a NUL")]
    NulInCommand,
    #[error("Landlock refused the rules: {0}")]
    Landlock(String),
    #[error("cannot start a process: {0}")]
    Spawn(Errno),
    #[error("another seccomp listener already watches this process, and the kernel allows one")]
    ListenerTaken,
    #[error("the sandbox could not be raised ({0:?}: {1})")]
    Confine(Stage, Errno),
    /// The only error after which the step may have run.
    #[error("{0} failed: {1}")]
    Lost(&'static str, Errno),
}
