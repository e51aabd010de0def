//! The workspace's repository. Anything beyond finding it and reading `HEAD` is asked of the git program.

mod answers;
pub mod audit;
pub mod base_tree;
pub mod checkout;
mod command;
pub mod control_files;
pub mod conversion;
pub mod filters;
pub mod history;
mod hooks;
pub mod ignore;
pub mod index;
pub mod layout;
pub mod merge_file;
pub mod quarantine;
mod repository;
pub mod settings;
pub mod stored;
mod topic;
pub mod uncommitted;
pub mod untracked;
pub mod verified;

pub use answers::Answers;
pub use command::{Git, list, paths_in, program};
pub use repository::Repository;
