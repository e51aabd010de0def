//! Opening a file to read it, where `plain_reads` has not settled that.

use super::reopen::{announce_terminal, own_terminal, reopen};
use super::spelling::Name;
use super::state::Files;
use super::substitute;
use crate::reply::{CallResult, Reply, Safe};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use policy::attempt::Operation;

pub fn open(files: &mut Files, name: &Name<'_>, flags: OFlag) -> CallResult {
    let (call, follow) = (name.call, !flags.contains(OFlag::O_NOFOLLOW));
    let place = files.locator.locate_name(Operation::Read, name, follow)?;
    let Some(found) = &place.found else {
        return files.locator.fails(call, Operation::Read, &place.path, Errno::ENOENT);
    };
    announce_terminal(files, found, flags);
    if place.is(libc::S_IFIFO) {
        files.fifos.drop_dead_callers(found);
    }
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
    if let Some(reply) = substitute::allowed(&files.enforcer.rules(), call, &place.path, flags) {
        return reply;
    }
    match files.coverage.granted.reads(&place.path) || place.path.starts_with("/proc") {
        true => Ok(Reply::Continue(Safe::WallChecksRead)),
        false => reopen(files, call, found, flags),
    }
}
