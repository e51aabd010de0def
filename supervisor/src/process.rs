//! What `/proc` says about processes.

use crate::sys::ProcessHandle;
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

/// The fields of `/proc/N/status`.
pub struct Status(String);

impl Status {
    pub fn of(thread: i32) -> Option<Self> {
        fs::read(format!("/proc/{thread}/status")).ok().map(|bytes| Self(String::from_utf8_lossy(&bytes).into_owned()))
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
    /// `None` if there is no such process or thread.
    pub fn holds(self, id: i32) -> Option<bool> {
        let mut parent = Status::of(id)?.id("PPid")?;
        while parent > 1 && parent != self.keeper {
            parent = match Status::of(parent).and_then(|status| status.id("PPid")) {
                Some(next) => next,
                // An ancestor has just exited, so the process has a new parent.
                None if Status::of(id)?.id("PPid") != Some(parent) => return self.holds(id),
                None => return Some(false),
            };
        }
        Some(parent == self.keeper)
    }

    /// Parents come before their children.
    pub fn members(self) -> Vec<i32> {
        let mut found = children(self.keeper);
        let mut next = 0;
        while let Some(pid) = found.get(next) {
            found.extend(children(*pid));
            next += 1;
        }
        found
    }

    pub fn holds_group(self, group: i32) -> bool {
        // A group lies within one session, and the step's sessions hold nobody else but the keeper.
        let in_group = |pid: &i32| {
            nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(*pid))).is_ok_and(|own| own.as_raw() == group)
        };
        group != self.keeper
            && ((in_group(&group) && self.holds(group) == Some(true)) || self.members().iter().any(in_group))
    }

    /// Bytes of memory that files do not back.
    pub fn memory(self) -> u64 {
        let each = self.members().into_iter().filter_map(Status::of);
        each.map(|status| {
            ["RssAnon", "RssShmem"].iter().filter_map(|field| status.number(field, 10)).sum::<u64>() * 1024
        })
        .sum()
    }

    /// Stops every process until the result is dropped.
    pub fn freeze(self) -> Frozen {
        let mut stopped: Vec<(i32, ProcessHandle)> = Vec::new();
        loop {
            let before = stopped.len();
            for pid in self.members() {
                if !stopped.iter().any(|(known, _)| *known == pid)
                    && let Ok(handle) = ProcessHandle::open(pid)
                    && self.holds(pid) == Some(true)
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

fn children(pid: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.flat_map(|list| list.split_whitespace().filter_map(|id| id.parse().ok()).collect::<Vec<i32>>()).collect()
}
