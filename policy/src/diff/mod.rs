//! What changed between two versions of a plan.

mod content;
mod details;
mod lines;

pub use details::{Detail, Details, ReadTarget};
pub use lines::PlanDiff;
