//! Real projects' own builds and tests, bare and under planlock, compared test for test.

mod project;
mod results;
mod source;

use crate::shell::{self, Result};
use project::Project;
use results::Results;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// As nobody, with no other process and no network in sight.
const ISOLATE: &str = "chown -R nobody . \"$XDG_STATE_HOME\" \"$XDG_CACHE_HOME\" && ip link set lo up &&
    HOME=$XDG_CACHE_HOME PATH=/usr/bin:/bin setpriv --reuid nobody --regid nogroup --clear-groups \"$@\"";

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the subset that CI runs
    #[arg(long)]
    quick: bool,
    /// Keep downloads and logs here; not inside a project, whose settings the tools would find
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Only these projects or toolchains
    only: Vec<String>,
}

/// Where projects are downloaded and run.
struct Site {
    root: PathBuf,
    planlock: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result {
    let temporary =
        tempfile::Builder::new().prefix("compat-").permissions(PermissionsExt::from_mode(0o755)).tempdir()?;
    let root = std::path::absolute(arguments.keep.as_deref().unwrap_or(temporary.path()))?;
    // A copy, which an unprivileged user can reach.
    let site = Site { planlock: temporary.path().join("planlock"), root };
    fs::create_dir_all(&site.root)?;
    fs::copy(shell::planlock("dev")?, &site.planlock)?;

    let is_named = |project: &Project| {
        arguments.only.iter().any(|name| project.name == *name || project.toolchain.split('-').next() == Some(name))
    };
    let mut projects = project::all()?;
    projects.retain(|project| (project.quick || !arguments.quick) && (arguments.only.is_empty() || is_named(project)));
    if projects.is_empty() {
        return Err("no project has that name; see xtask/src/compat/projects.toml".into());
    }
    println!(
        "| project | tools | scope | tests | pass bare | differ | left out |\n| --- | --- | --- | --- | --- | --- | --- |"
    );
    let mut failed = Vec::new();
    for project in &projects {
        if !project.from.is_available() && std::env::var_os("CI").is_none() {
            println!("| {} {} | skipped: it is pinned to Debian 12 | | | | | |", project.name, project.version);
        } else if let Err(error) = site.compare(project) {
            eprintln!("{}: {error}", project.name);
            failed.push(project.name.as_str());
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("not the same under planlock: {}", failed.join(", ")).into()) }
}

impl Site {
    fn compare(&self, project: &Project) -> Result {
        let pristine = source::prepared(project, &self.root)?;
        let (bare_status, bare) = self.test(project, &pristine, false)?;
        let (status, sandboxed) = self.test(project, &pristine, true)?;
        let differences = bare.differences(&sandboxed);
        println!(
            "| {} {} | {} | `{}` | {} | {} | {} | {} |",
            project.name,
            project.version,
            project.tools,
            project.flags().join(" "),
            bare.count(),
            bare.passed(),
            differences.len(),
            project.left_out().count(),
        );
        if bare.passed() > 0 && differences.is_empty() && status == bare_status {
            return Ok(());
        }
        let log = String::from_utf8_lossy(&fs::read(self.log(project, true))?).into_owned();
        let ending: Vec<&str> = log.lines().skip(log.lines().count().saturating_sub(12)).collect();
        let shown = differences[..differences.len().min(30)].join("\n");
        Err(format!("exit {bare_status} bare, {status} under planlock\n{shown}\n{}", ending.join("\n")).into())
    }

    fn log(&self, project: &Project, sandboxed: bool) -> PathBuf {
        self.root.join(format!("{}.{}.log", project.name, if sandboxed { "planlock" } else { "bare" }))
    }

    /// Both sides start from the same files at the same path.
    fn test(&self, project: &Project, pristine: &Path, sandboxed: bool) -> Result<(i32, Results)> {
        let own = self.root.join(&project.toolchain);
        let [work, state, cache] = ["work", "state", "cache"].map(|name| own.join(name));
        [&state, &cache].into_iter().try_for_each(fs::create_dir_all)?;
        source::script(&own, "rm -rf work && cp -a \"$1\" work", &[&pristine.to_string_lossy()])?;

        let (planlock, script) = (self.planlock.to_string_lossy(), project.script());
        let mut words: Vec<&str> = Vec::new();
        if project.isolated {
            words.extend(["unshare", "--net", "--ipc", "--pid", "--fork", "--mount-proc", "sh", "-c", ISOLATE, "sh"]);
        }
        if sandboxed {
            words.extend([&planlock, "wrap", "--unattended"].into_iter().chain(project.flags()).chain(["--"]));
        }
        words.extend(["sh", "-ec", &script]);
        let log = File::create(self.log(project, sandboxed))?;
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&work).env("XDG_STATE_HOME", state).env("XDG_CACHE_HOME", cache);
        // Some projects choose their tests by CI, which a step does not get.
        command.env_remove("CI");
        let status = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?;
        let output = String::from_utf8_lossy(&fs::read(self.log(project, sandboxed))?).into_owned();
        Ok((status.code().unwrap_or(-1), Results::read(&project.results, &output, &work)?))
    }
}
