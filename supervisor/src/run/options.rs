//! What a caller may choose about a run.

use std::path::PathBuf;

/// How to run a plan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Never ask, even on a terminal.
    pub unattended: bool,
    /// Begin a preview with the work that is modified, staged or untracked, and not with `HEAD` alone.
    pub uncommitted: bool,
    /// The planlock program to put on each step's `PATH`, for `ask` and `request`.
    pub helper: Option<PathBuf>,
    /// Refuse each attempt and let the step go on. The run still fails when the step ends. This is for
    /// testing the sandbox itself: the planlock program has no switch for it.
    pub keep_going: bool,
    /// The process exits after this run.
    pub(crate) is_last: bool,
    /// The private folder of the CI job that this run is.
    pub(crate) job_folder: Option<PathBuf>,
}
