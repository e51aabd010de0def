//! A path as it was written. Its spelling never settles a change alone: either the wall checks the call again, or the
//! broker acts on that very spelling under `RESOLVE_NO_SYMLINKS`.

use crate::call::{Call, PathArg};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat2, readlink};
use nix::sys::stat::Mode;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use undo::handle::{real_path, without_links};

/// A path argument, with the call that it belongs to.
pub struct Name<'a> {
    pub call: &'a Call,
    pub at: PathArg,
    /// A relative path, joined to where its descriptor leads. It is looked up at most once for a call.
    joined: OnceCell<nix::Result<PathBuf>>,
}

pub struct Spelling<'a> {
    /// As it was written, but from the root.
    pub absolute: &'a Path,
    /// The same with no `.` or `..`, which is the real path unless a link is in the way.
    pub normal: Cow<'a, Path>,
}

impl<'a> Name<'a> {
    pub fn new(call: &'a Call, at: PathArg) -> Self {
        Self { call, at, joined: OnceCell::new() }
    }

    pub(super) fn spelling(&self) -> nix::Result<Spelling<'_>> {
        let join =
            || readlink(&self.folder_link()).map(|start| Path::new(&start).join(&self.at.path)).map_err(bad_descriptor);
        let absolute: &Path = match self.at.path.is_absolute() {
            true => &self.at.path,
            false => self.joined.get_or_init(join).as_ref().map_err(|errno| *errno)?,
        };
        Ok(Spelling { absolute, normal: without_dots(absolute) })
    }

    /// Pins the folder that the path starts in.
    pub(super) fn start(&self) -> nix::Result<OwnedFd> {
        let start = if self.at.path.is_absolute() { "/".into() } else { self.folder_link() };
        open(&start, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).map_err(bad_descriptor)
    }

    /// The link under `/proc` to the caller's descriptor or current folder.
    fn folder_link(&self) -> PathBuf {
        match (self.call.thread(), self.at.folder) {
            (thread, libc::AT_FDCWD) => format!("/proc/{thread}/cwd").into(),
            (thread, fd) => format!("/proc/{thread}/fd/{fd}").into(),
        }
    }
}

impl Spelling<'_> {
    /// Whether it exists. `ELOOP` means that a link is in the way, and that the spelling proves nothing.
    pub fn exists(&self, follow: bool) -> nix::Result<()> {
        without_links(AT_FDCWD, self.absolute, following(follow)).map(drop)
    }

    /// The real path of something that exists, by the kernel's own walk. Under `RESOLVE_NO_MAGICLINKS` a way through
    /// `/proc/self` ends in `/proc` or fails, so it is never taken for the caller's.
    pub fn through_links(&self, follow: bool) -> nix::Result<PathBuf> {
        let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC | following(follow));
        real_path(&openat2(AT_FDCWD, self.absolute, how.resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS))?)
    }
}

fn following(follow: bool) -> OFlag {
    if follow { OFlag::empty() } else { OFlag::O_NOFOLLOW }
}

fn bad_descriptor(errno: Errno) -> Errno {
    if errno == Errno::ENOENT { Errno::EBADF } else { errno }
}

/// The folder and the name, if an absolute path ends in a plain name.
pub fn split(path: &Path) -> Option<(&Path, &OsStr)> {
    let bytes = path.as_os_str().as_bytes();
    let (folder, name) = bytes.split_at(bytes.iter().rposition(|byte| *byte == b'/')? + 1);
    (bytes[0] == b'/' && !matches!(name, b"" | b"." | b".."))
        .then(|| (Path::new(OsStr::from_bytes(folder)), OsStr::from_bytes(name)))
}

fn without_dots(path: &Path) -> Cow<'_, Path> {
    let mut parts = path.as_os_str().as_bytes().split(|byte| *byte == b'/').skip(1);
    if !parts.any(|part| matches!(part, b"" | b"." | b"..")) {
        return path.into();
    }
    let mut plain = PathBuf::with_capacity(path.as_os_str().len());
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain.into()
}
