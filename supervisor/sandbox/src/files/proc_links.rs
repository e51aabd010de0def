//! The links under `/proc` that say where a descriptor or a current folder is.

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, open, openat};
use nix::sys::stat::{Mode, fstatat};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(super) const PIN: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ProcLink {
    /// `None` for planlock's own.
    pub thread: Option<i32>,
    /// `AT_FDCWD` for the current folder.
    pub fd: i32,
}

impl ProcLink {
    /// Pins what it leads to.
    pub fn open(self) -> nix::Result<OwnedFd> {
        let proc: &OwnedFd = proc_folder()?;
        self.with_path(|path| openat(proc, path, PIN, Mode::empty()))
    }

    /// Allocates nothing if `target` has room.
    pub fn read(self, target: &mut PathBuf) -> nix::Result<()> {
        let mut buffer = [MaybeUninit::<u8>::uninit(); libc::PATH_MAX as usize];
        let proc: &OwnedFd = proc_folder()?;
        let read = self.with_path(|link| rustix::fs::readlinkat_raw(proc, link, &mut buffer));
        let (text, _) = read.map_err(|errno| Errno::from_raw(errno.raw_os_error()))?;
        let target: &mut OsString = target.as_mut_os_string();
        target.clear();
        target.push(OsStr::from_bytes(text));
        Ok(())
    }

    fn with_path<T>(self, used: impl FnOnce(&Path) -> T) -> T {
        match (self.thread, self.fd) {
            (None, fd) => with_path(format_args!("self/fd/{fd}"), used),
            (Some(thread), libc::AT_FDCWD) => with_path(format_args!("{thread}/cwd"), used),
            (Some(thread), fd) => with_path(format_args!("{thread}/fd/{fd}"), used),
        }
    }
}

/// A process's `task` folder has a link for each thread, and two more.
pub fn has_one_thread(thread: i32) -> bool {
    let about = |proc: &OwnedFd| with_path(format_args!("{thread}/task"), |path| fstatat(proc, path, AtFlags::empty()));
    proc_folder().and_then(about).is_ok_and(|about| about.st_nlink == 3)
}

/// The path starts in `/proc`, and is on the stack.
fn with_path<T>(path: std::fmt::Arguments<'_>, used: impl FnOnce(&Path) -> T) -> T {
    let mut text = std::io::Cursor::new([0u8; 48]);
    text.write_fmt(path).expect("two numbers fit");
    used(OsStr::from_bytes(&text.get_ref()[..text.position() as usize]).as_ref())
}

/// Held open, since nearly every call looks something up in it.
fn proc_folder() -> nix::Result<&'static OwnedFd> {
    static FOLDER: OnceLock<OwnedFd> = OnceLock::new();
    FOLDER.get().map_or_else(|| open("/proc", PIN, Mode::empty()).map(|fd| FOLDER.get_or_init(|| fd)), Ok)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::{Command, Stdio};

    #[test]
    fn a_second_thread_is_counted() {
        let mut alone = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        assert!(has_one_thread(alone.id() as i32));
        alone.wait().unwrap();
        assert!(!has_one_thread(alone.id() as i32));
        assert!(!std::thread::spawn(|| has_one_thread(std::process::id() as i32)).join().unwrap());
    }
}
