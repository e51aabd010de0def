//! What can be done with a run after it has ended: read, verify, answer, undo, merge, prune.

mod merge;
mod past_runs;
mod recovery;

pub use merge::merge;
pub use past_runs::History;
pub use recovery::recover;
