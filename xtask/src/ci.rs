//! Formatting, lints and every test.

use crate::shell::{Result, cargo, planlock, repository, run as execute};
use std::process::Command;

/// These build or install whole projects. They run once, and not again for each kernel.
const SLOW: [&str; 4] = ["main_job", "packages", "installs", "dist"];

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

    let again = || -> Result<Command> {
        let mut test = cargo(&["test", "--workspace", "--locked"]);
        for entry in std::fs::read_dir(repository().join("integration-tests/tests"))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            test.args(
                name.strip_suffix(".rs").filter(|name| !SLOW.contains(name)).map(|name| format!("--test={name}")),
            );
        }
        test.env("PLANLOCK_BIN", &copy);
        Ok(test)
    };
    for abi in &arguments.abi {
        execute(again()?.env("PLANLOCK_MAX_ABI", abi.to_string()))?;
    }
    Ok(())
}
