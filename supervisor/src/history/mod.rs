//! What can be done with a run after it has ended: read, verify, answer, undo, merge, prune.

mod merge;
mod past_runs;

pub use merge::merge;
pub use past_runs::History;
