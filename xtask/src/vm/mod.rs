//! Runs integration tests on Debian's kernels in QEMU, with Yama on.

mod guest;
mod kernel;

use crate::shell::{self, Result};
use kernel::Series;
use std::path::PathBuf;
use std::process::{Command, Stdio};

#[derive(clap::Args)]
pub struct Arguments {
    /// A kernel series to boot; may be repeated
    #[arg(long, default_values = ["6.1", "6.12"])]
    kernel: Vec<Series>,
    /// A file in integration-tests/tests, without .rs; may be repeated
    #[arg(long, default_values = ["attempts", "honest_work"])]
    test: Vec<String>,
    /// How many processors the guest has
    #[arg(long, default_value_t = 2)]
    cpus: u8,
    /// For each test binary: a name filter, --skip and so on
    #[arg(last = true)]
    filter: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result {
    if !cfg!(target_arch = "x86_64") {
        return Err("the guest runs this machine's programs, so vm-test needs an x86-64 machine".into());
    }
    let job = guest::Job {
        planlock: shell::planlock("release")?,
        tests: build_tests(&arguments.test)?,
        filter: &arguments.filter,
        cpus: arguments.cpus,
    };
    let mut failed = Vec::new();
    for series in &arguments.kernel {
        if !guest::passes(&series.fetch()?, &job)? {
            failed.push(series.version());
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("the tests failed on Linux {}", failed.join(" and ")).into()) }
}

fn build_tests(names: &[String]) -> Result<Vec<PathBuf>> {
    let mut cargo = shell::cargo(&["test", "--workspace", "--no-run", "--message-format=json-render-diagnostics"]);
    cargo.args(names.iter().flat_map(|name| ["--test", name]));
    let messages = output(&mut cargo)?;
    let messages = serde_json::Deserializer::from_str(&messages).into_iter::<serde_json::Value>().flatten();
    let tests = messages.filter(|message| message["target"]["kind"][0] == "test");
    Ok(tests.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).collect())
}

fn output(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().map_err(|error| format!("{:?}: {error}", command.get_program()))?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
