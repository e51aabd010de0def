//! Empty files and folders that get a Landlock rule at start-up, and a name later.
//!
//! No rule can be added to a running step, but a rule follows its inode. The broker can open any file for a step, but
//! only the wall can let it execute one. So a new program in a folder that has no rule is copied into a spare.

use crate::sys;
use egress::lock;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::linkat;
use rustix::fs::{CWD, StatxFlags, statx};
use std::fs::{self, File, FileTimes};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use tempfile::TempDir;
use undo::handle::{Handle, errno, open_own, real_path};

/// Each spare costs a step some 40 µs. Files are used again, so their count limits only how many run at once.
pub const FOR_TMP: Count = Count { folders: 2, files: 4 };
/// With `reads: block`, a name in `/tmp` that gets no spare cannot be read.
pub const FOR_TMP_UNWATCHED: Count = Count { folders: 16, files: 16 };
pub const BESIDE_HOLES: Count = Count { folders: 0, files: 32 };
pub const FOR_MISSING_SCRATCH: Count = Count { folders: 3, files: 0 };

/// Spares on one mount. `rename` cannot leave a mount, or a btrfs subvolume.
#[derive(Debug)]
struct Pool {
    mount: Mount,
    home: TempDir,
    folders: Vec<Handle>,
    /// The one that was lent longest ago comes first.
    files: Vec<Spare>,
}

#[derive(Debug)]
struct Spare {
    file: Handle,
    is_fresh: bool,
}

type Mount = (u64, u32, u32);

#[derive(Clone, Copy, Debug)]
pub struct Count {
    pub folders: usize,
    pub files: usize,
}

#[derive(Debug, Default)]
pub struct Spares(Vec<Pool>);

/// Those for `/tmp`, which another thread can make before the first step's wall is built.
#[derive(Debug, Default)]
pub struct EarlySpares(Mutex<Option<Spares>>);

impl EarlySpares {
    /// Does nothing once they have been taken. The wall makes any that are missing.
    pub fn make_in(&self, private: &Path) {
        if let unmade @ None = &mut *lock(&self.0) {
            let _ = unmade.insert(Spares::default()).provide("/tmp".as_ref(), &[private], FOR_TMP);
        }
    }

    pub fn take(&self) -> Spares {
        lock(&self.0).replace(Spares::default()).unwrap_or_default()
    }
}

impl Spares {
    /// Makes spares that can be moved to `folder`, and keeps them in the first of `homes` from which they can.
    pub(crate) fn provide(&mut self, folder: &Path, homes: &[&Path], count: Count) -> io::Result<()> {
        let Some(mount) = mount_of(folder) else { return Ok(()) };
        if self.pool(mount).is_none() {
            let mut usable = homes.iter().filter(|home| mount_of(home) == Some(mount));
            let mut builder = tempfile::Builder::new();
            builder.prefix("planlock-spares-").permissions(PermissionsExt::from_mode(0o700));
            let home = usable.find_map(|home| builder.tempdir_in(home).ok());
            self.0.extend(home.map(|home| Pool { mount, home, folders: Vec::new(), files: Vec::new() }));
        }
        let Some(pool) = self.pool(mount) else { return Ok(()) };
        while pool.folders.len() < count.folders {
            let path = pool.home.path().join(format!("folder-{}", pool.folders.len()));
            fs::create_dir(&path)?;
            pool.folders.push(Handle::exact(&path)?);
        }
        while pool.files.len() < count.files {
            let path = pool.home.path().join(format!("file-{}", pool.files.len()));
            File::create_new(&path)?;
            pool.files.push(Spare { file: Handle::exact(&path)?, is_fresh: true });
        }
        Ok(())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Handle> {
        self.0.iter().flat_map(|pool| pool.folders.iter().chain(pool.files.iter().map(|spare| &spare.file)))
    }

    pub fn homes(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|pool| pool.home.path())
    }

    /// Takes out those whose home is in `folder`.
    pub fn split_off(&mut self, folder: &Path) -> Self {
        Self(self.0.extract_if(.., |pool| pool.home.path().starts_with(folder)).collect())
    }

    pub fn is_spare(&self, found: &Handle) -> bool {
        self.0.iter().flat_map(|pool| &pool.files).any(|spare| spare.file.identity() == found.identity())
    }

    /// Stands for `mkdir`. `None` if no spare is left.
    pub fn make_folder(&mut self, path: &Path, mode: u32) -> Option<nix::Result<()>> {
        let spare: Handle = self.pool(mount_of(path.parent()?)?)?.folders.pop()?;
        let now = std::time::SystemTime::now();
        File::open(spare.pinned_path()).and_then(|open| open.set_modified(now)).ok()?;
        match move_to(&spare, path, libc::RENAME_NOREPLACE) {
            Ok(()) => Some(fs::set_permissions(spare.pinned_path(), PermissionsExt::from_mode(mode)).map_err(errno)),
            Err(Errno::EEXIST) => Some(Err(Errno::EEXIST)),
            Err(_) => None,
        }
    }

    /// Puts a copy of `found` at its `path`. If every spare is lent, one that nobody has open is taken back from a
    /// name that `may_change` accepts.
    pub fn lend(&mut self, found: &Handle, path: &Path, may_change: impl FnMut(&Path) -> bool) -> io::Result<()> {
        let pool: &mut Pool = path.parent().and_then(mount_of).and_then(|it| self.pool(it)).ok_or(Errno::EXDEV)?;
        let index: usize = pool.idle().or_else(|| pool.evict(may_change)).ok_or(Errno::ENOSPC)?;
        let Spare { file, .. } = pool.files.remove(index);
        let lent = copy(found, &file.pinned_path()).and_then(|()| Ok(move_to(&file, path, 0)?));
        pool.files.push(Spare { file, is_fresh: false });
        lent
    }

    /// Call before a name is removed or replaced. An inode that has lost its last name cannot get another.
    pub fn take_back(&mut self, found: &Handle) {
        for pool in &mut self.0 {
            if let Some(index) = pool.files.iter().position(|spare| spare.file.identity() == found.identity()) {
                let _ = pool.take_back(index);
            }
        }
    }

    fn pool(&mut self, mount: Mount) -> Option<&mut Pool> {
        self.0.iter_mut().find(|pool| pool.mount == mount)
    }
}

impl Pool {
    fn idle(&self) -> Option<usize> {
        let is_home = |file: &Handle| real_path(&file.fd).is_ok_and(|path| path.starts_with(self.home.path()));
        self.files.iter().position(|spare| spare.is_fresh || (is_home(&spare.file) && is_unused(&spare.file)))
    }

    fn evict(&mut self, mut may_change: impl FnMut(&Path) -> bool) -> Option<usize> {
        let (index, path): (usize, PathBuf) = self.files.iter().enumerate().find_map(|(index, spare)| {
            let path = real_path(&spare.file.fd).ok()?;
            let is_there = Handle::exact(&path).is_ok_and(|found| found.identity() == spare.file.identity());
            (is_there && is_unused(&spare.file) && may_change(&path)).then_some((index, path))
        })?;
        let plain = tempfile::NamedTempFile::new_in(self.home.path()).ok()?.into_temp_path();
        copy(&Handle::exact(&path).ok()?, &plain).ok()?;
        self.take_back(index).ok()?;
        move_to(&Handle::exact(&plain).ok()?, &path, 0).ok().map(|()| index)
    }

    fn take_back(&mut self, index: usize) -> nix::Result<()> {
        let spare: &mut Handle = &mut self.files[index].file;
        let path = self.home.path().join(format!("inode-{}", spare.stat.st_ino));
        linkat(AT_FDCWD, &spare.pinned_path(), AT_FDCWD, &path, AtFlags::AT_SYMLINK_FOLLOW)?;
        Handle::exact(&path).map(|home| *spare = home)
    }
}

fn mount_of(folder: &Path) -> Option<Mount> {
    let about = statx(CWD, folder, rustix::fs::AtFlags::empty(), StatxFlags::MNT_ID).ok()?;
    Some((about.stx_mnt_id, about.stx_dev_major, about.stx_dev_minor))
}

fn is_unused(file: &Handle) -> bool {
    open_own(file).is_ok_and(|open| open.metadata().is_ok_and(|about| about.nlink() == 1) && sys::is_sole_user(&open))
}

/// Both folders are pinned with no link in their way, since a step may be able to write in either.
fn move_to(file: &Handle, to: &Path, flags: u32) -> nix::Result<()> {
    let from: PathBuf = real_path(&file.fd)?;
    let folder = |path: &Path| Handle::exact(path.parent().ok_or(Errno::EINVAL)?);
    let (source, target) = (folder(&from)?, folder(to)?);
    let names = from.file_name().zip(to.file_name()).ok_or(Errno::EINVAL)?;
    sys::rename((source.fd.as_fd(), names.0), (target.fd.as_fd(), names.1), flags)
}

fn copy(from: &Handle, to: &Path) -> io::Result<()> {
    let mut source: File = open_own(from)?;
    let about = source.metadata()?;
    fs::set_permissions(to, PermissionsExt::from_mode(0o600))?;
    let mut target = File::options().write(true).truncate(true).open(to)?;
    io::copy(&mut source, &mut target)?;
    // A user may not be in the group that a set-gid folder gave.
    let _ = std::os::unix::fs::fchown(&target, None, Some(about.gid()));
    target.set_permissions(PermissionsExt::from_mode(about.mode() & 0o777))?;
    target.set_times(FileTimes::new().set_accessed(about.accessed()?).set_modified(about.modified()?))
}
