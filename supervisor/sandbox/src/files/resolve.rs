//! A path as the calling process means it, resolved to the real place.

use super::proc_links::PIN;
use super::spelling::Name;
use crate::process::{Tree, if_alive};
use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat, openat2, readlinkat};
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};
use policy::process::proc_entry;
use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use undo::handle::{Handle, real_path, without_links};

/// The kernel's `MAXSYMLINKS`.
const MAX_LINKS: usize = 40;

/// Pinned with `O_PATH`, so that the broker acts on what was judged.
#[derive(Debug)]
pub struct Resolved {
    pub path: PathBuf,
    /// The folder and the name in it. Absent when the path ends in `.`, `..` or a descriptor.
    pub entry: Option<(OwnedFd, OsString)>,
    pub found: Option<Handle>,
}

pub enum Unresolved {
    Failed(Errno),
    /// A link under `/proc` that belongs to a process outside the step.
    Foreign(PathBuf),
}

impl From<Errno> for Unresolved {
    fn from(errno: Errno) -> Self {
        Self::Failed(errno)
    }
}

impl Resolved {
    pub fn is_folder(&self) -> bool {
        self.found.as_ref().is_some_and(Handle::is_folder)
    }

    pub fn is(&self, kind: u32) -> bool {
        self.found.as_ref().is_some_and(|found| found.kind() == kind)
    }

    /// A pipe, a socket or a memory file: it has no name, so no scope applies.
    pub fn is_anonymous(&self) -> bool {
        let unlinked = self.found.as_ref().is_some_and(|found| found.stat.st_nlink == 0);
        !self.path.is_absolute() || (unlinked && self.path.as_os_str().as_bytes().starts_with(b"/memfd:"))
    }

    /// Pins what the broker has just made at this name.
    pub fn pin_new(&self) -> nix::Result<Handle> {
        let (folder, name) = self.entry.as_ref().ok_or(Errno::ENOENT)?;
        Handle::new(without_links(folder, name.as_ref(), OFlag::empty())?)
    }

    fn of(fd: OwnedFd) -> nix::Result<Self> {
        Ok(Self { path: real_path(&fd)?, entry: None, found: Some(Handle::new(fd)?) })
    }
}

pub fn locate(name: &Name<'_>, tree: Tree, follow: bool) -> Result<Resolved, Unresolved> {
    let place = match name.at.path.as_os_str().is_empty() {
        true => Resolved::of(name.start()?)?,
        false => Walk { thread: name.call.thread(), tree, links: 0 }.to(name.start()?, &name.at.path, follow)?,
    };
    name.call.confirm()?;
    if name.at.ends_in_slash() && place.found.is_some() && !place.is_folder() {
        return Err(Errno::ENOTDIR.into());
    }
    Ok(place)
}

/// What `openat2` would open under these `RESOLVE_` flags, or the error by which they forbid it.
pub fn restricted(name: &Name<'_>, flags: OFlag, resolve: u64) -> nix::Result<Option<Handle>> {
    let how = OpenHow::new().flags(PIN | (flags & OFlag::O_NOFOLLOW)).resolve(ResolveFlag::from_bits_retain(resolve));
    match openat2(name.start()?, &name.at.path, how) {
        Ok(fd) => Handle::new(fd).map(Some),
        // These are for the usual route to judge and to count.
        Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES) => Ok(None),
        Err(errno) => Err(errno),
    }
}

/// Links are followed here and not by the kernel, because `/proc/self` must mean the caller.
struct Walk {
    thread: i32,
    tree: Tree,
    links: usize,
}

impl Walk {
    fn to(&mut self, start: OwnedFd, path: &Path, follow: bool) -> Result<Resolved, Unresolved> {
        let bytes = path.as_os_str().as_bytes();
        let trimmed = &bytes[..bytes.iter().rposition(|byte| *byte != b'/').map_or(0, |last| last + 1)];
        let cut = trimmed.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        let name = OsStr::from_bytes(&trimmed[cut..]);
        if name.is_empty() || name == "." || name == ".." {
            return Ok(Resolved::of(self.folder(start, path, true)?)?);
        }
        let folder = self.folder(start, Path::new(OsStr::from_bytes(&trimmed[..cut])), false)?;
        self.entry(folder, name, follow)
    }

    fn entry(&mut self, folder: OwnedFd, name: &OsStr, follow: bool) -> Result<Resolved, Unresolved> {
        let found = match openat(&folder, name, PIN | OFlag::O_NOFOLLOW, Mode::empty()) {
            Err(Errno::ENOENT) => None,
            result => Some(Handle::new(result?)?),
        };
        if follow && found.as_ref().is_some_and(|found| found.kind() == libc::S_IFLNK) {
            return self.through_link(folder, name);
        }
        Ok(Resolved { path: real_path(&folder)?.join(name), entry: Some((folder, name.to_owned())), found })
    }

    fn folder(&mut self, start: OwnedFd, path: &Path, whole: bool) -> Result<OwnedFd, Unresolved> {
        if path.as_os_str().is_empty() && !whole {
            return Ok(start);
        }
        match without_links(&start, path, OFlag::O_DIRECTORY) {
            Err(Errno::ELOOP) => {}
            result => return Ok(result?),
        }
        path.components().try_fold(start, |folder, part| {
            let next = Handle::new(openat(&folder, part.as_os_str(), PIN | OFlag::O_NOFOLLOW, Mode::empty())?)?;
            let next = if next.kind() == libc::S_IFLNK {
                self.through_link(folder, part.as_os_str())?.found.ok_or(Errno::ENOENT)?
            } else {
                next
            };
            if next.is_folder() { Ok(next.fd) } else { Err(Errno::ENOTDIR.into()) }
        })
    }

    fn through_link(&mut self, folder: OwnedFd, name: &OsStr) -> Result<Resolved, Unresolved> {
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Errno::ELOOP.into());
        }
        if fstatfs(&folder)?.filesystem_type() == PROC_SUPER_MAGIC {
            let link = real_path(&folder)?.join(name);
            let thread = self.thread;
            match proc_entry(&link) {
                Some((pid, _)) if pid != thread && if_alive(self.tree.holds(pid))? != Some(true) => {
                    return Err(Unresolved::Foreign(link));
                }
                Some(_) => return Ok(Resolved::of(openat(&folder, name, PIN, Mode::empty())?)?),
                None if name == "self" || name == "thread-self" => {
                    return self.to(folder, Path::new(&thread.to_string()), true);
                }
                // Another mount of /proc, where ids cannot be told apart.
                None if !link.starts_with("/proc") => return Err(Unresolved::Foreign(link)),
                None => {}
            }
        }
        let target = PathBuf::from(readlinkat(&folder, name)?);
        self.to(folder, &target, true)
    }
}
