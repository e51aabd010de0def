//! The plan, as its file spells it.

mod document;
mod hosts;
mod model;
mod shape;
mod validate;

pub use crate::action::Action;
pub use document::{Document, MAX_BYTES, schema};
pub use model::{
    Answer, Criterion, EvidenceClaims, IntendedWidening, InvariantClaims, Kind, Plan, Roadmap, Step, StepIds,
};
pub use validate::{MAX_STEPS, check_run_id};
