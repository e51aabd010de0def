//! Where a relative path starts. That is the dearest part of a read, and `grep`, `cat` and `cp` ask it of one folder
//! many times in a row.
//!
//! Every call that can change a thread's current folder, or give one of [`LOW_DESCRIPTORS`] to a folder, is watched. An
//! open cannot return the descriptor that it starts from. So a start stays the same for as long as the step does nothing
//! but open paths from it, unless a second thread has a call under way or someone outside the step moves the folder.

use super::proc_links::{ProcLink, has_one_thread};
use crate::call::Call;
use sandbox_profiles::filter::{LOW_DESCRIPTORS, WATCHES_STARTS};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Counting threads costs as much as a look-up, so it waits until this many opens have come in a row.
const PATIENCE: u32 = 3;
/// For so long, a move by someone outside the step can go unnoticed.
const LIFETIME: Duration = Duration::from_millis(10);

/// One witness thread's own.
pub struct Starts {
    remembers: bool,
    /// The next call, if the row goes on. The kernel numbers a step's calls in order.
    expected: Option<(u64, ProcLink)>,
    row: u32,
    kept_since: Option<Instant>,
    path: PathBuf,
}

impl Starts {
    pub fn new(remembers: bool) -> Self {
        Self { remembers: remembers && WATCHES_STARTS, expected: None, row: 0, kept_since: None, path: PathBuf::new() }
    }

    /// For an open of a relative path, and no other call. `fd` is `AT_FDCWD` unless all opens are watched.
    pub(super) fn of_open(&mut self, call: &Call, fd: i32) -> nix::Result<&Path> {
        let (id, link): (u64, ProcLink) = (call.notification.id, ProcLink { thread: Some(call.thread()), fd });
        let goes_on: bool = self.expected.replace((id.wrapping_add(1), link)) == Some((id, link));
        if !goes_on || self.kept_since.is_some_and(|since| since.elapsed() > LIFETIME) {
            (self.row, self.kept_since) = (0, None);
        }
        if self.kept_since.is_none() {
            self.row = self.row.saturating_add(1);
            let is_watched: bool = fd == libc::AT_FDCWD || LOW_DESCRIPTORS.contains(&fd);
            let may_keep: bool = self.remembers && is_watched && self.row == PATIENCE && has_one_thread(call.thread());
            link.read(&mut self.path)?;
            self.kept_since = may_keep.then(Instant::now);
        }
        Ok(&self.path)
    }
}
