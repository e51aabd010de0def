//! What `/proc` says about processes.

use crate::handle::errno;
use crate::sys::ProcessHandle;
use nix::errno::Errno;
use policy::attempt::Caller;
use std::fs;

const MAX_COMMAND_LINE: usize = 2000;

pub fn program(thread: i32) -> String {
    fs::read_link(format!("/proc/{thread}/exe")).map(|path| path.display().to_string()).unwrap_or_default()
}

pub fn caller(thread: i32) -> Caller {
    let bytes = fs::read(format!("/proc/{thread}/cmdline")).unwrap_or_default();
    let words = String::from_utf8_lossy(bytes.strip_suffix(b"\0").unwrap_or(&bytes)).replace('\0', " ");
    Caller { program: program(thread), command_line: words }
}

/// Done after secrets are taken out, so that no cut leaves half of one.
pub fn shorten(command_line: &mut String) {
    if let Some((cut, _)) = command_line.char_indices().nth(MAX_COMMAND_LINE) {
        command_line.replace_range(cut.., "...");
    }
}

/// A file of `/proc`. `ESRCH` says that its process has gone; any other error says nothing about it.
pub fn read(path: impl AsRef<std::path::Path>) -> nix::Result<String> {
    fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).map_err(gone)
}

fn gone(error: std::io::Error) -> Errno {
    Some(errno(error)).filter(|errno| *errno != Errno::ENOENT).unwrap_or(Errno::ESRCH)
}

/// `None` if the process has gone.
pub fn if_alive<T>(result: nix::Result<T>) -> nix::Result<Option<T>> {
    if matches!(result, Err(Errno::ESRCH)) { Ok(None) } else { result.map(Some) }
}

/// The fields of `/proc/N/status`.
pub struct Status(String);

impl Status {
    pub fn of(thread: i32) -> nix::Result<Self> {
        read(format!("/proc/{thread}/status")).map(Self)
    }

    pub fn umask(&self) -> Option<u32> {
        self.number("Umask", 8).map(|mask| mask as u32)
    }

    pub fn number(&self, field: &str, radix: u32) -> Option<u64> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        u64::from_str_radix(value.split_whitespace().next()?, radix).ok()
    }

    pub fn id(&self, field: &str) -> Option<i32> {
        self.number(field, 10)?.try_into().ok()
    }

    pub fn has_pending_signal(&self) -> bool {
        let mask = |field| self.number(field, 16).unwrap_or(0);
        // A signal for the whole process is surely this thread's only if it is the first thread, which the kernel prefers.
        let shared = if self.id("Tgid") == self.id("Pid") { mask("ShdPnd") } else { 0 };
        (mask("SigPnd") | shared) & !mask("SigBlk") != 0
    }
}

/// The processes below a keeper.
#[derive(Clone, Copy, Debug)]
pub struct Tree {
    pub keeper: i32,
}

impl Tree {
    /// `ESRCH` if there is no such process or thread.
    pub fn holds(self, id: i32) -> nix::Result<bool> {
        let parent_of = |id| Status::of(id)?.id("PPid").ok_or(Errno::ESRCH);
        let mut parent = parent_of(id)?;
        while parent > 1 && parent != self.keeper {
            parent = match if_alive(parent_of(parent))? {
                Some(next) => next,
                // An ancestor has just exited, so the process has a new parent.
                None if parent_of(id)? != parent => return self.holds(id),
                None => return Ok(false),
            };
        }
        Ok(parent == self.keeper)
    }

    /// Parents come before their children.
    pub fn members(self) -> nix::Result<Vec<i32>> {
        let mut found = children(self.keeper)?;
        let mut next = 0;
        while let Some(pid) = found.get(next) {
            found.extend(children(*pid)?);
            next += 1;
        }
        Ok(found)
    }

    pub fn holds_group(self, group: i32) -> nix::Result<bool> {
        // A group lies within one session, and the step's sessions hold nobody else but the keeper.
        let in_group = |pid: &i32| {
            nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(*pid))).is_ok_and(|own| own.as_raw() == group)
        };
        Ok(group != self.keeper
            && ((in_group(&group) && if_alive(self.holds(group))? == Some(true))
                || self.members()?.iter().any(in_group)))
    }

    /// Bytes of memory that files do not back.
    pub fn memory(self) -> nix::Result<u64> {
        let bytes = |status: Status| {
            ["RssAnon", "RssShmem"].iter().filter_map(|field| status.number(field, 10)).sum::<u64>() * 1024
        };
        self.members()?.into_iter().map(|pid| Ok(if_alive(Status::of(pid))?.map_or(0, bytes))).sum()
    }

    /// Stops every process until the result is dropped.
    pub fn freeze(self) -> Frozen {
        let mut stopped: Vec<(i32, ProcessHandle)> = Vec::new();
        loop {
            let before = stopped.len();
            // One that is missed runs on behind the wall, and its watched calls wait.
            for pid in self.members().unwrap_or_default() {
                if !stopped.iter().any(|(known, _)| *known == pid)
                    && let Ok(handle) = ProcessHandle::open(pid)
                    && self.holds(pid) == Ok(true)
                    && handle.signal(libc::SIGSTOP).is_ok()
                {
                    stopped.push((pid, handle));
                }
            }
            if stopped.len() == before {
                return Frozen(stopped);
            }
        }
    }
}

pub struct Frozen(Vec<(i32, ProcessHandle)>);

impl Drop for Frozen {
    fn drop(&mut self) {
        // Children first, so that no shell wakes to find its job stopped.
        for (_, handle) in self.0.iter().rev() {
            let _ = handle.signal(libc::SIGCONT);
        }
    }
}

fn children(pid: i32) -> nix::Result<Vec<i32>> {
    let mut found = Vec::new();
    for thread in if_alive(fs::read_dir(format!("/proc/{pid}/task")).map_err(gone))?.into_iter().flatten() {
        let list = if_alive(thread.map_err(gone).and_then(|thread| read(thread.path().join("children"))))?;
        found.extend(list.unwrap_or_default().split_whitespace().filter_map(|id| id.parse::<i32>().ok()));
    }
    Ok(found)
}
