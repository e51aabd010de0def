//! Opening a file to write, truncate or create it.

use super::reopen::{announce_terminal, own_terminal, reopen};
use super::resolve::Resolved;
use super::spelling::{Name, split};
use super::state::Files;
use super::{lending, read, vetted};
use crate::call::Call;
use crate::enforcer::{Enforcer, Request};
use crate::fast_path::FastPath;
use crate::process::Identity;
use crate::reply::{CallResult, Reply, Safe, descriptor};
use crate::{channel, sys};
use egress::PanicAlarm;
use nix::errno::Errno;
use nix::fcntl::{self, AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::stat::Mode;
use policy::attempt::Operation;
use policy::files::calls;
use policy::files::protected::is_protected_name;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use undo::handle::Handle;

/// The Landlock ABI that brought `LANDLOCK_ACCESS_FS_TRUNCATE`.
const CHECKS_TRUNCATION: u8 = 3;

pub fn open(files: &mut Files, name: &Name<'_>, flags: OFlag, mode: u32) -> CallResult {
    let (call, unnamed, creates) = (name.call, flags.contains(OFlag::O_TMPFILE), flags.contains(OFlag::O_CREAT));
    let exclusive = creates && flags.contains(OFlag::O_EXCL);
    if creates || unnamed {
        files.enforcer.enforce(call, calls::mode(&name.at.path, mode, false))?;
    }
    if name.at.path == Path::new(channel::PATH) {
        return Ok(descriptor(open_channel(files.enforcer.clone(), call)?, flags));
    }
    let follow = !exclusive && !flags.contains(OFlag::O_NOFOLLOW);
    let (access, truncates) = (flags & OFlag::O_ACCMODE, flags.contains(OFlag::O_TRUNC));
    let wall_checks = match access {
        OFlag::O_RDONLY => files.coverage.abi >= CHECKS_TRUNCATION || !truncates,
        // With both bits of O_ACCMODE set, a file is opened for ioctls alone, and Landlock asks for no right.
        _ => access != OFlag::O_ACCMODE,
    };
    if creates && let Some(file) = create_in_new_folder(files, name, flags, mode) {
        return Ok(descriptor(file, flags));
    }
    if wall_checks && files.wall_writes(name, follow) {
        return Ok(Reply::Continue(Safe::WallChecksWrite));
    }
    let place = files.locator.locate_name(Operation::Write, name, follow)?;
    let is_written = if place.found.is_some() { !exclusive } else { creates && !name.at.ends_in_slash() };
    if is_written && let Some(file) = vetted::stage(files, call, &place, flags, mode)? {
        return Ok(descriptor(file, flags));
    }
    place.found.iter().for_each(|found| announce_terminal(files, found, flags));
    match &place.found {
        Some(_) if unnamed => open_unnamed(files, call, &place, flags, mode),
        Some(_) if exclusive => files.locator.fails(call, Operation::Create, &place.path, Errno::EEXIST),
        Some(_) if place.is_folder() => Err(Errno::EISDIR),
        Some(_) if place.is(libc::S_IFLNK) => Err(Errno::ELOOP),
        Some(found) if wall_checks && (place.is_anonymous() || files.coverage.opens(found, true)) => {
            Ok(Reply::Continue(Safe::WallChecksWrite))
        }
        Some(found) if place.is(libc::S_IFCHR) && [true, false].iter().all(|way| files.coverage.opens(found, *way)) => {
            reopen(files, call, found, flags)
        }
        // As flock(1) opens its file: there is nothing to create, and nothing can be written.
        Some(_) if access == OFlag::O_RDONLY && !truncates => read::open(files, name, flags - OFlag::O_CREAT),
        Some(found) => open_existing(files, call, &place, found, flags),
        None if !creates => files.locator.fails(call, Operation::Write, &place.path, Errno::ENOENT),
        None if name.at.ends_in_slash() => Err(Errno::EISDIR),
        None => {
            files.permits.write(call, files.permits.change(Operation::Create, &place))?;
            let (folder, last) = place.entry.as_ref().ok_or(Errno::ENOENT)?;
            let create = |mode| openat(folder, last.as_os_str(), flags | OFlag::O_EXCL | OFlag::O_CLOEXEC, mode);
            let made = files.umasks.create(call, &place.path, mode, create, Handle::duplicate);
            if made.is_err() {
                files.permits.end_call(false, false);
            }
            match made {
                Err(Errno::EEXIST) if !exclusive => open(files, name, flags - OFlag::O_CREAT, mode),
                Err(errno) => Err(errno),
                Ok(file) if mode & 0o600 != 0o600 => Ok(descriptor(file, flags)),
                Ok(file) => match lending::after_creation(files, call, &place) {
                    Some(spare) => reopen(files, call, &spare, flags),
                    None => Ok(descriptor(file, flags)),
                },
            }
        }
    }
}

/// Unpacking and copying do little else, so it takes one call. Any failure is left to the full check.
fn create_in_new_folder(files: &mut Files, name: &Name<'_>, flags: OFlag, mode: u32) -> Option<OwnedFd> {
    let spelling = files.fast_paths.has(FastPath::NewFolders).then(|| name.sure_spelling())??;
    if !files.is_in_new_folder(&spelling) || is_protected_name(split(spelling.absolute)?.1) {
        return None;
    }
    name.call.confirm().ok()?;
    // With no link in the way, the spelling is the path that was judged.
    let how = OpenHow::new().flags(flags | OFlag::O_EXCL | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    let create = |mode| openat2(AT_FDCWD, spelling.absolute, how.mode(mode));
    let path: &Path = &spelling.normal;
    files.permits.create(path, || files.umasks.create(name.call, path, mode, create, Handle::duplicate).ok())
}

fn open_existing(files: &mut Files, call: &Call, place: &Resolved, found: &Handle, flags: OFlag) -> CallResult {
    if let Some(reply) = own_terminal(files, place, flags) {
        return reply;
    }
    if place.path == Path::new("/dev/ptmx") || place.path == Path::new("/dev/pts/ptmx") {
        let master =
            fcntl::open(&place.path, (flags - OFlag::O_CREAT) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC, Mode::empty())?;
        let path = PathBuf::from(format!("/dev/pts/{}", sys::terminal_number(master.as_fd())?));
        files.terminals.insert(path.clone(), Handle::exact(&path)?.fd);
        return Ok(descriptor(master, flags));
    }
    if place.path.starts_with("/proc") {
        files.permits.write_proc(call, &place.path)?;
    } else if !files.permits.was_temporary(found) {
        files.permits.write(call, files.permits.change(Operation::Write, place))?;
    }
    reopen(files, call, found, flags)
}

/// `tmpfile()` always asks for `O_TMPFILE` in `/tmp`. Outside scope, the file is made in the step's own `TMPDIR`.
fn open_unnamed(files: &mut Files, call: &Call, place: &Resolved, flags: OFlag, mode: u32) -> CallResult {
    let rules = files.enforcer.rules();
    let stays: bool = calls::may_hold_unnamed(&rules.files, &place.path) || files.permits.is_temporary(&place.path);
    let private = Handle::exact(&rules.private_tmp)?;
    let folder = place.found.as_ref().filter(|_| stays || !place.is_folder()).unwrap_or(&private);
    let create = |mode| openat(&folder.fd, ".", flags | OFlag::O_CLOEXEC, mode);
    Ok(descriptor(
        files.umasks.create(call, &folder.pinned_path().join("unnamed"), mode, create, Handle::duplicate)?,
        flags,
    ))
}

fn open_channel(enforcer: Arc<Enforcer>, call: &Call) -> nix::Result<OwnedFd> {
    let caller = call.caller();
    channel::serve(move |message| {
        let (_alarm, (reply, response)) = (PanicAlarm(enforcer.clone()), std::sync::mpsc::channel());
        let (turn, (handled, is_handled)) = (enforcer.take_turn(), std::sync::mpsc::channel());
        enforcer.send(Request::Message(caller, message, reply, handled));
        let _ = is_handled.recv();
        drop(turn);
        response.recv().ok()
    })
}
