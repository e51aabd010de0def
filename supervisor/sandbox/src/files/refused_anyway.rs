//! Whether the kernel would refuse a change with no sandbox too.

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::{AccessFlags, faccessat, geteuid};
use policy::attempt::Operation;
use policy::files::Change;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const STICKY: u32 = 0o1000;

/// The error that the bare command would get, if it is sure to get one.
pub fn error_for(change: Change<'_>) -> Option<Errno> {
    let (path, user) = (change.path, geteuid());
    let closed = |path: &Path| {
        let result = faccessat(AT_FDCWD, path, AccessFlags::W_OK, AtFlags::AT_EACCESS);
        result.err().filter(|errno| matches!(errno, Errno::EACCES | Errno::EROFS))
    };
    let is_foreign = |path: &Path| path.symlink_metadata().is_ok_and(|about| about.uid() != user.as_raw());
    let (folder, exists) = (path.parent()?, path.symlink_metadata().is_ok());
    let errno: Errno = match change.operation {
        _ if !exists => closed(folder)?,
        Operation::Write | Operation::Truncate => closed(path)?,
        Operation::Delete | Operation::Rename => closed(folder).or_else(|| {
            let is_sticky = folder.metadata().is_ok_and(|about| about.mode() & STICKY != 0);
            (is_sticky && is_foreign(folder) && is_foreign(path)).then_some(Errno::EPERM)
        })?,
        Operation::Chmod | Operation::Chown if is_foreign(path) => Errno::EPERM,
        Operation::SetTimes | Operation::SetAttributes if is_foreign(path) => closed(path)?,
        _ => return None,
    };
    // This thread has no capabilities, but root's bare command would pass every permission bit.
    (errno == Errno::EROFS || !user.is_root()).then_some(errno)
}
