//! Runs each everyday command on both sides, and compares its status, its output and the checkout.

use super::command::{Command, Table};
use super::site::Site;
use super::user::{self, User};
use super::{Tally, ending};
use crate::shell::Result;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub(super) fn compare(table: &Table, site: &Site) -> Result<Tally> {
    let mut tally = Tally::default();
    if table.groups.is_empty() {
        return Ok(tally);
    }
    if fs::metadata("/proc/self")?.uid() != 0 {
        return Err("the commands run in namespaces, which needs root; or run `cargo xtask compat projects`".into());
    }
    let folder = tempfile::tempdir_in(&site.root)?;
    println!("| batch | kind | scope | commands | the same |\n| --- | --- | --- | --- | --- |");
    for group in &table.groups {
        let pristine = site.root.join(format!("workspace-{}", group.workspace));
        user::prepare(&pristine, &table.home, &table.workspace[&group.workspace])?;
        let user = User { root: folder.path().join("user"), unprivileged: group.unprivileged };
        let before = (tally.compared, tally.differing.len());
        for command in group.commands() {
            let name = format!("[{}] {}", command.flags.trim(), command.run);
            tally.count(&name, difference(&user, &pristine, &command, &site.planlock));
            tally.meant.extend(command.differs.map(|_| name));
        }
        let (compared, differing) = (tally.compared - before.0, tally.differing.len() - before.1);
        println!("| {} | {} | `{}` | {compared} | {} |", group.batch, group.kind, group.flags, compared - differing);
    }
    Ok(tally)
}

fn difference(user: &User, pristine: &Path, command: &Command, planlock: &Path) -> Result<Option<String>> {
    let shown = |bytes: &[u8]| ending(&String::from_utf8_lossy(bytes));
    let (bare, bare_state) = user.run(pristine, command, None)?;
    if bare.status.code() != Some(command.status) {
        return Err(format!("{} bare\n{}\n{}", bare.status, shown(&bare.stdout), shown(&bare.stderr)).into());
    }
    let (sandboxed, state) = user.run(pristine, command, Some(planlock))?;
    let difference = if sandboxed.status != bare.status {
        format!("{} under planlock", sandboxed.status)
    } else if sandboxed.stdout != bare.stdout {
        format!("it printed\n{}\nbare, and\n{}", shown(&bare.stdout), shown(&sandboxed.stdout))
    } else if state != bare_state {
        format!("it left\n{bare_state}bare, and\n{state}")
    } else {
        return Ok(None);
    };
    Ok(Some(format!("{difference}\n{}", shown(&sandboxed.stderr))))
}
