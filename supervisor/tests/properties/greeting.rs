//! However a step splits its first bytes, the relay comes to the same decision.

use supervisor::wire::{Greeting, read_greeting};

pub fn check(bytes: &[u8]) {
    let whole = read_greeting(bytes);
    let mut was_held = false;
    for end in 1..=bytes.len() {
        let (start, so_far) = (&bytes[..end], read_greeting(&bytes[..end]));
        let shown = start.escape_ascii();
        match so_far {
            Greeting::Undecided => {
                assert!(!was_held, "held bytes were let go unread: {shown}");
                assert!(!start.trim_ascii_start().contains(&b'\n'), "a second line was passed on early: {shown}");
            }
            Greeting::Incomplete => was_held = true,
            // This stops the run, so it cannot give a step anything.
            Greeting::Malformed => return,
            decided => return assert!(decided == whole || whole == Greeting::Malformed, "{decided:?} for {shown}"),
        }
    }
}
