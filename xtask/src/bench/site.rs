//! A temporary place to measure in, and the stopwatch.

use crate::shell::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Site {
    pub planlock: PathBuf,
    pub rounds: usize,
    root: tempfile::TempDir,
}

impl Site {
    pub fn new(planlock: PathBuf, rounds: usize) -> Result<Self> {
        Ok(Self { planlock, rounds, root: tempfile::tempdir()? })
    }

    /// A repository that ignores `scratch/` and `target/`, with this many small files under `tree/`.
    pub fn workspace(&self, name: &str, files: usize) -> Result<PathBuf> {
        let folder = self.root.path().join(name);
        if folder.exists() {
            return Ok(folder);
        }
        fs::create_dir(&folder)?;
        for number in 0..files {
            let parent = folder.join(format!("tree/{}", number / 100));
            fs::create_dir_all(&parent)?;
            fs::write(parent.join(format!("{number}.txt")), format!("line {number}\n").repeat(20))?;
        }
        fs::write(folder.join(".gitignore"), "scratch/\ntarget/\n")?;
        let commit = "git init -q . && git add .gitignore && git -c user.name=bench -c user.email=bench@example.test commit -qm base && sync";
        time(&mut self.command(&folder, &["sh", "-c", commit]))?;
        Ok(folder)
    }

    pub fn command(&self, folder: &Path, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // cargo's own variables would lead a measured build back to this project.
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name == "LD_LIBRARY_PATH" || (name.starts_with("CARGO") && name != "CARGO_HOME"))
        {
            command.env_remove(name);
        }
        command
            .env("XDG_STATE_HOME", self.root.path().join("state"))
            .env("XDG_CACHE_HOME", self.root.path().join("cache"));
        command
    }

    pub fn planlock(&self, folder: &Path, arguments: &[&str]) -> Command {
        self.command(folder, &[&[&*self.planlock.to_string_lossy()], arguments].concat())
    }

    pub fn wrap(&self, folder: &Path, flags: &[&str], words: &[&str]) -> Command {
        self.planlock(folder, &[&["wrap"], flags, &["--"], words].concat())
    }
}

/// Seconds.
pub fn time(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let status = command.status().map_err(|error| format!("{command:?}: {error}"))?;
    if status.success() {
        Ok(start.elapsed().as_secs_f64())
    } else {
        Err(format!("{command:?} ended with {status}").into())
    }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Each command's median. They take turns, in rotating order, after one round that warms the caches.
pub fn interleaved(commands: &mut [Command], rounds: usize, reset: &dyn Fn() -> Result) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); commands.len()];
    for round in 0..=rounds {
        for index in (0..commands.len()).map(|turn| (turn + round) % samples.len()).collect::<Vec<_>>() {
            reset()?;
            samples[index].extend(Some(time(&mut commands[index])?).filter(|_| round > 0));
        }
    }
    Ok(samples.into_iter().map(median).collect())
}
