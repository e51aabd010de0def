//! The Landlock half of the wall. The seccomp half is `sandbox_profiles::filter`.

mod build;
mod coverage;
mod entries;
mod granted;

pub use build::{build, existing};
pub use coverage::Coverage;
pub use granted::Granted;
