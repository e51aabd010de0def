//! Finds out whether a file system takes several spellings for one name.

use nix::sys::statfs::{
    BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC, XFS_SUPER_MAGIC, statfs,
};
use policy::case::CaseProbe;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use undo::handle::Handle;
use undo::stored::or_absent;

/// Each folder is asked, since ext4 and WSL decide this folder by folder.
pub const PROBE: CaseProbe = CaseProbe(|path| path.ancestors().any(folder_ignores_case));

/// Looks one of the folder's names up in the other case. Where that proves nothing, the answer is the cautious one.
fn folder_ignores_case(folder: &Path) -> bool {
    let tried = || -> io::Result<Option<bool>> {
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            let swap = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { *byte };
            let other = OsString::from_vec(name.as_encoded_bytes().iter().map(swap).collect());
            let exists = |name: &OsStr| or_absent(folder.join(name).symlink_metadata()).map(|found| found.is_some());
            match other != name {
                true if exists(&other)? => return Ok(Some(!is_listed(folder, &other)?)),
                // A name that has just been removed proves nothing.
                true if exists(&name)? => return Ok(Some(false)),
                _ => {}
            }
        }
        Ok(None)
    };
    match tried() {
        Ok(Some(ignores)) => ignores,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => false,
        _ => may_ignore_case(folder),
    }
}

fn may_ignore_case(folder: &Path) -> bool {
    let exact = [EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC];
    !statfs(folder).is_ok_and(|about| exact.contains(&about.filesystem_type()))
        || fs::File::open(folder).is_ok_and(|open| crate::sys::folds_case(open.as_fd()))
}

fn is_listed(folder: &Path, name: &OsStr) -> io::Result<bool> {
    fs::read_dir(folder)?.try_fold(false, |found, entry| Ok(found || entry?.file_name() == name))
}

/// Whether a real path uses a name such as `GIT~1`, which Windows and FAT give a file beside the one that rules know.
pub fn has_short_name(path: &Path) -> bool {
    let is_numbered = |name: &[u8]| name.windows(2).any(|pair| pair[0] == b'~' && pair[1].is_ascii_digit());
    let is_alias = |at: &Path| {
        let Some((folder, name)) = at.parent().zip(at.file_name()) else { return false };
        name.len() <= 12
            && is_numbered(name.as_encoded_bytes())
            && Handle::exact(at).is_ok()
            && !is_listed(folder, name).unwrap_or_else(|_| !may_ignore_case(folder))
    };
    is_numbered(path.as_os_str().as_encoded_bytes()) && path.ancestors().any(is_alias)
}
