//! Formatting, lints and every test.

use crate::shell::{Result, cargo, planlock, run as execute};

/// Tests that build planlock itself. They run once, and not again for each kernel.
const SLOW: [&str; 2] = ["the_example_plan_builds_this_repository", "packages::"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Run the integration tests again with Landlock capped at each of these ABIs
    #[arg(long, value_delimiter = ',', default_value = "2,4")]
    abi: Vec<u8>,
}

pub fn run(arguments: &Arguments) -> Result {
    execute(&mut cargo(&["fmt", "--all", "--check"]))?;
    execute(&mut cargo(&["clippy", "--workspace", "--all-targets", "--locked", "--", "-D", "warnings"]))?;
    let program = planlock("dev")?;
    // A copy, since building the tests may replace the original while they run.
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("planlock");
    std::fs::copy(&program, &copy)?;
    execute(cargo(&["test", "--workspace", "--locked"]).env("PLANLOCK_BIN", &copy))?;

    // The same selection of targets, so that nothing is built again.
    let again = || {
        let mut test = cargo(&["test", "--workspace", "--locked", "--tests", "--"]);
        test.args(SLOW.map(|name| format!("--skip={name}"))).env("PLANLOCK_BIN", &copy);
        test
    };
    for abi in &arguments.abi {
        execute(again().env("PLANLOCK_MAX_ABI", abi.to_string()))?;
    }
    Ok(())
}
