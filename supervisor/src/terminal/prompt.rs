//! Questions to the person at the terminal.

use super::Console;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{FlushArg, tcflush};
use policy::text::printable;
use std::io::Write;
use std::os::fd::AsFd;
use std::time::Duration;

/// A step can make a terminal reply to it, and such a reply must not pass for the person's.
const SETTLE: Duration = Duration::from_millis(100);

pub struct Prompt<'a> {
    console: &'a Console,
    /// The signal that ended the conversation, if one did.
    pub interrupted: Option<i32>,
}

impl<'a> Prompt<'a> {
    pub fn new(console: &'a Console) -> Self {
        std::thread::sleep(SETTLE);
        let _ = tcflush(std::io::stdin(), FlushArg::TCIFLUSH);
        Self::at_once(console)
    }

    /// For a question that no step has had a chance to answer.
    pub fn at_once(console: &'a Console) -> Self {
        Self { console, interrupted: None }
    }

    pub fn show(&mut self, line: &str) {
        let _ = writeln!(std::io::stderr(), "{}", printable(line));
    }

    /// `None` at the end of input or on an interrupt.
    pub fn line(&mut self, question: &str) -> Option<String> {
        let _ = write!(std::io::stderr(), "{} ", printable(question));
        let (input, mut typed) = (std::io::stdin(), Vec::new());
        while self.interrupted.is_none() && !typed.ends_with(b"\n") {
            let mut ready = [input.as_fd(), self.console.signals()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            poll(&mut ready, PollTimeout::NONE).ok()?;
            self.interrupted = self.console.interruption().map(|signal| signal as i32);
            if ready[0].any() == Some(true) {
                let mut part = [0; 4096];
                let length = nix::unistd::read(&input, &mut part).ok().filter(|length| *length > 0)?;
                typed.extend_from_slice(&part[..length]);
            }
        }
        self.interrupted.is_none().then(|| without_sequences(&String::from_utf8_lossy(&typed)).trim().to_owned())
    }
}

/// A slow terminal's reply to a step can still arrive after the prompt. It is an escape sequence, as no answer is.
fn without_sequences(line: &str) -> String {
    let mut parts = line.split('\x1b');
    let start = parts.next().unwrap_or_default();
    let after_sequences = parts.map(|part| match part.split_at_checked(1) {
        Some(("[", rest)) => rest.split_once(|c| ('@'..='~').contains(&c)).map_or("", |(_, typed)| typed),
        // These run to a bell, or to the next escape.
        Some(("]" | "P" | "_" | "^", rest)) => rest.split_once('\x07').map_or("", |(_, typed)| typed),
        other => other.map_or("", |(_, typed)| typed),
    });
    std::iter::once(start).chain(after_sequences).collect()
}
