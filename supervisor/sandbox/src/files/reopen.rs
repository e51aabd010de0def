//! Opens a file that was judged, by its pin, and gives the caller the descriptor.

use super::resolve::Resolved;
use super::state::Files;
use crate::call::Call;
use crate::reply::{CallResult, Reply};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl, open};
use nix::sys::stat::Mode;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;
use undo::handle::{Handle, pinned_path};

/// A step may hold a lease of its own for as long as it likes, and must not hold up the witness with it.
const LEASE_TRIES: u32 = 200;

pub fn descriptor(fd: OwnedFd, flags: OFlag) -> Reply {
    Reply::Descriptor { fd, close_on_exec: flags.contains(OFlag::O_CLOEXEC) }
}

/// `None` unless the step made this pseudo-terminal.
pub fn own_terminal(files: &Files, place: &Resolved, flags: OFlag) -> Option<CallResult> {
    let pinned = pinned_path(files.terminals.get(&place.path)?);
    let ours = (flags - OFlag::O_NOFOLLOW - OFlag::O_CREAT) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    Some(open(&pinned, ours, Mode::empty()).map(|fd| descriptor(fd, flags)))
}

/// Opens the very file that was judged, and never waits on this thread.
pub fn reopen(call: &Call, found: &Handle, flags: OFlag) -> CallResult {
    // In the broker, /dev/tty would be the supervisor's terminal.
    if found.kind() == libc::S_IFCHR && found.stat.st_rdev == libc::makedev(5, 0) {
        return Err(Errno::ENXIO);
    }
    let ours = (flags - OFlag::O_CREAT - OFlag::O_EXCL - OFlag::O_NOFOLLOW) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let at_once = move |path: &Path| {
        let fd = open(path, ours | OFlag::O_NONBLOCK, Mode::empty())?;
        fcntl(&fd, FcntlArg::F_SETFL(flags)).map(|_| descriptor(fd, flags))
    };
    // O_NONBLOCK fails on a file with a lease, such as the one that `closes` holds for a moment.
    let is_leased = |result: &CallResult| found.kind() == libc::S_IFREG && matches!(result, Err(Errno::EWOULDBLOCK));
    if found.kind() != libc::S_IFIFO || flags.intersects(OFlag::O_NONBLOCK | OFlag::O_RDWR) {
        for _ in 0..LEASE_TRIES {
            match at_once(&found.pinned_path()) {
                result if is_leased(&result) => std::thread::sleep(Duration::from_millis(1)),
                result => return result,
            }
        }
        return Err(Errno::EWOULDBLOCK);
    }
    let (call, fifo) = (call.clone(), Handle::duplicate(&found.fd)?);
    let wait_for_other_end = move || match flags.contains(OFlag::O_WRONLY) {
        true => loop {
            match at_once(&fifo.pinned_path()) {
                Err(Errno::ENXIO) if call.is_interrupted() => return call.answer(Ok(Reply::Interrupted)),
                Err(Errno::ENXIO) => std::thread::sleep(Duration::from_millis(2)),
                result => return call.answer(result),
            }
        },
        false => call.answer(open(&fifo.pinned_path(), ours, Mode::empty()).map(|fd| descriptor(fd, flags))),
    };
    std::thread::Builder::new().spawn(wait_for_other_end).map(|_| Reply::Later).map_err(|_| Errno::ENOMEM)
}
