//! A git checkout, and what a command has left in it.

use super::source::script;
use crate::shell::Result;
use std::path::Path;

const COMMIT: &str = "git init -q -b main; git add -A
    git -c user.name=Dev -c user.email=dev@example.test -c commit.gpgsign=false commit -qm base --allow-empty";

/// Commits all that `ignored` leaves. The rules go after the project's own.
pub fn make(folder: &Path, ignored: &str) -> Result {
    script(
        folder,
        &format!("set -f; printf '\\n' >> .gitignore; printf '%s\\n' $1 >> .gitignore; {COMMIT}"),
        &[ignored],
    )
    .map(drop)
}

/// The changes, branches and commits, in a form that holds no time.
pub fn state(folder: &Path) -> Result<String> {
    let list = "git='git -c safe.directory=*'; set -f
        $git status --porcelain --untracked-files=all; $git diff HEAD; $git for-each-ref --format='%(refname) %(tree)'
        $git log --format='%T %an %s'";
    script(folder, list, &[])
}
