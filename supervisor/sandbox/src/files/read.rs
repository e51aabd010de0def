//! Opening a file to read it.

use super::cache::EveryName;
use super::reopen::{announce_terminal, own_terminal, reopen};
use super::spelling::Name;
use super::state::Files;
use super::substitute;
use crate::fast_path::FastPath;
use crate::reply::{CallResult, Reply, Safe};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use policy::attempt::Operation;
use std::borrow::Cow;
use std::path::Path;

pub fn open(files: &mut Files, name: &Name<'_>, flags: OFlag) -> CallResult {
    let (call, follow) = (name.call, !flags.contains(OFlag::O_NOFOLLOW));
    if let Some(path) = plainly_readable(files, name, follow)? {
        return substitute::allowed(files, call, &path, flags).unwrap_or(Ok(Reply::Continue(Safe::WallChecksRead)));
    }
    let place = files.locator.locate_name(Operation::Read, name, follow)?;
    let Some(found) = &place.found else {
        return files.locator.fails(call, Operation::Read, &place.path, Errno::ENOENT);
    };
    announce_terminal(files, found, flags);
    if place.is_anonymous() || place.is(libc::S_IFLNK) || files.coverage.opens(found, false) {
        return Ok(Reply::Continue(Safe::WallChecksRead));
    }
    let special = own_terminal(files, &place, flags)
        .or_else(|| substitute::masked(files, call, &place, found, flags))
        .or_else(|| substitute::sanitized(files, &place, flags))
        .or_else(|| files.permits.was_temporary(found).then(|| reopen(files, call, found, flags)));
    if let Some(reply) = special {
        return reply;
    }
    files.permits.read(call, if place.is_folder() { Operation::List } else { Operation::Read }, &place.path)?;
    if let Some(reply) = substitute::allowed(files, call, &place.path, flags) {
        return reply;
    }
    match files.coverage.reads(&place.path) || place.path.starts_with("/proc") {
        true => Ok(Reply::Continue(Safe::WallChecksRead)),
        false => reopen(files, call, found, flags),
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
