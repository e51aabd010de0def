//! What a run leaves for git: the things that a later `git` command would execute, check out or trust.
//!
//! None of this is asked after a violation, when the repository is as a hostile step left it.

mod changes;
mod delivered;
mod destination;
mod executed;
mod inspector;
mod merged;
mod stored;
mod uncovered;
mod versions;

pub use delivered::judge_commits;
pub use destination::Destination;
pub use inspector::Inspection;
pub use merged::Merge;
