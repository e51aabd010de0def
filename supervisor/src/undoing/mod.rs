//! Undoes a run. The `undo` crate plans for every name as a file, and these modules plan again for those of git.
//!
//! Start from [`Undoing`]. It must not know about steps or the terminal.

mod checkout;
mod folders;
mod locks;
mod objects;
mod packed;
mod references;
mod reflogs;
mod rounds;
mod telling;

pub use rounds::{Undoing, roll_back};
pub use telling::report;
