//! A path as the calling process means it, resolved to the real place.

use super::call::Call;
use super::glance::{Glances, bad_descriptor, proc_link, split};
use crate::handle::{Handle, real_path, without_links};
use crate::process::{Tree, if_alive};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat, openat2, readlinkat};
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};
use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const PIN: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);
const MAX_LINKS: usize = 40;

/// A path argument with the descriptor that it is relative to.
#[derive(Clone, Debug)]
pub struct Named {
    pub folder: i32,
    pub path: PathBuf,
    /// A relative path joined to where that descriptor leads, once a glance has asked.
    pub(super) from_root: OnceCell<nix::Result<PathBuf>>,
}

#[derive(Debug)]
pub struct Place {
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

impl Place {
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

    fn of(fd: OwnedFd) -> nix::Result<Self> {
        Ok(Self { path: real_path(&fd)?, entry: None, found: Some(Handle::new(fd)?) })
    }
}

impl Named {
    pub fn new(folder: i32, path: PathBuf) -> Self {
        Self { folder, path, from_root: OnceCell::new() }
    }

    pub fn at(call: &Call, folder: usize, path: usize) -> nix::Result<Self> {
        Ok(Self::new(call.int(folder), call.path(path)?))
    }

    pub fn from_cwd(call: &Call, path: usize) -> nix::Result<Self> {
        Ok(Self::new(libc::AT_FDCWD, call.path(path)?))
    }

    pub fn descriptor(fd: i32) -> Self {
        Self::new(fd, PathBuf::new())
    }

    pub fn ends_in_slash(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(b"/")
    }

    /// Whether this is one plain name inside an open folder.
    pub fn is_child_of_descriptor(&self) -> bool {
        let name = self.path.as_os_str().as_bytes();
        self.folder != libc::AT_FDCWD && !name.contains(&b'/') && name != b".."
    }

    /// Pins the place, so that the broker acts on what was judged.
    pub fn locate(&self, call: &Call, tree: Tree, glances: &Glances, follow: bool) -> Result<Place, Unresolved> {
        let mut walk = Walk { call, tree, glances, links: 0 };
        let place = if let Some((folder, name)) = self.direct_entry(call, glances) {
            walk.entry(folder, name, follow)?
        } else {
            let start = if self.path.is_absolute() { "/".into() } else { proc_link(Some(call.thread()), self.folder) };
            let folder = open(&start, PIN, Mode::empty()).map_err(bad_descriptor)?;
            if self.path.as_os_str().is_empty() { Place::of(folder)? } else { walk.to(folder, &self.path, follow)? }
        };
        call.confirm()?;
        if self.ends_in_slash() && place.found.is_some() && !place.is_folder() {
            return Err(Errno::ENOTDIR.into());
        }
        Ok(place)
    }

    /// What `openat2` would open under these `RESOLVE_` flags, or the error by which they forbid it.
    pub fn pin_restricted(&self, call: &Call, flags: i32, resolve: u64) -> nix::Result<Option<Handle>> {
        let start = if self.path.is_absolute() { "/".into() } else { proc_link(Some(call.thread()), self.folder) };
        let folder = open(&start, PIN, Mode::empty()).map_err(bad_descriptor)?;
        let kept = OFlag::from_bits_retain(flags) & OFlag::O_NOFOLLOW;
        match openat2(
            &folder,
            &self.path,
            OpenHow::new().flags(PIN | kept).resolve(ResolveFlag::from_bits_retain(resolve)),
        ) {
            Ok(fd) => Handle::new(fd).map(Some),
            // These are for the usual route to judge and to count.
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES) => Ok(None),
            Err(errno) => Err(errno),
        }
    }

    /// The usual case, in one call: a plain name in a folder that no link leads to.
    fn direct_entry(&self, call: &Call, glances: &Glances) -> Option<(OwnedFd, &OsStr)> {
        self.path.file_name()?;
        let (folder, name) = split(glances.at(call, self).ok()?.spelling)?;
        Some((without_links(AT_FDCWD, folder, OFlag::O_DIRECTORY).ok()?, name))
    }
}

/// Links are followed here and not by the kernel, because `/proc/self` must mean the caller.
struct Walk<'a> {
    call: &'a Call,
    tree: Tree,
    glances: &'a Glances,
    links: usize,
}

impl Walk<'_> {
    fn to(&mut self, start: OwnedFd, path: &Path, follow: bool) -> Result<Place, Unresolved> {
        let bytes = path.as_os_str().as_bytes();
        let trimmed = &bytes[..bytes.iter().rposition(|byte| *byte != b'/').map_or(0, |last| last + 1)];
        let cut = trimmed.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        let name = OsStr::from_bytes(&trimmed[cut..]);
        if name.is_empty() || name == "." || name == ".." {
            return Ok(Place::of(self.folder(start, path, true)?)?);
        }
        let folder = self.folder(start, Path::new(OsStr::from_bytes(&trimmed[..cut])), false)?;
        self.entry(folder, name, follow)
    }

    fn entry(&mut self, folder: OwnedFd, name: &OsStr, follow: bool) -> Result<Place, Unresolved> {
        let found = match openat(&folder, name, PIN | OFlag::O_NOFOLLOW, Mode::empty()) {
            Err(Errno::ENOENT) => None,
            result => Some(Handle::new(result?)?),
        };
        if follow && found.as_ref().is_some_and(|found| found.kind() == libc::S_IFLNK) {
            return self.through_link(folder, name);
        }
        Ok(Place { path: self.glances.real_path(&folder)?.join(name), entry: Some((folder, name.to_owned())), found })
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

    fn through_link(&mut self, folder: OwnedFd, name: &OsStr) -> Result<Place, Unresolved> {
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Errno::ELOOP.into());
        }
        if fstatfs(&folder)?.filesystem_type() == PROC_SUPER_MAGIC {
            let link = real_path(&folder)?.join(name);
            let thread = self.call.thread();
            match process_of(&link) {
                Some((pid, _)) if pid != thread && if_alive(self.tree.holds(pid))? != Some(true) => {
                    return Err(Unresolved::Foreign(link));
                }
                Some(_) => return Ok(Place::of(openat(&folder, name, PIN, Mode::empty())?)?),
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

/// For a path under `/proc/N`, the id and the name of the file, less any `task/N`.
pub fn process_of(path: &Path) -> Option<(i32, &OsStr)> {
    let mut parts = path.strip_prefix("/proc").ok()?.iter();
    let pid = parts.next()?.to_str()?.parse().ok()?;
    let first = parts.next().unwrap_or_default();
    Some((pid, if first == "task" { parts.nth(1).unwrap_or_default() } else { first }))
}
