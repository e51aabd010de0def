//! Opens a file that was judged, by its pin, and gives the caller the descriptor.

use super::resolve::Resolved;
use super::state::Files;
use crate::call::Call;
use crate::enforcer::Request;
use crate::reply::{CallResult, descriptor};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl, open};
use nix::sys::stat::Mode;
use std::path::Path;
use std::time::Duration;
use undo::handle::{Handle, pinned_path};

/// A step may hold a lease of its own for as long as it likes, and must not hold up the witness with it.
const LEASE_TRIES: u32 = 200;

/// `None` unless the step made this pseudo-terminal.
pub fn own_terminal(files: &Files, place: &Resolved, flags: OFlag) -> Option<CallResult> {
    let pinned = pinned_path(files.terminals.get(&place.path)?);
    let ours = (flags - OFlag::O_NOFOLLOW - OFlag::O_CREAT) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    Some(open(&pinned, ours, Mode::empty()).map(|fd| descriptor(fd, flags)))
}

/// Opens the very file that was judged, and never waits on this thread.
pub fn reopen(files: &Files, call: &Call, found: &Handle, flags: OFlag) -> CallResult {
    // In the broker, /dev/tty would be the supervisor's terminal.
    if is_dev_tty(found) {
        return Err(Errno::ENXIO);
    }
    let ours = (flags - OFlag::O_CREAT - OFlag::O_EXCL - OFlag::O_NOFOLLOW) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let at_once = move |path: &Path| {
        let fd = open(path, ours | OFlag::O_NONBLOCK, Mode::empty())?;
        fcntl(&fd, FcntlArg::F_SETFL(flags)).map(|_| descriptor(fd, flags))
    };
    // O_NONBLOCK fails on a file with a lease, such as the one that `closes` holds for a moment.
    let is_leased = |result: &CallResult| found.kind() == libc::S_IFREG && matches!(result, Err(Errno::EWOULDBLOCK));
    if found.kind() == libc::S_IFIFO {
        files.fifos.drop_dead_callers(found);
    }
    if found.kind() != libc::S_IFIFO || flags.intersects(OFlag::O_NONBLOCK | OFlag::O_RDWR) {
        for _ in 0..LEASE_TRIES {
            match at_once(&found.pinned_path()) {
                result if is_leased(&result) => std::thread::sleep(Duration::from_millis(1)),
                result => return result,
            }
        }
        return Err(Errno::EWOULDBLOCK);
    }
    files.fifos.open(call, found, flags, ours)
}

/// A program that reads `/dev/tty` needs the keyboard even if its input is a pipe. bash only probes, with `O_NONBLOCK`.
pub fn announce_terminal(files: &Files, found: &Handle, flags: OFlag) {
    if is_dev_tty(found) && !flags.intersects(OFlag::O_NONBLOCK | OFlag::O_WRONLY) {
        let (done, waited) = std::sync::mpsc::channel();
        files.enforcer.send(Request::Terminal(done));
        let _ = waited.recv();
    }
}

fn is_dev_tty(found: &Handle) -> bool {
    found.kind() == libc::S_IFCHR && found.stat.st_rdev == libc::makedev(5, 0)
}
