//! Reads changed files in batches, the small ones on several cores at once.

use crate::changed::Changed;
use crate::state::State;
use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;

const BATCH: usize = 512;
/// Fewer files than this are not worth a thread.
const PER_THREAD: usize = 128;
static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

pub type Reader<'a> = &'a mut dyn FnMut(&Changed, &[u8]) -> io::Result<()>;

struct Pending {
    path: PathBuf,
    before: State,
    /// With a small file's content.
    after: Option<(State, Vec<u8>)>,
}

pub struct Batch<'a> {
    pending: Vec<Pending>,
    /// How much of a file the reader is shown.
    most: usize,
    reader: Reader<'a>,
    found: Vec<Changed>,
}

impl<'a> Batch<'a> {
    pub fn new(most: usize, reader: Reader<'a>) -> Self {
        Self { pending: Vec::new(), most, reader, found: Vec::new() }
    }

    /// With no `after`, the name is a plain file that is still to be read.
    pub fn add(&mut self, path: PathBuf, before: State, after: Option<State>) -> io::Result<()> {
        self.pending.push(Pending { path, before, after: after.map(|state| (state, Vec::new())) });
        if self.pending.len() < BATCH { Ok(()) } else { self.flush() }
    }

    /// Shows the reader each change so far, in order.
    pub fn flush(&mut self) -> io::Result<()> {
        self.read_small_files();
        for Pending { path, before, after } in self.pending.drain(..) {
            let (after, head) = after.map_or_else(|| State::with_head(&path, self.most), Ok)?;
            if before != after {
                let change = Changed { path, before, after };
                (self.reader)(&change, &head[..head.len().min(self.most)])?;
                self.found.push(change);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Vec<Changed>> {
        self.flush().map(|()| self.found)
    }

    /// Only a head start: whatever this leaves, for any reason, `flush` reads itself.
    fn read_small_files(&mut self) {
        let read = |share: &mut [Pending]| {
            for unread in share.iter_mut().filter(|pending| pending.after.is_none()) {
                unread.after = State::of_small_file(&unread.path);
            }
        };
        let threads = match self.pending.len() / PER_THREAD {
            0 | 1 => 1,
            useful => useful.min(*CORES),
        };
        let size = self.pending.len().div_ceil(threads).max(1);
        std::thread::scope(|scope| {
            let mut shares = self.pending.chunks_mut(size);
            let own = shares.next();
            shares.for_each(|share| drop(std::thread::Builder::new().spawn_scoped(scope, move || read(share))));
            own.into_iter().for_each(read);
        });
    }
}
