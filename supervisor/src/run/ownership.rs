//! Root in a workspace that another user owns.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A step has no capability, so root is held to permission bits like anyone else.
pub fn warning(workspace: &Path) -> Option<String> {
    let about = workspace.metadata().ok().filter(|about| nix::unistd::geteuid().is_root() && about.uid() != 0)?;
    let (user, group) = (about.uid(), about.gid());
    Some(format!(
        "the workspace belongs to user {user}, and in a step root has no power over another's files, so it may get \
         \"Permission denied\"; start planlock as that user, with a HOME of theirs \
         (setpriv --reuid {user} --regid {group} --clear-groups planlock ...), or give the files to root"
    ))
}
