//! What planlock keeps for a workspace: approvals and runs.

mod approvals;
mod folders;
mod ignore_record;
mod journal;
mod run_folder;
mod store;

pub use approvals::Approval;
pub use folders::{make_private, names_in, user_folder};
pub use ignore_record::rules_before;
pub use journal::Journal;
pub use run_folder::{RunFolder, Trust};
pub use store::Store;
