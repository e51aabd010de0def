//! The one answer that this crate gives about a call, a look-up or a change.

mod judgement;
mod rule;
mod target;

pub use judgement::{Denial, Verdict};
pub(crate) use rule::SEARCH_SUFFIX;
pub use rule::{ProbeKind, Rule};
pub use target::Target;
