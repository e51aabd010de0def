//! A made-up user's machine: a lived-in home with a checkout in it, an empty `/tmp`, and no network.

use super::command::{Command as Everyday, Workspace};
use super::{checkout, source};
use crate::shell::Result;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// Where the user's folder is mounted, so that every copy of it has the same paths.
const HOME: &str = "/mnt/dev";
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const ENTER: &str = "mount --bind \"$1\" /mnt; cd /mnt/dev/project/\"$2\"; shift 2; exec \"$@\"";
/// What root's bare command leaves in a system folder, such as a font cache, must not be there for the other side.
const ISOLATE: &str = "mount -t tmpfs none /tmp
    for top in /etc /usr /var; do
      mkdir /tmp$top /tmp$top.work; mount -t overlay none -o lowerdir=$top,upperdir=/tmp$top,workdir=/tmp$top.work $top
    done
    for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs none $folder; done
    ip link set lo up; timeout -k 5 180 \"$@\"";
const AS_NOBODY: [&str; 6] = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"];

pub struct User {
    /// Holds the home folder, `dev`, and planlock.
    pub root: PathBuf,
    pub unprivileged: bool,
}

/// Makes a home folder with a workspace in it, unless `root` holds it already.
pub fn prepare(root: &Path, home: &str, workspace: &Workspace) -> Result {
    if root.join("dev/project/.git").exists() {
        return Ok(());
    }
    source::script(Path::new("/"), "rm -rf \"$1\"; mkdir -p \"$1/dev/project\"", &[&root.to_string_lossy()])?;
    for (folder, script) in [("..", home), (".", &workspace.prepare)] {
        let inside = "unshare --mount sh -ec \"$1\" sh \"$2\" \"$3\" sh -ec \"$4\"";
        source::script(root, inside, &[ENTER, &root.to_string_lossy(), folder, script])?;
    }
    checkout::make(&root.join("dev/project"), &workspace.ignored)
}

impl User {
    /// Runs a command in a new copy of `pristine`. Returns its output, and the state of the checkout.
    pub fn run(&self, pristine: &Path, command: &Everyday, planlock: Option<&Path>) -> Result<(Output, String)> {
        let owner = if self.unprivileged { "nobody" } else { "root" };
        let copy = "rm -rf \"$2/dev\"; mkdir -p \"$2\"; cp -a \"$1/dev\" \"$2\"; chown -R $3: \"$2/dev\"";
        source::script(pristine, copy, &[&pristine.to_string_lossy(), &self.root.to_string_lossy(), owner])?;

        let mut process = Command::new("unshare");
        process.args(["--mount", "--net", "--ipc", "--pid", "--fork", "--mount-proc", "sh", "-ec", ENTER, "sh"]);
        process.arg(&self.root).args([&command.from, "/bin/sh", "-ec", ISOLATE, "sh"]);
        process.args(AS_NOBODY.iter().filter(|_| self.unprivileged));
        if let Some(planlock) = planlock {
            if !self.root.join("planlock").exists() {
                std::fs::copy(planlock, self.root.join("planlock"))?;
            }
            process.args(["/mnt/planlock", "wrap", "--unattended"]).args(command.flags.split_whitespace()).arg("--");
        }
        process.args(["bash", "-o", "pipefail", "-ec", &command.run]).env_clear().envs(self.variables(owner));
        Ok((process.stdin(Stdio::null()).output()?, checkout::state(&self.root.join("dev/project"))?))
    }

    fn variables(&self, name: &str) -> Vec<(&'static str, String)> {
        let own = |variable: &str| std::env::var(variable).ok().filter(|_| !self.unprivileged);
        let path = own("PATH").unwrap_or(SYSTEM_PATH.to_owned());
        let mut variables = vec![("PATH", format!("{HOME}/.local/bin:{HOME}/bin:{path}:/usr/sbin"))];
        let fixed = [("HOME", HOME), ("USER", name), ("LOGNAME", name), ("SHELL", "/bin/bash"), ("LANG", "C.UTF-8")];
        variables.extend(fixed.into_iter().chain([("CI", "true")]).map(|(name, value)| (name, value.to_owned())));
        // The toolchains of whoever runs this.
        for (variable, folder) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            variables
                .extend(own(variable).or_else(|| Some(format!("{}/{folder}", own("HOME")?))).map(|at| (variable, at)));
        }
        variables
    }
}
