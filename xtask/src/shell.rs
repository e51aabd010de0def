//! Running other programs from a task.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in the repository")
}

pub fn cargo(arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments).current_dir(repository());
    // `cargo run` has set these, and ring is compiled again whenever one of them changes.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    cargo
}

/// Shows the command, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result {
    eprintln!("$ {command:?}");
    let status = command.status().map_err(|error| format!("{:?}: {error}", command.get_program()))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} ended with {status}").into()) }
}

/// What the command prints. Fails unless it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().map_err(|error| format!("{:?}: {error}", command.get_program()))?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// `PLANLOCK_BIN`, or a fresh build in this profile, `release` or `dev`. A release is linked statically, and
/// aligned for huge pages.
pub fn planlock(profile: &str) -> Result<PathBuf> {
    if let Some(given) = std::env::var_os("PLANLOCK_BIN") {
        return Ok(std::path::absolute(given)?);
    }
    // A debug build shares the workspace's dependencies. A release gets only the features that it needs.
    let line: &str = match profile {
        "dev" => "build --locked --workspace --bin planlock",
        _ => {
            "rustc --locked --release --package supervisor --bin planlock -- -C target-feature=+crt-static \
             -C link-arg=-Wl,-z,max-page-size=0x200000"
        }
    };
    run(&mut cargo(&Vec::from_iter(line.split(' '))))?;
    Ok(built(if profile == "dev" { "debug" } else { profile }).join("planlock"))
}

/// Where cargo puts what it builds.
pub fn built(folder: &str) -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| repository().join("target"), PathBuf::from).join(folder)
}
