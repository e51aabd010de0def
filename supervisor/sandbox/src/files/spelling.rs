//! A path as it was written. Its spelling never settles a change alone: either the wall checks the call again, or the
//! broker acts on that very spelling under `RESOLVE_NO_SYMLINKS`.

use super::proc_links::{PIN, ProcLink};
use super::starts::Starts;
use crate::call::{Call, PathArg, ReadOnlyOpen};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat2};
use nix::sys::stat::Mode;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use undo::handle::without_links;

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

    /// For the path of an open that writes. Reads may be unwatched, so only the current folder can be remembered.
    pub(super) fn of_open(call: &'a Call, at: PathArg, starts: &mut Starts) -> Self {
        let name = Self::new(call, at);
        if name.at.folder == libc::AT_FDCWD && name.at.path.is_relative() {
            let start: nix::Result<&Path> = starts.of_open(call, libc::AT_FDCWD).map_err(bad_descriptor);
            let _ = name.joined.set(start.map(|start| start.join(&name.at.path)));
        }
        name
    }

    pub(super) fn spelling(&self) -> nix::Result<Spelling<'_>> {
        let join = || {
            let mut joined = PathBuf::new();
            link_to(self.call, self.at.folder).read(&mut joined).map_err(bad_descriptor)?;
            joined.push(&self.at.path);
            Ok(joined)
        };
        let absolute: &Path = match self.at.path.is_absolute() {
            true => &self.at.path,
            false => self.joined.get_or_init(join).as_ref().map_err(|errno| *errno)?,
        };
        let mut normal = PathBuf::new();
        Ok(Spelling {
            absolute,
            normal: if drop_dots(absolute, &mut normal) { normal.into() } else { absolute.into() },
        })
    }

    /// For a shortcut, which goes by the spelling alone.
    pub(super) fn sure_spelling(&self) -> Option<Spelling<'_>> {
        self.spelling().ok().filter(|spelling| has_named_start(spelling.absolute, &self.at.path))
    }

    /// Pins the folder that the path starts in.
    pub(super) fn start(&self) -> nix::Result<OwnedFd> {
        match self.at.path.is_absolute() {
            true => open("/", PIN, Mode::empty()),
            false => link_to(self.call, self.at.folder).open().map_err(bad_descriptor),
        }
    }
}

/// Spells one call's path after another in the same buffers.
#[derive(Clone, Default)]
pub struct Speller {
    written: Vec<u8>,
    absolute: PathBuf,
    normal: PathBuf,
}

impl Speller {
    /// Also gives the path as it was written.
    pub fn spell(&mut self, call: &Call, open: ReadOnlyOpen, starts: &mut Starts) -> Option<(&Path, Spelling<'_>)> {
        call.path_into(open.path_at, &mut self.written).ok().filter(|()| !self.written.is_empty())?;
        let written: &Path = OsStr::from_bytes(&self.written).as_ref();
        let mut absolute: &Path = written;
        if absolute.is_relative() {
            starts.of_open(call, open.folder).ok()?.clone_into(&mut self.absolute);
            self.absolute.push(absolute);
            absolute = Some(self.absolute.as_path()).filter(|joined| has_named_start(joined, written))?;
        }
        let normal: &Path = if drop_dots(absolute, &mut self.normal) { &self.normal } else { absolute };
        Some((written, Spelling { absolute, normal: normal.into() }))
    }
}

/// A pipe has no path, and a removed folder only its old one. `..` still leads out of that, and no spelling shows where.
fn has_named_start(joined: &Path, written: &Path) -> bool {
    let start: Option<&[u8]> = joined.as_os_str().as_bytes().strip_suffix(written.as_os_str().as_bytes());
    joined.is_absolute() && start.is_some_and(|start| !start.ends_with(b" (deleted)/"))
}

/// The link to the caller's descriptor or current folder.
fn link_to(call: &Call, fd: i32) -> ProcLink {
    ProcLink { thread: Some(call.thread()), fd }
}

impl Spelling<'_> {
    /// Whether it exists. `ELOOP` means that a link is in the way, and that the spelling proves nothing.
    pub fn exists(&self, follow: bool) -> nix::Result<()> {
        without_links(AT_FDCWD, self.absolute, following(follow)).map(drop)
    }

    /// The same, but `ENOTDIR` for a file, which leaves no descriptor to close.
    pub fn is_folder(&self, follow: bool) -> nix::Result<()> {
        without_links(AT_FDCWD, self.absolute, following(follow) | OFlag::O_DIRECTORY).map(drop)
    }

    /// The real path of something that exists, by the kernel's own walk. Under `RESOLVE_NO_MAGICLINKS` a way through
    /// `/proc/self` ends in `/proc` or fails, so it is never taken for the caller's.
    pub fn through_links(&self, follow: bool, real: &mut PathBuf) -> nix::Result<()> {
        let how = OpenHow::new().flags(PIN | following(follow));
        let pinned: OwnedFd = openat2(AT_FDCWD, self.absolute, how.resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS))?;
        ProcLink { thread: None, fd: pinned.as_raw_fd() }.read(real)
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

/// False, with nothing written, if the path has none.
fn drop_dots(path: &Path, plain: &mut PathBuf) -> bool {
    let mut parts = path.as_os_str().as_bytes().split(|byte| *byte == b'/').skip(1);
    if !parts.any(|part| matches!(part, b"" | b"." | b"..")) {
        return false;
    }
    plain.clear();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    true
}
