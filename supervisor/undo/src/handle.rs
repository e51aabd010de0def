//! Descriptors that pin a file without opening it.

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2, readlink};
use nix::sys::stat::{FileStat, fstat};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A file, with what it was when it was pinned.
#[derive(Debug)]
pub struct Handle {
    pub fd: OwnedFd,
    pub stat: FileStat,
}

impl Handle {
    pub fn new(fd: OwnedFd) -> nix::Result<Self> {
        Ok(Self { stat: fstat(&fd)?, fd })
    }

    pub fn duplicate(fd: &OwnedFd) -> nix::Result<Self> {
        Self::new(fd.try_clone().map_err(errno)?)
    }

    /// Pins an absolute path that passes through no link. A link at its end is pinned itself.
    pub fn exact(path: &Path) -> nix::Result<Self> {
        let fits = |part: &&Path| part.as_os_str().len() < libc::PATH_MAX as usize;
        if fits(&path) {
            return Self::new(without_links(AT_FDCWD, path, OFlag::O_NOFOLLOW)?);
        }
        // A moved folder can take a name past PATH_MAX, so the rest is opened part by part.
        let start = path.ancestors().find(fits).ok_or(Errno::ENAMETOOLONG)?;
        let mut rest = path.iter().skip(start.iter().count());
        let next = |folder: OwnedFd, name: &std::ffi::OsStr| without_links(&folder, name.as_ref(), OFlag::O_NOFOLLOW);
        Self::new(rest.try_fold(without_links(AT_FDCWD, start, OFlag::O_DIRECTORY)?, next)?)
    }

    /// Like `exact`. `None` if nothing is there, or a link stands where a folder was.
    pub fn found(path: &Path) -> io::Result<Option<Self>> {
        match Self::exact(path) {
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    pub fn kind(&self) -> u32 {
        self.stat.st_mode & libc::S_IFMT
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == libc::S_IFDIR
    }

    pub fn identity(&self) -> (u64, u64) {
        (self.stat.st_dev, self.stat.st_ino)
    }

    /// A path that leads to this very file, whatever happens to its name.
    pub fn pinned_path(&self) -> PathBuf {
        pinned_path(&self.fd)
    }
}

pub fn pinned_path(fd: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

/// Where the kernel says that a descriptor leads.
pub fn real_path(fd: &impl AsRawFd) -> nix::Result<PathBuf> {
    readlink(&pinned_path(fd)).map(PathBuf::from)
}

/// Fails with `ELOOP` if the path needs a link to be followed.
pub fn without_links(start: impl AsFd, path: &Path, flags: OFlag) -> nix::Result<OwnedFd> {
    openat2(
        start,
        path,
        OpenHow::new().flags(flags | OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS),
    )
}

/// `None` if the path leads this user nowhere. Any other failure says nothing about the path.
pub fn if_reachable<T>(result: nix::Result<T>) -> nix::Result<Option<T>> {
    match result {
        Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP | Errno::EACCES | Errno::EPERM | Errno::ENAMETOOLONG) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// Up to `most` bytes of a file that a step may have written. `None` unless it is a plain file that no link leads to.
pub fn read_plain(path: &Path, most: usize) -> io::Result<Option<Vec<u8>>> {
    let Some(found) = Handle::found(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    let read = || open_own(&found)?.take(most as u64).read_to_end(&mut bytes);
    Ok((found.kind() == libc::S_IFREG).then(read).transpose()?.map(|_| bytes))
}

/// Opens a file even if its owner has taken away the right to read it.
pub fn open_own(found: &Handle) -> io::Result<File> {
    let path = found.pinned_path();
    File::open(&path).or_else(|error| {
        fs::set_permissions(&path, PermissionsExt::from_mode(found.stat.st_mode | 0o400)).map_err(|_| error)?;
        let file = File::open(&path);
        fs::set_permissions(&path, PermissionsExt::from_mode(found.stat.st_mode)).and(file)
    })
}

pub fn errno(error: std::io::Error) -> Errno {
    Errno::from_raw(error.raw_os_error().unwrap_or(libc::EIO))
}
