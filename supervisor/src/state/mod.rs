//! What planlock keeps for a workspace: approvals and runs.

mod approvals;
mod folders;
mod ignore_record;
mod journal;
mod path_list;
mod run_folder;
mod store;

pub use approvals::Approval;
pub use folders::{make_private, names_in, user_folder};
pub use ignore_record::rules_before;
pub use journal::Journal;
pub use path_list::{read_paths, write_paths};
pub use run_folder::{RunFolder, Trust};
pub use store::Store;
