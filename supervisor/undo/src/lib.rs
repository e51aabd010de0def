//! Undo: the old state of each name, saved before its first change. Its cost follows the change, not the tree.
//!
//! Start from [`UndoLog`]. This crate must not know about steps, git or reports.

#![forbid(unsafe_code)]

mod changed;
mod changes;
pub mod handle;
mod later_edits;
mod log;
mod put;
mod records;
mod restore;
mod state;
pub mod stored;

pub use changed::Changed;
pub use log::UndoLog;
pub use put::{put, remove_tree};
pub use records::{Record, Records};
pub use state::{State, path_text};
