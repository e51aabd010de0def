//! Sends each file call to its handler.

use super::spelling::Name;
use super::starts::Starts;
use super::state::Files;
use super::{attributes, entries, execute, moves, read, write};
use crate::call::{Call, FileCall, Open};
use crate::reply::{CallResult, Reply, Safe};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use policy::attempt::Operation;
use sandbox_profiles::filter::WRITING_FLAGS;
use std::os::fd::OwnedFd;
use undo::handle::Handle;

pub fn serve(files: &mut Files, call: &Call, request: FileCall, starts: &mut Starts) -> CallResult {
    let name = |at| Name::new(call, at);
    if files.coverage.granted.lose_replaced() {
        files.cache.clear();
    }
    match request {
        FileCall::Open(Open { at, flags, mode }) if writes(flags) => {
            open(files, &Name::of_open(call, at, starts), flags, mode)
        }
        FileCall::Open(Open { at, flags, mode }) => open(files, &name(at), flags, mode),
        FileCall::OpenHow { open: Open { at, flags, mode }, resolve } => {
            open_how(files, &name(at), flags, mode, resolve)
        }
        FileCall::Execute(at) => execute::execute(files, name(at)),
        FileCall::MakeFolder { at, mode } => entries::make_folder(files, &name(at), mode),
        FileCall::MakeNode { at, mode } => entries::make_node(files, &name(at), mode),
        FileCall::MakeSymlink { at, target } => entries::make_symlink(files, &name(at), &target),
        FileCall::Remove { at, flags } => entries::remove(files, &name(at), flags),
        FileCall::Rename { from, to, flags } => moves::rename(files, &name(from), &name(to), flags),
        FileCall::Link { from, to, flags } => moves::link(files, &name(from), &name(to), flags),
        FileCall::SetAttribute { at, flags, attribute } => attributes::set(files, &name(at), flags, attribute),
        FileCall::SetUmask => {
            files.umasks.changed();
            Ok(Reply::Continue(Safe::OwnStateOnly))
        }
        FileCall::MoveStart => Ok(Reply::Continue(Safe::OwnStateOnly)),
    }
}

fn writes(flags: OFlag) -> bool {
    flags.bits() as u32 & WRITING_FLAGS != 0
}

fn open(files: &mut Files, name: &Name<'_>, flags: OFlag, mode: u32) -> CallResult {
    match flags {
        // Landlock ignores `O_PATH`. Such a descriptor reads nothing, and a call that starts from it is judged.
        _ if flags.contains(OFlag::O_PATH) => Ok(Reply::Continue(Safe::PathOnly)),
        _ if writes(flags) => write::open(files, name, flags, mode),
        _ => read::open(files, name, flags),
    }
}

/// `openat2` keeps its flags and mode in memory, so it is never continued: the wall would let a changed mode through,
/// set-uid bit and all. What the broker does not open itself gets `ENOSYS`, and callers fall back to `openat`.
fn open_how(files: &mut Files, name: &Name<'_>, flags: OFlag, mode: u32, resolve: u64) -> CallResult {
    if resolve & libc::RESOLVE_IN_ROOT != 0 {
        return Err(Errno::ENOSYS);
    }
    let meant = (resolve != 0).then(|| super::resolve::restricted(name, flags, resolve)).transpose()?.flatten();
    // The broker could not create a file under `RESOLVE_` flags, but the attempt still counts.
    if resolve != 0 && writes(flags) {
        if !files.wall_writes(name, true) {
            let place = files.locator.locate_name(Operation::Write, name, true)?;
            files.permits.write(name.call, files.permits.change(Operation::Write, &place))?;
        }
        return Err(Errno::ENOSYS);
    }
    let is_meant = |fd: &OwnedFd| {
        Handle::duplicate(fd).map(|opened| meant.as_ref().is_some_and(|meant| meant.identity() == opened.identity()))
    };
    match open(files, name, flags, mode)? {
        Reply::Continue(_) => Err(Errno::ENOSYS),
        Reply::Descriptor { fd, .. } if resolve != 0 && !is_meant(&fd)? => Err(Errno::ENOSYS),
        reply => Ok(reply),
    }
}
