//! A record of what a step's Landlock grants cover.

use super::granted::Granted;
use crate::spares::Spares;
use std::sync::Arc;
use undo::handle::Handle;

/// What the kernel lets the step do with no help from the broker.
#[derive(Debug, Default)]
pub struct Coverage {
    pub abi: u8,
    /// Whether reads go to the witness: the scope asks for that, or the step may read what the wall does not cover.
    pub watches_reads: bool,
    pub spares: Spares,
    pub granted: Arc<Granted>,
    /// Single files by identity, each with whether it is for writing.
    pub(super) files: Vec<((u64, u64), bool)>,
    /// Granted files that must stay open for their rules to last.
    pub pins: Vec<std::os::fd::OwnedFd>,
}

impl Coverage {
    pub fn opens(&self, file: &Handle, to_write: bool) -> bool {
        self.files.contains(&(file.identity(), to_write))
    }
}
