//! However a step splits its bytes, the relay finds the same hosts in them.

use supervisor::wire::{Conversation, Next};

/// One side's turn to speak.
pub enum Turn {
    Step(Vec<u8>),
    Host(Vec<u8>),
}

/// The hosts in order, how many bytes were cleared, and the last word, with all bytes arriving `size` at a time.
pub fn follow(turns: &[Turn], size: usize) -> (Vec<String>, usize, Next) {
    let (mut conversation, mut sent, mut cleared, mut found) = (Conversation::default(), Vec::new(), 0, Vec::new());
    let mut next = Next::AwaitStep;
    for turn in turns {
        let (Turn::Step(bytes) | Turn::Host(bytes)) = turn;
        for piece in bytes.chunks(size) {
            match turn {
                Turn::Step(_) => sent.extend_from_slice(piece),
                Turn::Host(_) => conversation.read_host(piece),
            }
            loop {
                next = conversation.read_step(&sent[cleared..]);
                match &next {
                    Next::Pass(length) | Next::Request { length, .. } => {
                        assert!((1..=sent.len() - cleared).contains(length), "{next:?}");
                        cleared += length;
                    }
                    Next::AwaitStep | Next::AwaitHost => break,
                    Next::Tls(_) | Next::Other | Next::Malformed => return (found, cleared, next),
                }
                if let Next::Request { hosts, .. } = &next {
                    found.extend_from_slice(hosts);
                }
            }
        }
    }
    (found, cleared, next)
}

pub fn check(bytes: &[u8]) {
    let turns = [Turn::Step(bytes.to_vec())];
    let [whole, split] = [usize::MAX, 1].map(|size| follow(&turns, size));
    // That stops the run, so it cannot give a step anything.
    if split.2 != Next::Malformed && whole.2 != Next::Malformed {
        assert_eq!((whole.0, whole.2), (split.0, split.2), "{}", bytes.escape_ascii());
    }
}
