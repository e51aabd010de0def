//! Undo and recover in a workspace that others share.

#[macro_use]
extern crate integration_tests;

mod git;
mod obstacles;
mod random;
mod recovery;
mod session;
mod sharing;

use integration_tests::harness::main;
