//! Undo: the old state of each name, saved before its first change. Its cost follows the change, not the tree.
//!
//! The workspace is shared, so undo also tracks what the run left at each name, and keeps whatever it replaces.
//! Start from [`UndoLog`]. This crate must not know about steps, git or reports.

#![forbid(unsafe_code)]

mod changed;
mod changes;
mod companions;
mod copies;
mod durability;
pub mod handle;
mod inode;
mod left;
mod log;
mod plan;
mod put;
mod reconcile;
mod records;
mod recover;
mod restore;
mod state;
pub mod stored;
mod temporary;
mod trail;
mod version;

pub use changed::Changed;
pub use companions::Companion;
pub use copies::{Copies, Record};
pub use left::{Left, Seen, Turn, Writers};
pub use log::UndoLog;
pub use plan::{Plan, Step};
pub use put::{put, remove_tree};
pub use reconcile::Fate;
pub use records::Records;
pub use recover::recover;
pub use restore::{Restorer, Undone};
pub use state::{State, path_text};
pub use temporary::TemporaryNames;
pub use version::Version;
