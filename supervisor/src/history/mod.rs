//! What can be done with a run after it has ended: read, verify, answer, undo, merge, prune.

mod branch;
mod draft;
mod merge;
mod past_runs;
mod previewed;
mod recovery;
mod three_way;

pub use branch::merge_to_branch;
pub use merge::merge;
pub use past_runs::History;
pub use recovery::recover;
