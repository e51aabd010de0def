//! Formatting, lints and every test.

use crate::shell::{Result, built, cargo, run as execute};

/// Two thirds of a pass. They run at each ABI, and not once more behind the container's restrictions.
const SLOWEST: [&str; 3] = ["the_example_plan_builds_this_repository", "racing_", "packages::"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Run the integration tests again with Landlock capped at each of these ABIs
    #[arg(long, value_delimiter = ',', default_value = "2,4")]
    abi: Vec<u8>,
}

pub fn run(arguments: &Arguments) -> Result {
    for manifest in ["Cargo.toml", "fuzz/Cargo.toml"] {
        execute(&mut cargo(&["fmt", "--all", "--check", "--manifest-path", manifest]))?;
        let mut clippy = cargo(&["clippy", "--workspace", "--all-targets", "--locked", "--manifest-path", manifest]);
        execute(clippy.args(["--", "-D", "warnings"]).env("CARGO_TARGET_DIR", built("")))?;
    }
    execute(&mut cargo(&["build", "--workspace", "--locked"]))?;
    // Copies, since building the tests may replace the originals while they run.
    let folder = tempfile::tempdir()?;
    for name in ["planlock", "like-docker"] {
        std::fs::copy(built("debug").join(name), folder.path().join(name))?;
    }
    let test = |selection: &[&str]| {
        let mut test = cargo(&["test", "--workspace", "--locked", "--no-fail-fast"]);
        test.args(selection).env("PLANLOCK_BIN", folder.path().join("planlock"));
        test
    };
    execute(&mut test(&[]))?;
    for abi in &arguments.abi {
        execute(test(&["--test", "*"]).env("PLANLOCK_MAX_ABI", abi.to_string()))?;
    }
    let mut in_container = test(&["--test", "*", "--"]);
    in_container.args(SLOWEST.iter().flat_map(|name| ["--skip", name]));
    execute(in_container.env("PLANLOCK_TEST_CONTAINER", folder.path().join("like-docker")))
}
