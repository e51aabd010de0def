//! A path as it was written. Its spelling never settles a change alone: either the wall checks the call again, or the
//! broker acts on that very spelling under `RESOLVE_NO_SYMLINKS`.

use crate::call::{Call, PathArg};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat2, readlink, readlinkat};
use nix::sys::stat::Mode;
use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use undo::handle::{pinned_path, without_links};

const MOST_LINKS: usize = 128;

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

/// `O_PATH` descriptors of links under `/proc`, by thread and descriptor. No answer is remembered: `readlinkat` on one
/// tells where it leads now, and spares only the walk through `/proc`.
pub struct ProcLinks(Option<RefCell<HashMap<Link, OwnedFd>>>);

/// A thread, or none for the broker, and its descriptor.
type Link = (Option<i32>, i32);

impl<'a> Name<'a> {
    pub fn new(call: &'a Call, at: PathArg) -> Self {
        Self { call, at, joined: OnceCell::new() }
    }

    pub(super) fn spelling(&self, links: &ProcLinks) -> nix::Result<Spelling<'_>> {
        let join = || links.read(Some(self.call.thread()), self.at.folder).map(|start| start.join(&self.at.path));
        let absolute: &Path = match self.at.path.is_absolute() {
            true => &self.at.path,
            false => self.joined.get_or_init(join).as_ref().map_err(|errno| *errno)?,
        };
        Ok(Spelling { absolute, normal: without_dots(absolute) })
    }

    /// Pins the folder that the path starts in.
    pub(super) fn start(&self) -> nix::Result<OwnedFd> {
        let start =
            if self.at.path.is_absolute() { "/".into() } else { proc_link(Some(self.call.thread()), self.at.folder) };
        open(&start, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).map_err(bad_descriptor)
    }
}

impl Spelling<'_> {
    /// Whether it exists. `ELOOP` means that a link is in the way, and that the spelling proves nothing.
    pub fn exists(&self, follow: bool) -> nix::Result<()> {
        without_links(AT_FDCWD, self.absolute, following(follow)).map(drop)
    }

    /// The real path of something that exists, by the kernel's own walk. Under `RESOLVE_NO_MAGICLINKS` a way through
    /// `/proc/self` ends in `/proc` or fails, so it is never taken for the caller's.
    pub fn through_links(&self, links: &ProcLinks, follow: bool) -> nix::Result<PathBuf> {
        let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC | following(follow));
        links.real_path(&openat2(AT_FDCWD, self.absolute, how.resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS))?)
    }
}

impl ProcLinks {
    pub fn new(is_on: bool) -> Self {
        Self(is_on.then(RefCell::default))
    }

    /// Where one of the broker's own descriptors leads.
    pub fn real_path(&self, fd: &OwnedFd) -> nix::Result<PathBuf> {
        self.read(None, fd.as_raw_fd())
    }

    fn read(&self, thread: Option<i32>, fd: i32) -> nix::Result<PathBuf> {
        let Some(mut links) = self.0.as_ref().map(RefCell::borrow_mut) else {
            return readlink(&proc_link(thread, fd)).map(PathBuf::from).map_err(bad_descriptor);
        };
        // A pin stops working when its thread ends, so a reused id is looked up anew.
        if let Some(Ok(path)) = links.get(&(thread, fd)).map(|link| readlinkat(link, "")) {
            return Ok(path.into());
        }
        if links.len() >= MOST_LINKS {
            links.clear();
        }
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let link = open(&proc_link(thread, fd), flags, Mode::empty()).map_err(bad_descriptor)?;
        let path = readlinkat(&link, "").map_err(bad_descriptor)?;
        links.insert((thread, fd), link);
        Ok(path.into())
    }
}

fn following(follow: bool) -> OFlag {
    if follow { OFlag::empty() } else { OFlag::O_NOFOLLOW }
}

/// The link to a thread's descriptor or current folder. No thread means the broker.
fn proc_link(thread: Option<i32>, fd: i32) -> PathBuf {
    match (thread, fd) {
        (None, _) => pinned_path(&fd),
        (Some(thread), libc::AT_FDCWD) => format!("/proc/{thread}/cwd").into(),
        (Some(thread), _) => format!("/proc/{thread}/fd/{fd}").into(),
    }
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
