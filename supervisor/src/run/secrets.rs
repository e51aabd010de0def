//! Finds the files that no hint and no draft may grant.

use policy::secret::{holds_secret, is_code, looks_secret};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Keys and token files are smaller than this.
const MOST_BYTES: u64 = 16 << 10;
const DEEPEST: usize = 3;
const MOST_SEARCHED: usize = 2000;

/// By its content. The kernel's own files are not read, since reading one may have an effect.
pub fn is_in(file: &Path) -> bool {
    let is_candidate = !is_code(file) && !["/proc", "/sys", "/dev"].iter().any(|root| file.starts_with(root));
    let (mut bytes, open) =
        (Vec::new(), || File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(file));
    is_candidate
        && file.symlink_metadata().is_ok_and(|about| about.is_file() && about.len() <= MOST_BYTES)
        && open().and_then(|opened| opened.take(MOST_BYTES).read_to_end(&mut bytes)).is_ok()
        && holds_secret(&bytes)
}

/// Near the top of a folder, by name or by content.
pub fn inside(folder: &Path) -> Vec<PathBuf> {
    let mut walk = WalkDir::new(folder).min_depth(1).max_depth(DEEPEST).sort_by_file_name().into_iter();
    let mut found = Vec::new();
    for _ in 0..MOST_SEARCHED {
        let Some(next) = walk.next() else { break };
        if let Some(entry) = next.ok().filter(|it| looks_secret(it.path()) || is_in(it.path())) {
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
            found.push(entry.into_path());
        }
    }
    found
}
