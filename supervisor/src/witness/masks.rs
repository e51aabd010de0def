//! The broker makes files with the caller's umask.

use super::call::Call;
use crate::handle::Handle;
use crate::process::Status;
use crate::sys::Reply;
use nix::errno::Errno;
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat};
use std::collections::HashMap;

/// Each thread's umask, read only once some process of the step has changed its own.
#[derive(Default)]
pub struct Masks {
    changed: bool,
    own: Option<u32>,
    known: HashMap<i32, u32>,
}

impl Masks {
    pub fn changed(&mut self) -> Reply {
        self.changed = true;
        self.forget();
        Reply::Continue
    }

    /// Thread ids are reused, so this goes with every new program too.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// Makes something with the caller's umask in place of the supervisor's.
    pub fn create<T>(
        &mut self,
        call: &Call,
        mode: u32,
        make: impl FnOnce(Mode) -> nix::Result<T>,
        pin: impl FnOnce(&T) -> nix::Result<Handle>,
    ) -> nix::Result<T> {
        if !self.changed {
            return make(Mode::from_bits_truncate(mode));
        }
        let read = |thread| Status::of(thread)?.umask().ok_or(Errno::ESRCH);
        let own = self.own.map_or_else(|| read(std::process::id() as i32), Ok)?;
        let mask = self.known.get(&call.thread()).map_or_else(|| read(call.thread()), |mask| Ok(*mask))?;
        self.own = Some(own);
        self.known.insert(call.thread(), mask);
        let wanted = mode & !mask;
        let made = make(Mode::from_bits_truncate(wanted))?;
        if wanted & own != 0 {
            let handle = pin(&made)?;
            let mode = Mode::from_bits_truncate(handle.stat.st_mode | (wanted & 0o777));
            fchmodat(nix::fcntl::AT_FDCWD, &handle.pinned_path(), mode, FchmodatFlags::FollowSymlink)?;
        }
        Ok(made)
    }
}
