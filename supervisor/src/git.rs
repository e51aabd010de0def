//! The workspace's repository. Anything beyond finding it and reading `HEAD` is asked of the git program.

use crate::error::{Error, Result, exit};
use crate::paths::{is_within, real};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

#[derive(Clone, Debug)]
pub struct Repository {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

/// git, with nothing that a repository or the caller's environment could use to run code or point elsewhere.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder)
        .args(["--no-replace-objects", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        .stdin(Stdio::null());
    for variable in
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_EXTERNAL_DIFF"]
    {
        git.env_remove(variable);
    }
    git
}

/// Standard output, if git ends with one of the `accepted` codes.
pub fn output(git: &mut Command, accepted: &[i32]) -> Result<Vec<u8>> {
    accept(git.output(), accepted)
}

fn accept(ended: io::Result<Output>, accepted: &[i32]) -> Result<Vec<u8>> {
    match ended {
        Ok(Output { status, stdout, .. }) if status.code().is_some_and(|code| accepted.contains(&code)) => Ok(stdout),
        Ok(Output { stderr, .. }) => Err(Error::new(
            exit::BAD_INPUT,
            format!("git failed: {}", String::from_utf8_lossy(&stderr).trim()),
            "mend the repository as git says, then try again",
        )),
        Err(error) => Err(Error::new(
            exit::CANNOT_ENFORCE,
            format!("cannot run git, which is needed inside a repository: {error}"),
            "install git",
        )),
    }
}

pub fn paths_in(output: &[u8]) -> impl Iterator<Item = &Path> {
    output.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(|path| Path::new(OsStr::from_bytes(path)))
}

impl Repository {
    pub fn containing(folder: &Path) -> Option<Self> {
        let pointer = |file: PathBuf, prefix: &str| {
            Some(real(&file.parent()?.join(fs::read_to_string(&file).ok()?.strip_prefix(prefix)?.trim_end())))
        };
        folder.ancestors().find_map(|root| {
            let marker = root.join(".git");
            let git_dir = if marker.metadata().ok()?.is_dir() { real(&marker) } else { pointer(marker, "gitdir: ")? };
            let common_dir = pointer(git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.clone());
            // A planted pointer must not turn the git profile's grant on some other folder.
            let genuine = git_dir.join("HEAD").is_file()
                && common_dir.join("objects").is_dir()
                && common_dir.join("HEAD").is_file();
            genuine.then(|| Self { root: root.to_owned(), git_dir, common_dir })
        })
    }

    pub fn git(&self) -> Command {
        command(&self.root)
    }

    pub fn holds_metadata(&self, path: &Path) -> bool {
        is_within(path, &self.git_dir) || is_within(path, &self.common_dir)
    }

    /// `None` before the first commit. Reads the files where it can, to keep a process out of start-up.
    pub fn head(&self) -> Result<Option<String>> {
        let line = |file: PathBuf| fs::read_to_string(file).ok().map(|text| text.trim_end().to_owned());
        let target = line(self.git_dir.join("HEAD")).and_then(|head| match head.strip_prefix("ref: ") {
            Some(name) => line(self.common_dir.join(name)),
            None => Some(head),
        });
        match target.filter(|hash| matches!(hash.len(), 40 | 64) && hash.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            Some(hash) => Ok(Some(hash)),
            None => self.commit("HEAD"),
        }
    }

    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        let found = output(
            self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]),
            &[0, 1],
        )?;
        Ok(Some(String::from_utf8_lossy(&found).trim().to_owned()).filter(|hash| !hash.is_empty()))
    }

    /// Unlike `commit`, this never settles for a tag or a branch that is spelt like the full name.
    pub fn exact_ref(&self, name: &str) -> Result<Option<String>> {
        let found = output(self.git().args(["show-ref", "--verify", "--hash", "--", name]), &[0, 1, 128])?;
        Ok(Some(String::from_utf8_lossy(&found).trim().to_owned()).filter(|hash| !hash.is_empty()))
    }

    /// A file as it stands in a commit; `path` starts at the repository's root.
    pub fn file_in(&self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        if output(self.git().args(["ls-tree", commit, "--", path]), &[0])?.is_empty() {
            return Ok(None);
        }
        output(self.git().args(["cat-file", "blob", &format!("{commit}:{path}")]), &[0]).map(Some)
    }

    /// Those of `paths` that git ignores and that hold nothing tracked. A folder must end in `/`.
    pub fn ignored(&self, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        let list = || -> io::Result<fs::File> {
            let mut file =
                fs::File::from(nix::sys::memfd::memfd_create("paths", nix::sys::memfd::MFdFlags::MFD_CLOEXEC)?);
            file.write_all(
                &paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).collect::<Vec<_>>().concat(),
            )?;
            file.rewind().map(|()| file)
        };
        let list = list().map_err(|error| {
            Error::new(exit::FAILED, format!("cannot list paths for git: {error}"), "free some memory")
        })?;
        // git gives up at a path inside a submodule. The rest then count as not ignored, which only costs speed.
        Ok(paths_in(&output(self.git().args(["check-ignore", "-z", "--stdin"]).stdin(list), &[0, 1, 128])?)
            .map(Path::to_owned)
            .collect())
    }

    /// `core.hooksPath`, if it is set. git looks it up while `meanwhile` runs.
    pub fn hooks_folder<T>(&self, meanwhile: impl FnOnce() -> T) -> Result<(Option<PathBuf>, T)> {
        let question = ["config", "-z", "--type=path", "--get-all", "core.hooksPath"];
        let git = self.git().args(question).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let done = meanwhile();
        let values = accept(git.and_then(Child::wait_with_output), &[0, 1])?;
        // `command` overrides the setting, and that value comes last.
        Ok((paths_in(&values).collect::<Vec<_>>().iter().rev().nth(1).map(|folder| self.root.join(folder)), done))
    }
}
