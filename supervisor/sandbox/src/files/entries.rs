//! Making and removing names.

use super::lending;
use super::spelling::Name;
use super::state::Files;
use super::vetted;
use crate::reply::{CallResult, Reply, SUCCESS, Safe};
use nix::errno::Errno;
use nix::sys::stat::{SFlag, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};
use policy::attempt::Operation;
use policy::files::vetting::{self, Content};
use policy::files::{Change, calls};
use std::path::Path;

pub fn make_folder(files: &mut Files, name: &Name<'_>, mode: u32) -> CallResult {
    if files.wall_writes(name, false) {
        return Ok(Reply::Continue(Safe::WallChecksWrite));
    }
    let place = files.locator.locate_name(Operation::Create, name, false)?;
    let was_made_ahead: bool = files.made_ahead.extract_if(.., |folder| *folder == place.path).count() > 0;
    match &place.found {
        Some(found) if was_made_ahead && found.is_folder() => return SUCCESS,
        Some(_) => return files.locator.fails(name.call, Operation::Create, &place.path, Errno::EEXIST),
        None => {}
    }
    let change = Change { is_folder: true, ..files.permits.change(Operation::Create, &place) };
    vetted::permit(files, name.call, change, || Some(Content::Folder))?;
    let (folder, last) = place.entry.as_ref().ok_or(Errno::EEXIST)?;
    let make = |mode| mkdirat(folder, last.as_os_str(), mode);
    lending::make_folder(files, name.call, &place.path, mode)
        .unwrap_or_else(|| files.umasks.create(name.call, &place.path, mode, make, |()| place.pin_new()))
        .and(SUCCESS)
}

pub fn make_node(files: &mut Files, name: &Name<'_>, mode: u32) -> CallResult {
    let (call, kind) = (name.call, mode & libc::S_IFMT);
    if matches!(kind, libc::S_IFCHR | libc::S_IFBLK) {
        return files.enforcer.refuse(call, calls::make_device(&name.spelling()?.normal));
    }
    files.enforcer.enforce(call, calls::mode(&name.at.path, mode, false))?;
    let place = files.locator.locate_new(Operation::Create, name)?;
    files.permits.write(call, files.permits.change(Operation::Create, &place))?;
    let (folder, last) = place.entry.as_ref().ok_or(Errno::EEXIST)?;
    let make = |mode| mknodat(folder, last.as_os_str(), SFlag::from_bits_retain(kind), mode, 0);
    files.umasks.create(call, &place.path, mode, make, |()| place.pin_new()).and(SUCCESS)
}

pub fn make_symlink(files: &mut Files, name: &Name<'_>, target: &Path) -> CallResult {
    let is_in_scratch = files.wall_writes(name, false);
    files.cache.clear();
    if is_in_scratch {
        return Ok(Reply::Continue(Safe::WallChecksWrite));
    }
    let place = files.locator.locate_new(Operation::Link, name)?;
    files.enforcer.enforce(name.call, calls::redirect(&files.enforcer.rules().files, Operation::Link, &place.path))?;
    let verdict =
        vetting::replace_git_folder(&files.enforcer.rules().files, Operation::Link, &place.path, Some(target));
    files.enforcer.enforce(name.call, verdict)?;
    let change = files.permits.change(Operation::Link, &place);
    vetted::permit(files, name.call, change, || Some(Content::Link(target.to_owned())))?;
    let (folder, last) = place.entry.as_ref().ok_or(Errno::EEXIST)?;
    symlinkat(target, folder, last.as_os_str()).and(SUCCESS)
}

pub fn remove(files: &mut Files, name: &Name<'_>, flags: i32) -> CallResult {
    if files.wall_writes(name, false) {
        return Ok(Reply::Continue(Safe::WallChecksWrite));
    }
    let (call, place) = (name.call, files.locator.locate_name(Operation::Delete, name, false)?);
    let Some(found) = &place.found else {
        return files.locator.fails(call, Operation::Delete, &place.path, Errno::ENOENT);
    };
    let how = match (flags, place.is_folder()) {
        (0, false) => UnlinkatFlags::NoRemoveDir,
        (0, true) => return Err(Errno::EISDIR),
        (libc::AT_REMOVEDIR, true) => UnlinkatFlags::RemoveDir,
        (libc::AT_REMOVEDIR, false) => return Err(Errno::ENOTDIR),
        _ => return Err(Errno::EINVAL),
    };
    let (folder, last) = place.entry.as_ref().ok_or_else(|| why_no_entry(&name.at.path))?;
    if place.is_folder() && std::fs::read_dir(found.pinned_path()).is_ok_and(|mut names| names.next().is_some()) {
        return files.locator.fails(call, Operation::Delete, &place.path, Errno::ENOTEMPTY);
    }
    let change = Change { removes: true, ..files.permits.change(Operation::Delete, &place) };
    vetted::permit(files, call, change, || Some(Content::Absent))?;
    files.coverage.spares.take_back(found);
    unlinkat(folder, last.as_os_str(), how)?;
    files.forget(&place.path, place.is_folder());
    SUCCESS
}

/// The kernel's answers to `rmdir` of `/`, `..` and `.`.
fn why_no_entry(path: &Path) -> Errno {
    match path.as_os_str().as_encoded_bytes().rsplit(|byte| *byte == b'/').find(|part| !part.is_empty()) {
        None => Errno::EBUSY,
        Some(b"..") => Errno::ENOTEMPTY,
        Some(_) => Errno::EINVAL,
    }
}
