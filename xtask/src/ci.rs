//! Formatting, lints and every test.

use crate::shell::{Result, built, cargo, run as execute};
use std::os::unix::fs::PermissionsExt;

/// The tests of what the kernel enforces, which run again as on older kernels and in a container.
const CORE: [&str; 6] = ["attempts", "file_steps", "honest_work", "network", "review", "wall"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Run the core tests again with Landlock capped at each of these ABIs
    #[arg(long, value_delimiter = ',', default_value = "2,4")]
    abi: Vec<u8>,
}

pub fn run(arguments: &Arguments) -> Result {
    execute(&mut cargo(&["fmt", "--all", "--check"]))?;
    execute(&mut cargo(&["clippy", "--workspace", "--all-targets", "--locked", "--", "-D", "warnings"]))?;
    execute(&mut cargo(&["build", "--workspace", "--locked"]))?;
    // A copy, since building the tests may replace the original while they run.
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("planlock");
    std::fs::copy(built("debug").join("planlock"), &copy)?;
    execute(cargo(&["test", "--workspace", "--locked"]).env("PLANLOCK_BIN", &copy))?;

    let core = || {
        let mut test = cargo(&["test", "--workspace", "--locked"]);
        test.args(CORE.map(|name| format!("--test={name}"))).env("PLANLOCK_BIN", &copy);
        test
    };
    for abi in &arguments.abi {
        execute(core().env("PLANLOCK_MAX_ABI", abi.to_string()))?;
    }

    // A container's own filter answers mounts, namespaces and BPF first, so the witness never sees those attempts.
    let launcher = folder.path().join("like-docker");
    std::fs::copy(built("debug").join("like-docker"), &launcher)?;
    std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755))?;
    execute(core().args(["--", "--skip=gaining_privileges"]).env("PLANLOCK_TEST_LAUNCHER", &launcher))
}
