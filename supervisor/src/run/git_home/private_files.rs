//! Reads the user's own files, and puts copies in the private home.

use crate::error::{Context, Result};
use crate::paths::{real, way_to};
use sandbox_profiles::profile::Machine;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use undo::handle::{Handle, read_plain};

const MOST_BYTES: usize = 16 << 20;
/// In one folder of hooks or templates.
const MOST_FILES: usize = 500;

/// Whether a step could have chosen what this path leads to.
pub fn is_exposed(machine: &Machine, path: &Path) -> bool {
    way_to(path).iter().any(|place| machine.steps_may_write(place))
}

/// `None` for what the user's own tools could not read, and for a private key.
pub fn read(file: &Path) -> Option<Vec<u8>> {
    nix::unistd::access(file, nix::unistd::AccessFlags::R_OK).ok()?;
    let bytes = read_plain(&real(file), MOST_BYTES).ok()??;
    (!String::from_utf8_lossy(&bytes).contains("PRIVATE KEY-----\n")).then_some(bytes)
}

/// Leaves alone whatever is there already, and follows no link: either may be a step's, or lead to the real home.
pub fn write(file: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let attempt = || {
        if !make_folder(file.parent().unwrap_or(file))? {
            return Ok(());
        }
        match OpenOptions::new().write(true).create_new(true).mode(mode).open(file) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            opened => opened?.write_all(bytes),
        }
    };
    attempt().at("write", file)
}

/// A file, or a folder with all in it.
pub fn copy(machine: &Machine, from: &Path, to: &Path) -> Result<()> {
    let entries = walkdir::WalkDir::new(from).follow_links(true).into_iter().take(MOST_FILES).flatten();
    for entry in entries.filter(|entry| entry.file_type().is_file() && !is_exposed(machine, entry.path())) {
        let mode = fs::metadata(entry.path()).map_or(0o600, |about| (about.permissions().mode() & 0o755) | 0o200);
        let place: std::path::PathBuf = to.join(entry.path().strip_prefix(from).unwrap_or(from)).components().collect();
        read(entry.path()).map_or(Ok(()), |bytes| write(&place, &bytes, mode))?;
    }
    Ok(())
}

/// False if anything but a real folder stands in the way.
pub fn make_folder(folder: &Path) -> io::Result<bool> {
    if folder.symlink_metadata().is_ok() {
        return Ok(Handle::exact(folder).is_ok_and(|found| found.is_folder()));
    }
    if !folder.parent().map_or(Ok(false), make_folder)? {
        return Ok(false);
    }
    DirBuilder::new().mode(0o700).create(folder).and(Ok(true))
}
