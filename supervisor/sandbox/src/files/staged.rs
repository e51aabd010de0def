//! A file with no name, which a step fills and the broker may then put at a protected path.

use crate::sys;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, open, openat, renameat};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{Mode, fchmod, fstat};
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};
use policy::files::vetting::{Content, MOST_BYTES};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};
use undo::Writers;
use undo::handle::{Handle, errno, pinned_path};

/// How long filling and judging a file may take and still end in the second that it began in.
const HEADROOM_MS: u32 = 250;
/// The clock of file times is up to a tick behind.
const TICK_MS: u32 = 20;

/// git records a file's ctime, in seconds, before it closes it. Installing the file moves that, and a rebase would take
/// a later second for a local change.
pub fn wait_for_headroom() {
    let into_window: u32 = (UNIX_EPOCH.elapsed().unwrap_or_default().subsec_millis() + HEADROOM_MS) % 1000;
    std::thread::sleep(Duration::from_millis((HEADROOM_MS + TICK_MS).saturating_sub(into_window).into()));
}

/// A file's bytes, as they were at one moment.
pub struct Snapshot {
    pub content: Content,
    mode: u32,
    /// The file itself, if nothing can change it any more.
    settled: Option<OwnedFd>,
}

pub struct Staged(File);

impl Staged {
    /// Also gives the step's descriptor. The file is in `folder` where that can be, since git keeps the inode's number.
    pub fn new(folder: &Handle, flags: OFlag, mode: Mode, start: &[u8]) -> nix::Result<(Self, OwnedFd)> {
        let access = (flags & OFlag::O_ACCMODE) | OFlag::O_CLOEXEC;
        let with_reader = |writer: OwnedFd| -> nix::Result<(Self, OwnedFd)> {
            let writer = File::from(writer);
            writer.write_all_at(start, 0).map_err(errno)?;
            Ok((Self(File::open(pinned_path(&writer)).map_err(errno)?), writer.into()))
        };
        match openat(&folder.fd, ".", access | OFlag::O_TMPFILE, mode).and_then(with_reader) {
            Ok((staged, writer)) if matches!(sys::writers(&staged.0), Writers::Somebody) => Ok((staged, writer)),
            // This file system has no unnamed files, or no leases.
            Ok(_) | Err(Errno::EOPNOTSUPP) => {
                let memory = memfd_create("staged", MFdFlags::MFD_CLOEXEC)?;
                let writer = open(&pinned_path(&memory), access, Mode::empty())?;
                fchmod(&memory, mode).and_then(|()| with_reader(writer))
            }
            Err(errno) => Err(errno),
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(sys::writers(&self.0), Writers::Nobody)
    }

    /// `None` if it is too large.
    pub fn finish(self) -> nix::Result<Option<Snapshot>> {
        let is_settled = self.is_closed() && fstat(&self.0)?.st_nlink == 0;
        Ok(Snapshot::of(&self.0)?.map(|snapshot| Snapshot { settled: is_settled.then(|| self.0.into()), ..snapshot }))
    }
}

impl Snapshot {
    /// `None` if it is too large.
    pub fn of(file: &File) -> nix::Result<Option<Self>> {
        let (mut bytes, mode) = (Vec::new(), fstat(file)?.st_mode & 0o777);
        let fits = file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(errno)? <= MOST_BYTES;
        Ok(fits.then_some(Self {
            content: Content::File { bytes, is_executable: mode & 0o111 != 0 },
            mode,
            settled: None,
        }))
    }

    /// Puts these bytes at `path` in one step. Unless the file had settled, they go into one that the step never held.
    pub fn install(&self, path: &Path) -> nix::Result<Handle> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
        let (folder, mode) = (Handle::exact(folder)?.fd, Mode::from_bits_truncate(self.mode) - Mode::S_IWOTH);
        let spare = format!(".planlock-{}.lock", std::process::id());
        let link = |file: &&OwnedFd| {
            mode.bits() == self.mode
                && linkat(AT_FDCWD, &pinned_path(*file), &folder, spare.as_str(), AtFlags::AT_SYMLINK_FOLLOW).is_ok()
        };
        let mut filled = Ok(());
        if self.settled.as_ref().filter(link).is_none() {
            let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
            let mut copy = File::from(openat(&folder, spare.as_str(), flags, mode)?);
            // Some file systems have no modes.
            let _ = fchmod(&copy, mode);
            filled = copy.write_all(self.content.bytes().unwrap_or_default()).map_err(errno);
        }
        filled
            .and_then(|()| renameat(&folder, spare.as_str(), &folder, name))
            .inspect_err(|_| _ = unlinkat(&folder, spare.as_str(), UnlinkatFlags::NoRemoveDir))?;
        Handle::exact(path)
    }
}
