//! Renames and hard links. The broker always does these itself, so no folder moves between a check and its use.

use super::resolve::Resolved;
use super::spelling::Name;
use super::state::Files;
use super::vetted;
use crate::call::Call;
use crate::reply::{CallResult, SUCCESS};
use crate::sys;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::linkat;
use policy::attempt::Operation::{Link, Rename};
use policy::files::{Change, Writable, calls, temporary, vetting};
use std::os::fd::AsFd;
use std::path::Path;
use undo::handle::errno;
use walkdir::WalkDir;

pub fn rename(files: &mut Files, from: &Name<'_>, to: &Name<'_>, flags: u32) -> CallResult {
    if flags & !(libc::RENAME_NOREPLACE | libc::RENAME_EXCHANGE) != 0 {
        return Err(Errno::EINVAL);
    }
    let (call, swaps) = (from.call, flags & libc::RENAME_EXCHANGE != 0);
    let (source, target) =
        (files.locator.locate_name(Rename, from, false)?, files.locator.locate_name(Rename, to, false)?);
    if source.found.is_none() || (swaps && target.found.is_none()) {
        return files.locator.fails(call, Rename, &source.path, Errno::ENOENT);
    }
    if flags & libc::RENAME_NOREPLACE != 0 && target.found.is_some() {
        return files.locator.fails(call, Rename, &target.path, Errno::EEXIST);
    }
    if to.at.ends_in_slash() && !source.is_folder() {
        return Err(Errno::ENOTDIR);
    }
    let [Some((from_folder, from_name)), Some((to_folder, to_name))] = [&source.entry, &target.entry] else {
        return Err(Errno::EBUSY);
    };
    if !swaps && vetted::rename(files, call, &source, &target)? {
        return SUCCESS;
    }
    permit_move(files, call, &source, &target)?;
    if swaps {
        permit_move(files, call, &target, &source)?;
    }
    target.found.iter().filter(|_| !swaps).for_each(|replaced| files.coverage.spares.take_back(replaced));
    sys::rename((from_folder.as_fd(), from_name), (to_folder.as_fd(), to_name), flags)?;
    files.coverage.granted.follow(&source.path, &target.path, swaps);
    files.cache.clear();
    if !swaps {
        files.forget(&source.path, source.is_folder())
    }
    for (moved, end) in [(&source, &target), (&target, &source)].into_iter().take(1 + usize::from(swaps)) {
        claim_late_arrivals(files, moved, end)?;
    }
    SUCCESS
}

fn permit_move(files: &mut Files, call: &Call, source: &Resolved, target: &Resolved) -> nix::Result<()> {
    let (permits, is_folder) = (&mut files.permits, source.is_folder());
    let left = permits.write_moved(call, Change { removes: true, ..permits.change(Rename, source) }, &source.path)?;
    let arrived = permits.write_moved(call, Change { is_folder, ..permits.change(Rename, target) }, &source.path)?;
    // Nothing can lie beneath a plain file.
    for end in [source, target].into_iter().filter(|_| !source.is(libc::S_IFREG)) {
        let rules = files.enforcer.rules();
        files.enforcer.enforce(call, calls::redirect(&rules.files, Rename, &end.path))?;
        files.enforcer.enforce(call, vetting::replace_git_folder(&rules.files, Rename, &end.path, None))?;
    }
    if !is_folder || (left, arrived) == (Writable::Scratch, Writable::Scratch) {
        return Ok(());
    }
    files
        .enforcer
        .enforce(call, calls::move_folder(&source.path, files.coverage.granted.has_scratch_root_in(&source.path)))?;
    // Moving a folder removes and creates all that it holds.
    for entry in WalkDir::new(&source.path).min_depth(1) {
        let entry = entry.map_err(|error| error.into_io_error().map_or(Errno::ELOOP, errno))?;
        let is_folder = entry.file_type().is_dir();
        let arrival = target.path.join(entry.path().strip_prefix(&source.path).map_err(|_| Errno::EINVAL)?);
        let leaving = Change { removes: true, ..permits.change_at(Rename, entry.path(), true, is_folder) };
        permits.write_moved(call, leaving, entry.path())?;
        permits.write_moved(call, permits.change_at(Rename, &arrival, false, is_folder), entry.path())?;
    }
    Ok(())
}

/// The wall lets a step make names in a scratch folder up to the moment that it moves. Undo must not take those for
/// someone else's.
fn claim_late_arrivals(files: &mut Files, source: &Resolved, target: &Resolved) -> nix::Result<()> {
    let rules = files.enforcer.rules();
    let is_scratch =
        |path: &Path| rules.files.scratch.contains(path) || temporary::top_of(&rules.files, path).is_some();
    if !source.is_folder() || !is_scratch(&source.path) || rules.files.scratch.contains(&target.path) {
        return Ok(());
    }
    for entry in WalkDir::new(&target.path).min_depth(1).into_iter().flatten() {
        files.permits.claim(entry.path())?;
    }
    Ok(())
}

pub fn link(files: &mut Files, from: &Name<'_>, to: &Name<'_>, flags: i32) -> CallResult {
    if flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) != 0 {
        return Err(Errno::EINVAL);
    }
    let (call, source) =
        (from.call, files.locator.locate_with(flags, Link, from, flags & libc::AT_SYMLINK_FOLLOW != 0)?);
    let Some(found) = &source.found else { return files.locator.fails(call, Link, &source.path, Errno::ENOENT) };
    let target = files.locator.locate_new(Link, to)?;
    if source.is_folder() {
        return Err(Errno::EPERM);
    }
    let (rules, permits) = (files.enforcer.rules(), &mut files.permits);
    files.enforcer.enforce(call, calls::link_probe(&rules.files, &source.path, &target.path))?;
    // A second name is a way to write the file, so the first must be writable. An O_TMPFILE file has no first.
    let is_own = rules.files.may_read(&source.path) || permits.is_temporary(&source.path);
    let has_name = found.stat.st_nlink > 0 || !is_own;
    let first = has_name.then(|| permits.write(call, permits.change(Link, &source))).transpose()?;
    if !source.is(libc::S_IFREG) {
        files.enforcer.enforce(call, calls::redirect(&rules.files, Link, &target.path))?;
        files.enforcer.enforce(call, vetting::replace_git_folder(&rules.files, Link, &target.path, None))?;
    }
    let second = permits.write(call, permits.change(Link, &target))?;
    if let Some(first) = first {
        let verdict =
            calls::second_name(&rules.files, (&source.path, first), (&target.path, second), rules.private_folder());
        files.enforcer.enforce(call, verdict)?;
    }
    let (folder, last) = target.entry.as_ref().ok_or(Errno::EEXIST)?;
    files.cache.clear();
    linkat(AT_FDCWD, &found.pinned_path(), folder, last.as_os_str(), AtFlags::AT_SYMLINK_FOLLOW).and(SUCCESS)
}
