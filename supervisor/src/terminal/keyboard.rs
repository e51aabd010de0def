//! The user's terminal as a source of keys.

use nix::unistd::{getpgrp, tcgetpgrp};
use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::AsFd;

/// Whether standard input is a terminal that this process may read now.
pub fn has_keyboard() -> bool {
    is_ours(&std::io::stdin())
}

pub(super) fn is_ours(terminal: &(impl AsFd + IsTerminal)) -> bool {
    // A terminal that is not ours to control has no foreground to be out of.
    terminal.is_terminal() && tcgetpgrp(terminal).ok().is_none_or(|group| group == getpgrp())
}

/// `/dev/tty`, where a program asks for a password whatever its streams are.
pub(super) fn controlling_terminal() -> Option<File> {
    File::options().read(true).write(true).open("/dev/tty").ok()
}
