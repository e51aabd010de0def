//! Runs a project's own build, lint and test commands on both sides.

use super::project::Project;
use super::results::Results;
use super::{Tally, checkout, ending, source};
use crate::shell::Result;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// As nobody, with no other process and no network in sight.
const ISOLATE: &str = "chown -R nobody . \"$XDG_STATE_HOME\" \"$XDG_CACHE_HOME\" && ip link set lo up &&
    HOME=$XDG_CACHE_HOME PATH=/usr/bin:/bin setpriv --reuid nobody --regid nogroup --clear-groups \"$@\"";

/// Where projects are downloaded and run.
pub struct Site {
    pub root: PathBuf,
    pub planlock: PathBuf,
}

#[derive(Clone, Copy)]
pub(super) enum Under<'a> {
    Nothing,
    /// The benchmarks' floor program, by its path.
    Floor(&'a str),
    Planlock,
}

/// What one side came to.
pub(super) struct Side {
    pub status: i32,
    results: Results,
    checkout: String,
    log: String,
    pub seconds: f64,
}

impl Site {
    pub(super) fn compare_all(&self, projects: &[Project]) -> Tally {
        let mut tally = Tally::default();
        if !projects.is_empty() {
            println!("| project | tools | scope | tests | pass bare | differ | left out |\n{}|", "| --- ".repeat(7));
        }
        for project in projects {
            if !project.from.is_available() && std::env::var_os("CI").is_none() {
                println!("| {} {} | skipped: it is pinned to Debian 12 | | | | | |", project.name, project.version);
            } else {
                tally.count(&project.name, self.compare(project));
            }
        }
        tally
    }

    fn compare(&self, project: &Project) -> Result<Option<String>> {
        let pristine = source::prepared(project, &self.root)?;
        let bare = self.test(project, &pristine, Under::Nothing)?;
        if bare.results.passed() == 0 {
            return Err(format!("nothing passes bare\n{}", ending(&bare.log)).into());
        }
        let sandboxed = self.test(project, &pristine, Under::Planlock)?;
        let mut differences = bare.results.differences(&sandboxed.results);
        if bare.checkout != sandboxed.checkout {
            differences.insert(0, format!("the checkout:\n{}bare, and\n{}", bare.checkout, sandboxed.checkout));
        }
        println!(
            "| {} {} | {} | `{}` | {} | {} | {} | {} |",
            project.name,
            project.version,
            project.tools,
            project.flags().join(" "),
            bare.results.count(),
            bare.results.passed(),
            differences.len(),
            project.left_out().count(),
        );
        Ok((!differences.is_empty() || bare.status != sandboxed.status).then(|| {
            let shown = differences[..differences.len().min(10)].join("\n");
            format!(
                "exit {} bare, {} under planlock\n{shown}\n{}",
                bare.status,
                sandboxed.status,
                ending(&sandboxed.log)
            )
        }))
    }

    /// Both sides start from the same files at the same path.
    pub(super) fn test(&self, project: &Project, pristine: &Path, under: Under<'_>) -> Result<Side> {
        let own = self.root.join(&project.toolchain);
        let [work, state, cache] = ["work", "state", "cache"].map(|name| own.join(name));
        [&state, &cache].into_iter().try_for_each(fs::create_dir_all)?;
        source::script(&own, "rm -rf work && cp -a \"$1\" work", &[&pristine.to_string_lossy()])?;

        let (planlock, script) = (self.planlock.to_string_lossy(), project.script());
        let mut words: Vec<&str> = Vec::new();
        if project.isolated {
            words.extend(["unshare", "--net", "--ipc", "--pid", "--fork", "--mount-proc", "sh", "-c", ISOLATE, "sh"]);
        }
        let (side, before): (&str, Vec<&str>) = match under {
            Under::Nothing => ("bare", Vec::new()),
            Under::Floor(program) => ("floor", vec![program, "all", "/"]),
            Under::Planlock => {
                ("planlock", [&[&planlock, "wrap", "--unattended"], &*project.flags(), &["--"]].concat())
            }
        };
        words.extend(before);
        words.extend(["sh", "-ec", &script]);
        let file = self.root.join(format!("{}.{side}.log", project.name));
        let log = File::create(&file)?;
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&work).env("XDG_STATE_HOME", state).env("XDG_CACHE_HOME", cache);
        // cargo sets LD_LIBRARY_PATH for this program, and no user has that one.
        command.env("CI", "true").env_remove("LD_LIBRARY_PATH").env_remove("PYTHONDONTWRITEBYTECODE");
        let since = std::time::Instant::now();
        let status = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?;
        let seconds: f64 = since.elapsed().as_secs_f64();
        let log = String::from_utf8_lossy(&fs::read(file)?).into_owned();
        Ok(Side {
            status: status.code().unwrap_or(-1),
            results: Results::read(&project.results, &log, &work)?,
            checkout: if project.isolated { String::new() } else { checkout::state(&work)? },
            log,
            seconds,
        })
    }
}
