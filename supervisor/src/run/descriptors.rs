//! The descriptors above 2 that planlock was started with. A step gets only the pipes that its command names.

use std::ffi::OsString;
use std::fs;
use std::os::fd::RawFd;
use std::sync::LazyLock;

/// All of them, listed by the first thread that asks.
pub type Open = LazyLock<Vec<RawFd>>;

pub fn open() -> Vec<RawFd> {
    let names = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers = names.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    numbers.filter(|fd| *fd > 2 && sandbox::sys::survives_exec(*fd)).collect()
}

#[derive(Default)]
pub struct Inherited {
    /// As a shell makes them for `<(command)`.
    pub passed: Vec<RawFd>,
    dropped: Vec<RawFd>,
}

impl Inherited {
    pub fn for_command(open: &[RawFd], arguments: &[OsString]) -> Self {
        let is_passed = |fd: &RawFd| arguments.iter().any(|word| names_it(word, *fd)) && is_pipe(*fd);
        let (passed, dropped) = open.iter().copied().partition(is_passed);
        Self { passed, dropped }
    }

    /// Editors and CI runners leak descriptors that nobody uses. A person's own redirection has one digit, or is named.
    pub fn may_be_missed(&self, line: &str) -> bool {
        let is_named = |fd: &RawFd| [format!("&{fd}"), format!("/fd/{fd}")].iter().any(|name| line.contains(name));
        self.dropped.iter().any(|fd| *fd < 10 || is_named(fd))
    }

    pub fn warning(&self) -> Option<String> {
        let numbers: Vec<String> = self.dropped.iter().map(RawFd::to_string).collect();
        let (noun, verb) = if numbers.len() == 1 { ("descriptor", "was") } else { ("descriptors", "were") };
        (!numbers.is_empty()).then(|| {
            format!(
                "{noun} {} {verb} not passed on: a step gets 0 to 2, and each pipe that its command names as /dev/fd/N",
                numbers.join(", ")
            )
        })
    }
}

fn is_pipe(fd: RawFd) -> bool {
    fs::read_link(format!("/proc/self/fd/{fd}")).is_ok_and(|target| target.to_string_lossy().starts_with("pipe:"))
}

fn names_it(word: &OsString, fd: RawFd) -> bool {
    let word = word.to_string_lossy();
    [format!("/dev/fd/{fd}"), format!("/proc/self/fd/{fd}")]
        .iter()
        .any(|name| word.split(name.as_str()).skip(1).any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit())))
}
