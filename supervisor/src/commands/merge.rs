//! `merge`.

use crate::error::Result;
use crate::history;
use crate::paths::first_ten;
use crate::project::Project;
use crate::terminal::say;
use policy::text::count;

pub fn into_workspace(project: &Project, run: &str) -> Result<()> {
    let merged = history::merge(project, run)?;
    say(&format!("merged {run}: {} changed; to take it back: planlock undo {run}", count(merged.changed, "path")));
    if !merged.combined.is_empty() {
        let paths = first_ten(&merged.combined, &project.root);
        say(&format!("the preview did not run with the later edits that were kept in {paths}"));
    }
    Ok(())
}

pub fn onto_branch(project: &Project, run: &str, name: &str) -> Result<()> {
    let branched = history::merge_to_branch(project, run, name)?;
    say(&format!(
        "the branch {name} has {} from {run}; the working tree is untouched",
        count(branched.commits, "commit")
    ));
    if !branched.uncommitted.is_empty() {
        let paths = first_ten(&branched.uncommitted, &project.root);
        say(&format!("the branch also holds your uncommitted work in {paths}, which the preview began with"));
    }
    if !branched.left_out.is_empty() {
        let paths = first_ten(&branched.left_out, &project.root);
        say(&format!("the branch leaves out {paths}, which git ignores; `planlock merge {run}` brings every change"));
    }
    Ok(())
}
