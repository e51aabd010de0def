//! The broker makes files with the caller's umask.

use crate::call::Call;
use crate::process;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat};
use std::collections::HashMap;
use std::path::Path;
use undo::handle::Handle;

pub struct Umasks {
    remembers: bool,
    /// Until a process of the step calls `umask`, all have the supervisor's.
    changed: bool,
    by_thread: HashMap<i32, u32>,
}

impl Umasks {
    pub fn new(remembers: bool) -> Self {
        Self { remembers, changed: !remembers, by_thread: HashMap::new() }
    }

    pub fn changed(&mut self) {
        self.changed = true;
        self.forget();
    }

    /// Thread ids are reused, so this goes with every new program too.
    pub fn forget(&mut self) {
        self.by_thread.clear();
    }

    /// Makes something at `path` with the caller's umask in place of the supervisor's.
    pub fn create<T>(
        &mut self,
        call: &Call,
        path: &Path,
        mode: u32,
        make: impl FnOnce(Mode) -> nix::Result<T>,
        pin: impl FnOnce(&T) -> nix::Result<Handle>,
    ) -> nix::Result<T> {
        if !self.changed {
            return make(Mode::from_bits_truncate(mode));
        }
        let (own, callers) = (self.of(std::process::id() as i32)?, self.of(call.thread())?);
        if own == callers || path.parent().is_some_and(has_default_acl) {
            return make(Mode::from_bits_truncate(mode));
        }
        let wanted: u32 = mode & !callers;
        let made = make(Mode::from_bits_truncate(wanted))?;
        if wanted & own != 0 {
            let handle = pin(&made)?;
            let mode = Mode::from_bits_truncate(handle.stat.st_mode | (wanted & 0o777));
            fchmodat(AT_FDCWD, &handle.pinned_path(), mode, FchmodatFlags::FollowSymlink)?;
        }
        Ok(made)
    }

    pub(super) fn of(&mut self, thread: i32) -> nix::Result<u32> {
        match self.by_thread.get(&thread) {
            Some(mask) if self.remembers => Ok(*mask),
            _ => process::umask(thread).inspect(|mask| _ = self.by_thread.insert(thread, *mask)),
        }
    }
}

/// In such a folder the kernel applies no umask.
pub(super) fn has_default_acl(folder: &Path) -> bool {
    rustix::fs::getxattr(folder, "system.posix_acl_default", &mut [0u8; 0]).is_ok()
}
