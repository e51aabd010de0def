//! What a step may leave for git to read, trust or run.

pub mod address;
pub mod config;
pub mod copy;
pub mod folder;
pub mod held;
mod keys;
mod programs;

pub use keys::{is_command, is_harmless, is_include, programs_in};
pub use programs::{commands_in, commits_in, is_sequencer_file, large_file_hash, names_commits};
