//! Quick looks at a path by its spelling. One never settles a change alone: either the wall checks the call again,
//! or the broker acts on that very spelling and has the kernel refuse any link in it.

use super::call::Call;
use super::current::CurrentFolder;
use super::resolve::Named;
use crate::handle::{pinned_path, without_links};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat2, readlinkat};
use nix::sys::stat::Mode;
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// Each memory starts afresh at this size.
pub const MOST_REMEMBERED: usize = 128;

#[derive(Default)]
pub struct Glances {
    /// Pinned links under `/proc`, by thread and descriptor. Each still tells where it leads now, without a walk.
    links: RefCell<HashMap<(Option<i32>, i32), OwnedFd>>,
    pub current: RefCell<CurrentFolder>,
}

pub struct Glance<'a> {
    /// As it was written, but from the root.
    pub spelling: &'a Path,
    /// The same with no `.` or `..`, which is the real path unless a link is in the way.
    pub path: Cow<'a, Path>,
}

impl Glances {
    pub fn at<'a>(&self, call: &Call, named: &'a Named) -> nix::Result<Glance<'a>> {
        let start = || self.follow(Some(call.thread()), named.folder);
        let join = || match named.folder {
            libc::AT_FDCWD => self.current.borrow_mut().join(call.thread(), &named.path, start),
            _ => start().map(|start| start.join(&named.path)),
        };
        let spelling: &Path = match named.path.is_absolute() {
            true => &named.path,
            false => named.from_root.get_or_init(join).as_ref().map_err(|errno| *errno)?,
        };
        Ok(Glance { spelling, path: without_dots(spelling) })
    }

    /// Where one of the broker's own descriptors leads.
    pub fn real_path(&self, fd: &OwnedFd) -> nix::Result<PathBuf> {
        self.follow(None, fd.as_raw_fd())
    }

    /// The real path of something that exists, by the kernel's own walk. A way through `/proc/self` ends in
    /// `/proc` or fails, so it is never taken for the caller's.
    pub fn through_links(&self, glance: &Glance<'_>, follow: bool) -> nix::Result<PathBuf> {
        let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC | following(follow));
        self.real_path(&openat2(AT_FDCWD, glance.spelling, how.resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS))?)
    }

    fn follow(&self, thread: Option<i32>, fd: i32) -> nix::Result<PathBuf> {
        let mut links = self.links.borrow_mut();
        // A pin stops working when its thread ends, so a reused id is looked up anew.
        if let Some(Ok(path)) = links.get(&(thread, fd)).map(|link| readlinkat(link, "")) {
            return Ok(path.into());
        }
        if links.len() >= MOST_REMEMBERED {
            links.clear();
        }
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let link = open(&proc_link(thread, fd), flags, Mode::empty()).map_err(bad_descriptor)?;
        let path = readlinkat(&link, "").map_err(bad_descriptor)?;
        links.insert((thread, fd), link);
        Ok(path.into())
    }
}

impl Glance<'_> {
    /// Whether it exists. `ELOOP` means that a link is in the way, and that the spelling proves nothing.
    pub fn exists(&self, follow: bool) -> nix::Result<()> {
        without_links(AT_FDCWD, self.spelling, following(follow)).map(drop)
    }
}

fn following(follow: bool) -> OFlag {
    if follow { OFlag::empty() } else { OFlag::O_NOFOLLOW }
}

/// The link to a thread's descriptor or current folder. No thread means the broker.
pub fn proc_link(thread: Option<i32>, fd: i32) -> PathBuf {
    match (thread, fd) {
        (None, _) => pinned_path(&fd),
        (Some(thread), libc::AT_FDCWD) => format!("/proc/{thread}/cwd").into(),
        (Some(thread), _) => format!("/proc/{thread}/fd/{fd}").into(),
    }
}

pub fn bad_descriptor(errno: Errno) -> Errno {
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
