//! A caller's current folder, remembered from one open to the next. Asking `/proc` costs half as much as the call.

use super::glance::MOST_REMEMBERED;
use sandbox_profiles::calls;
use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Too short for a thread's id to be reused, and it bounds how late a move from outside the step is seen.
const FRESH: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct CurrentFolder {
    last: Option<(i32, PathBuf, Instant)>,
    /// Threads whose `chdir` was let through and may not have happened yet. Others can share their folder.
    moving: HashSet<i32>,
    /// Look-ups since the last `chdir`.
    misses: u32,
}

impl CurrentFolder {
    /// Call before each call is handled.
    pub fn before(&mut self, thread: i32, call: &str) {
        if !matches!(call, "openat" | "open") {
            self.last = None;
        }
        if changes_folder(call) {
            if self.moving.len() >= MOST_REMEMBERED {
                self.moving.retain(may_be_moving);
            }
            self.moving.insert(thread);
            self.misses = 0;
        }
    }

    pub fn join(
        &mut self,
        thread: i32,
        path: &Path,
        look_up: impl FnOnce() -> nix::Result<PathBuf>,
    ) -> nix::Result<PathBuf> {
        let now = Instant::now();
        if let Some((_, folder, _)) = self.last.as_ref().filter(|(known, _, at)| *known == thread && now - *at < FRESH)
        {
            return Ok(joined(folder, path));
        }
        self.moving.remove(&thread);
        self.misses = self.misses.saturating_add(1);
        // Ever more rarely, since a busy thread gives no answer.
        if self.misses >= 16 && self.misses.is_power_of_two() {
            self.moving.retain(may_be_moving);
        }
        let folder = look_up()?;
        let whole = joined(&folder, path);
        self.last = self.moving.is_empty().then_some((thread, folder, now));
        Ok(whole)
    }
}

/// `Path::join` with one allocation.
fn joined(folder: &Path, path: &Path) -> PathBuf {
    let mut whole = PathBuf::with_capacity(folder.as_os_str().len() + 1 + path.as_os_str().len());
    whole.extend([folder, path]);
    whole
}

fn changes_folder(call: &str) -> bool {
    matches!(call, "chdir" | "fchdir")
}

/// False only if the thread has gone, or sleeps outside such a call.
fn may_be_moving(thread: &i32) -> bool {
    match std::fs::read_to_string(format!("/proc/{thread}/syscall")) {
        Ok(text) => match text.split(' ').next().map(str::parse) {
            Some(Ok(number)) => calls::name_of(number).is_some_and(changes_folder),
            _ => true,
        },
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}
