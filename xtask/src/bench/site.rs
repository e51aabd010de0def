//! A temporary place to measure in.

use super::timing::time;
use crate::shell::{self, Result, repository};
use sandbox_profiles::filter::{self, Watch};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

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

    pub fn floor(&self) -> Result<PathBuf> {
        floor_in(self.root.path())
    }

    /// A step's seccomp program, in a file for `floor --paths`.
    pub fn filter(&self) -> Result<PathBuf> {
        let codes = filter::program(Watch { reads: true, forks: false }).into_iter();
        let bytes = codes.flat_map(|it| [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat());
        let file: PathBuf = self.root.path().join("filter");
        fs::write(&file, Vec::from_iter(bytes))?;
        Ok(file)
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

/// The program in `floor.c`, which is built in this folder unless it is there.
pub fn floor_in(folder: &Path) -> Result<PathBuf> {
    let (source, program) = (repository().join("xtask/src/bench/floor.c"), folder.join("floor"));
    if !program.exists() {
        shell::run(Command::new("cc").args(["-O2", "-pthread", "-o"]).args([&program, &source]))?;
    }
    Ok(program)
}

/// Its folder in `/proc`. In a step that is the supervisor's, since the reaper stands between them.
pub fn grandparent() -> Result<PathBuf> {
    let parent = fs::read_to_string(format!("/proc/{}/status", std::os::unix::process::parent_id()))?;
    let id = parent.lines().find_map(|line| line.strip_prefix("PPid:")).ok_or("the reaper has no parent")?;
    Ok(Path::new("/proc").join(id.trim()))
}
