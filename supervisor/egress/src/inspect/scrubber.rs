//! Puts placeholders where a stream has secrets, however it is cut into pieces. No length changes.

use bytes::Bytes;
use memchr::memmem::Finder;
use std::sync::Arc;

/// Bytes are held back if they agree with a secret this far, and no further comparison decides it. Otherwise a step could
/// guess a secret byte by byte, from which of its own echoed guesses are held.
const TELLTALE: usize = 4;

#[derive(Clone, Default)]
pub struct Swaps(Vec<(Finder<'static>, Vec<u8>)>);

pub struct Scrubber {
    swaps: Arc<Swaps>,
    /// The end of the stream so far, where a secret may be starting.
    tail: Vec<u8>,
    /// How much of that was given out all the same.
    released: usize,
    has_swapped: bool,
}

impl Swaps {
    /// `to` is cut or padded to the length of `from`. The longest comes first, since it may hold a shorter one.
    pub fn add(&mut self, from: &[u8], to: &[u8]) {
        if !from.is_empty() && self.0.iter().all(|(known, _)| known.needle() != from) {
            let padded: Vec<u8> = to.iter().copied().chain(std::iter::repeat(b'*')).take(from.len()).collect();
            let at: usize = self.0.partition_point(|(known, _)| known.needle().len() > from.len());
            self.0.insert(at, (Finder::new(from).into_owned(), padded));
        }
    }

    pub fn longest(&self) -> usize {
        self.0.first().map_or(0, |(finder, _)| finder.needle().len())
    }

    pub fn occur_in(&self, text: &[u8]) -> bool {
        self.0.iter().any(|(finder, _)| finder.find(text).is_some())
    }

    pub fn applied_to(&self, text: &[u8]) -> Vec<u8> {
        let mut swapped: Vec<u8> = text.to_vec();
        for (finder, to) in &self.0 {
            let found: Vec<usize> = finder.find_iter(&swapped).collect();
            found.into_iter().for_each(|at| swapped[at..at + to.len()].copy_from_slice(to));
        }
        swapped
    }

    /// Where a secret may start that `text` ends too soon to hold. None has a control character, such as a line's end.
    fn unfinished_in(&self, text: &[u8]) -> usize {
        let within_reach: usize =
            text.iter().rev().take(self.longest()).take_while(|byte| !byte.is_ascii_control()).count();
        let may_start = |rest: &[u8], secret: &[u8]| {
            rest.len() < secret.len() && secret.starts_with(&rest[..rest.len().min(TELLTALE)])
        };
        let starts = |at: &usize| self.0.iter().any(|(finder, _)| may_start(&text[*at..], finder.needle()));
        (text.len() - within_reach..text.len()).find(starts).unwrap_or(text.len())
    }
}

impl Scrubber {
    pub fn new(swaps: Arc<Swaps>) -> Self {
        Self { swaps, tail: Vec::new(), released: 0, has_swapped: false }
    }

    /// Gives all that is known to be no secret's start. A piece with none in it is not copied.
    pub fn scrub(&mut self, piece: Bytes) -> Bytes {
        let mut text: Bytes = if self.tail.is_empty() { piece } else { [&self.tail[..], &piece].concat().into() };
        if self.swaps.occur_in(&text) {
            (text, self.has_swapped) = (self.swaps.applied_to(&text).into(), true);
        }
        let (held_from, released) = (self.swaps.unfinished_in(&text), self.released);
        (self.tail, self.released) = (text[held_from..].to_vec(), released.saturating_sub(held_from));
        text.slice(released.min(held_from)..held_from)
    }

    /// Whether [`Self::release`] has something to give.
    pub fn can_release(&self) -> bool {
        self.is_holding() && self.tail.len() < TELLTALE
    }

    /// For a stream that has paused. A letter or two end many a message by chance, and its reader may be waiting.
    pub fn release(&mut self) -> Bytes {
        let from: usize = if self.can_release() { self.released } else { return Bytes::new() };
        self.released = self.tail.len();
        Bytes::copy_from_slice(&self.tail[from..])
    }

    /// Gives the rest, at the end of the stream or of one message.
    pub fn finish(&mut self) -> Bytes {
        Bytes::from(std::mem::take(&mut self.tail)).slice(std::mem::take(&mut self.released)..)
    }

    pub fn is_holding(&self) -> bool {
        self.tail.len() > self.released
    }

    pub fn has_swapped(&self) -> bool {
        self.has_swapped
    }
}
