//! Makes one name be a given version. Nothing is written through a link that stands where a folder was.

use crate::handle::{Handle, open_own};
use crate::inode::Inode;
use crate::state::{State, copy_content};
use crate::version::{Content, Version};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{Mode, SFlag, UtimensatFlags, mknod, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{AccessFlags, access, geteuid};
use policy::files::Entry;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

/// A file is written under this name and then renamed, so it is never seen half done.
pub(super) const STAGING: &str = ".planlock-staging";
const SET_ID: u32 = 0o6000;

/// Makes `path` be `state`, taking a file's bytes from `content`. A folder that is in the way goes with all in it.
pub fn put(path: &Path, state: &State, content: Option<&Path>) -> io::Result<()> {
    let content: Content = content.map_or(Content::Unknown, |file| Content::In(file.to_owned()));
    let put = || match (state.entry(), Handle::found(path)?.is_some_and(|found| found.is_folder())) {
        (Entry::Absent, _) => Handle::found(path)?.map_or(Ok(()), |_| remove_tree(path)),
        (entry, is_folder) => {
            if is_folder != (entry == Entry::Folder) && Handle::found(path)?.is_some() {
                remove_tree(path)?;
            }
            let version = Version { content, ..state.clone().into() };
            put_version(path, &version, writes_in_place(path, &version)?).map(drop)
        }
    };
    put().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Returns what the file lacks, if it could not get its owner.
pub(crate) fn put_version(path: &Path, version: &Version, in_place: bool) -> io::Result<Option<&'static str>> {
    let (folder, now) = (make_parent(path)?, Handle::found(path)?);
    let at = |name: &std::ffi::OsStr| folder.pinned_path().join(name);
    let (own, staging) = (at(path.file_name().ok_or(ErrorKind::InvalidInput)?), at(STAGING.as_ref()));
    if let Some(found) = &now {
        let is_alone: bool = found.is_folder() || found.stat.st_nlink == 1;
        let state: State = State::copying(found, None)?;
        if state.has_content_of(&version.state) && (in_place || is_alone) {
            return set_attributes(found, version, now.as_ref());
        }
        if state == version.state && version.inode.is_none() {
            return Ok(None);
        }
        if in_place {
            let _ = set_mode(found, found.stat.st_mode | 0o200);
            write(version, File::create(found.pinned_path())?)?;
            return set_attributes(&Handle::duplicate(&found.fd)?, version, now.as_ref());
        }
    }
    if version.state.entry() == Entry::Folder {
        fs::create_dir(&own)?;
        return set_attributes(&Handle::exact(path)?, version, None);
    }
    remove_tree(&staging)?;
    let staged = stage(version, &staging).and_then(|()| {
        let lack = set_attributes(&Handle::exact(&path.with_file_name(STAGING))?, version, now.as_ref())?;
        fs::rename(&staging, &own).map(|()| lack)
    });
    staged.inspect_err(|_| drop(remove_tree(&staging)))
}

/// Whether a new file would lose its other names or its owner, or cannot be made. A file with other names is written
/// only if it is the very one that was saved.
pub(crate) fn writes_in_place(path: &Path, version: &Version) -> io::Result<bool> {
    let Some(found) = Handle::found(path)?.filter(|found| found.kind() == libc::S_IFREG) else { return Ok(false) };
    let is_saved_file: bool = version.inode.map(|inode| inode.id) == Some(Inode::of(&found)?.id);
    let is_others: bool = !geteuid().is_root() && found.stat.st_uid != geteuid().as_raw();
    let is_fixed = || path.parent().is_some_and(|folder| access(folder, AccessFlags::W_OK) == Err(nix::Error::EACCES));
    Ok(version.state.entry() == Entry::File
        && match found.stat.st_nlink {
            1 => is_fixed() || (is_others && access(&found.pinned_path(), AccessFlags::W_OK).is_ok()),
            _ => is_saved_file,
        })
}

fn stage(version: &Version, staging: &Path) -> io::Result<()> {
    match (&version.state, &version.content) {
        (State::Link { target }, _) => symlink(target, staging),
        (State::Special { mode }, _) => Ok(mknod(staging, SFlag::from_bits_truncate(*mode), Mode::empty(), 0)?),
        (_, content) => {
            let created = File::options().write(true).create_new(true).mode(0o600).open(staging);
            match (created.and_then(|file| write(version, file)), content) {
                // On a full disk, the saved copy itself can take the name.
                (Err(error), Content::In(copy))
                    if error.kind() == ErrorKind::StorageFull && version.modified.is_some() =>
                {
                    remove_tree(staging).and_then(|()| fs::hard_link(copy, staging)).map_err(|_| error)
                }
                (result, _) => result,
            }
        }
    }
}

fn write(version: &Version, mut to: File) -> io::Result<()> {
    match &version.content {
        Content::Bytes(bytes) => to.write_all(bytes),
        Content::In(file) => copy_content(open_own(&Handle::exact(&file.canonicalize()?)?)?, &to).map(drop),
        Content::Unknown => Err(ErrorKind::NotFound.into()),
    }
}

/// With no saved owner, a file gets that of the one that it `replaces`.
pub(crate) fn set_attributes(
    found: &Handle,
    version: &Version,
    replaces: Option<&Handle>,
) -> io::Result<Option<&'static str>> {
    let (path, owner_of) = (found.pinned_path(), |file: &Handle| (file.stat.st_uid, file.stat.st_gid));
    let owner = version.inode.map(|inode| (inode.user, inode.group)).or(replaces.map(owner_of));
    let is_owned =
        owner.is_none_or(|owner| owner == owner_of(found) || chown(&path, Some(owner.0), Some(owner.1)).is_ok());
    let mut lack = (!is_owned).then_some("came back with another owner or group, which only root can mend");
    if let State::File { mut mode, .. } | State::Folder { mut mode } | State::Special { mut mode } = version.state {
        // These bits would give the rights of whoever runs the undo.
        let had_them = version.inode.is_some() || replaces.is_some_and(|old| mode & SET_ID & !old.stat.st_mode == 0);
        if mode & SET_ID != 0 && !found.is_folder() && !(is_owned && had_them) {
            (mode, lack) = (mode & !SET_ID, Some("came back without its set-id bits, as its owner could not"));
        }
        if fs::metadata(&path)?.mode() & 0o7777 != mode & 0o7777 {
            set_mode(found, mode)?;
        }
    }
    if let Some(modified) = version.modified {
        let time = |(seconds, nanoseconds): (i64, i64)| TimeSpec::new(seconds, nanoseconds);
        let accessed = version.inode.map_or(TimeSpec::UTIME_OMIT, |inode| time(inode.accessed));
        // Only an owner may set times, and the content is right either way.
        let _ = utimensat(AT_FDCWD, &path, &accessed, &time(modified), UtimensatFlags::FollowSymlink);
    }
    Ok(lack)
}

fn set_mode(found: &Handle, mode: u32) -> io::Result<()> {
    fs::set_permissions(found.pinned_path(), PermissionsExt::from_mode(mode))
}

/// Pins the folder of a name, and makes it if it has gone.
fn make_parent(path: &Path) -> io::Result<Handle> {
    let folder: &Path = path.parent().ok_or(ErrorKind::InvalidInput)?;
    if let (None, Some(name)) = (Handle::found(folder)?, folder.file_name()) {
        fs::create_dir(make_parent(folder)?.pinned_path().join(name))?;
    }
    Some(Handle::exact(folder)?).filter(Handle::is_folder).ok_or(ErrorKind::NotADirectory.into())
}

/// Removes one name. A folder must be empty.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let (Some(found), Some(folder), Some(name)) = (Handle::found(path)?, path.parent(), path.file_name()) else {
        return Ok(());
    };
    let folder: Option<Handle> =
        (path.as_os_str().len() >= libc::PATH_MAX as usize).then(|| Handle::exact(folder)).transpose()?;
    let path: PathBuf = folder.as_ref().map_or(path.to_owned(), |folder| folder.pinned_path().join(name));
    if found.is_folder() { fs::remove_dir(path) } else { fs::remove_file(path) }
}

/// Removes a name and all beneath it, including folders that were made read-only. It follows no link.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        Ok(about) if about.is_dir() => {
            if fs::remove_dir_all(path).is_ok() {
                return Ok(());
            }
            if about.mode() & 0o700 != 0o700 {
                fs::set_permissions(path, PermissionsExt::from_mode(0o700))?;
            }
            fs::read_dir(path)?.try_for_each(|entry| remove_tree(&entry?.path()))?;
            fs::remove_dir(path)
        }
        _ => fs::remove_file(path),
    }
}

/// Folders that their owner could not enter or change, each with its mode. They get it back when this is dropped.
#[derive(Default)]
pub(crate) struct OpenedFolders(Vec<(PathBuf, u32)>);

impl OpenedFolders {
    pub fn open(&mut self, path: &Path, folder: &Handle) -> io::Result<()> {
        if folder.stat.st_mode & 0o700 != 0o700 && folder.stat.st_uid == geteuid().as_raw() {
            set_mode(folder, folder.stat.st_mode | 0o700)?;
            self.0.push((path.to_owned(), folder.stat.st_mode));
        }
        Ok(())
    }

    /// The others stay open.
    pub fn close(&mut self, picks: impl Fn(&Path) -> bool) {
        for (path, mode) in self.0.drain(..).rev().filter(|(path, _)| picks(path)) {
            Handle::exact(&path).ok().filter(Handle::is_folder).inspect(|folder| drop(set_mode(folder, mode)));
        }
    }
}

impl Drop for OpenedFolders {
    fn drop(&mut self) {
        self.close(|_| true);
    }
}
