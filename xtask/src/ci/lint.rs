//! Formatting and clippy.

use crate::shell::{Result, built, cargo, run};

/// Checks the workspace of this manifest.
pub fn check(manifest: &str) -> Result {
    run(&mut cargo(&["fmt", "--all", "--check", "--manifest-path", manifest]))?;
    let mut clippy = cargo(&["clippy", "--workspace", "--all-targets", "--locked", "--manifest-path", manifest]);
    run(clippy.args(["--", "-D", "warnings"]).env("CARGO_TARGET_DIR", built("")))
}
