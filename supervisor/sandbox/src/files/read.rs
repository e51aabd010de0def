//! Opening a file to read it.

use super::cache::EveryName;
use super::reopen::{descriptor, own_terminal, reopen};
use super::resolve::Resolved;
use super::spelling::Name;
use super::state::Files;
use crate::fast_path::FastPath;
use crate::reply::{CallResult, Reply, Safe};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use policy::attempt::Operation;
use std::borrow::Cow;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use undo::handle::errno;

pub fn open(files: &mut Files, name: &Name<'_>, flags: OFlag) -> CallResult {
    let (call, follow) = (name.call, !flags.contains(OFlag::O_NOFOLLOW));
    if let Some(path) = plainly_readable(files, name, follow)? {
        return observe(files, &path, flags).unwrap_or(Ok(Reply::Continue(Safe::WallChecksRead)));
    }
    let place = files.locator.locate_name(Operation::Read, name, follow)?;
    let Some(found) = &place.found else {
        return files.locator.fails(call, Operation::Read, &place.path, Errno::ENOENT);
    };
    if place.is_anonymous() || place.is(libc::S_IFLNK) || files.coverage.opens(found, false) {
        return Ok(Reply::Continue(Safe::WallChecksRead));
    }
    if let Some(reply) = own_terminal(files, &place, flags).or_else(|| sanitized_copy(files, &place, flags)) {
        return reply;
    }
    files.permits.read(call, if place.is_folder() { Operation::List } else { Operation::Read }, &place.path)?;
    if let Some(reply) = observe(files, &place.path, flags) {
        return reply;
    }
    match files.coverage.reads(&place.path) || place.path.starts_with("/proc") {
        true => Ok(Reply::Continue(Safe::WallChecksRead)),
        false => reopen(call, found, flags),
    }
}

/// The shortcuts for a read, which give its real path. They never open it, and the wall checks the call again.
fn plainly_readable<'a>(files: &mut Files, name: &'a Name<'_>, follow: bool) -> nix::Result<Option<Cow<'a, Path>>> {
    let spelling = match name.spelling() {
        // It starts in a folder whose own path is too long to tell, and may lead anywhere.
        Err(Errno::ENAMETOOLONG) => return Ok(None),
        spelling => spelling?,
    };
    if !follow && files.in_folder_of(&spelling, EveryName::Readable) {
        return Ok(Some(spelling.normal));
    }
    if !files.fast_paths.has(FastPath::PlainReads) {
        return Ok(None);
    }
    match spelling.exists(follow) {
        Ok(()) => Ok(Some(spelling.normal).filter(|path| files.wall_reads(path))),
        Err(Errno::ELOOP) => {
            Ok(spelling.through_links(follow).ok().filter(|path| files.wall_reads(path)).map(Cow::Owned))
        }
        Err(errno @ (Errno::ENOENT | Errno::ENOTDIR)) if spelling.normal.is_absolute() => {
            files.locator.fails(name.call, Operation::Read, &spelling.normal, errno)
        }
        Err(_) => Ok(None),
    }
}

/// A user's settings file, less its secrets.
fn sanitized_copy(files: &Files, place: &Resolved, flags: OFlag) -> Option<CallResult> {
    let (rules, path) = (files.enforcer.rules(), &place.path);
    let text = rules.sanitized_files.get(path).filter(|_| !rules.files.may_read(path) && !rules.files.is_hole(path))?;
    Some(serve(text.as_bytes(), flags))
}

/// For a read that is allowed. `None` unless the observer has other content for it.
fn observe(files: &Files, path: &Path, flags: OFlag) -> Option<CallResult> {
    let rules = files.enforcer.rules();
    let observer = rules.read_observer.as_ref()?;
    observer.note(path);
    // The wall does not check this read, so the rules must. A step that could write the file might write this back.
    let content =
        observer.substitute(path).filter(|_| rules.files.may_read(path) && !rules.files.may_change_in(path))?;
    Some(serve(&content, flags))
}

fn serve(content: &[u8], flags: OFlag) -> CallResult {
    let file = File::from(memfd_create("settings", MFdFlags::MFD_CLOEXEC)?);
    file.write_all_at(content, 0).map_err(errno)?;
    Ok(descriptor(file.into(), flags))
}
