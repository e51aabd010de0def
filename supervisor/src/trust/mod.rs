//! Whose word counts on a machine with no state: the signers and the ceiling of a branch that the change under
//! test cannot write.

mod base;
mod signed;

pub use base::Base;
pub use signed::{Signed, only_adds_signed_plan, require_signed};
