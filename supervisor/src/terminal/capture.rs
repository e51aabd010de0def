//! Keeps the end of what a test prints, for the report.

use egress::lock;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::fstat;
use policy::job::log::LogFilter;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::num::NonZeroU16;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

const MOST_BYTES: usize = 16 << 10;
const ROWS: NonZeroU16 = NonZeroU16::new(31).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(200).unwrap();

/// The last bytes of both streams.
#[derive(Clone, Default)]
pub struct Tail(Arc<Mutex<Vec<u8>>>);

impl Tail {
    pub fn push(&self, bytes: &[u8]) {
        let mut kept = lock(&self.0);
        kept.extend_from_slice(bytes);
        if kept.len() > 2 * MOST_BYTES {
            let cut: usize = kept.len() - MOST_BYTES;
            kept.drain(..cut);
        }
    }

    /// The last rows, as a terminal would have left them. `redact` sees the text before a row can cut a secret in two.
    pub fn text(&self, redact: impl Fn(&mut String)) -> String {
        let mut text: String = String::from_utf8_lossy(&lock(&self.0)).into();
        redact(&mut text);
        let mut terminal = vt100::Parser::new(ROWS, COLUMNS, 0);
        terminal.process(text.replace('\n', "\r\n").as_bytes());
        terminal.screen().contents().trim_end().trim_start_matches('\n').to_owned()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Streams {
    /// The user gets every byte too.
    PassedOn,
    /// The user's streams are another program's, so the step has no input, and its output goes nowhere else.
    Withheld,
    /// Like `PassedOn`, less the commands that a CI runner must not obey.
    Filtered,
}

/// Pipes in place of those of a step's streams that are no terminal.
pub struct Capture(Vec<JoinHandle<BTreeSet<String>>>);

impl Capture {
    pub fn start(stdio: &mut [Option<OwnedFd>; 3], streams: Streams, tail: &Tail) -> io::Result<Self> {
        let (output, errors) = (io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?);
        let identity = |fd: &OwnedFd| fstat(fd).map(|about| (about.st_dev, about.st_ino));
        // One pipe for both keeps their order.
        let routes: Vec<(&[usize], Option<OwnedFd>)> = match streams {
            Streams::Withheld => {
                *stdio = [Some(File::open("/dev/null")?.into()), None, None];
                vec![(&[1, 2], None)]
            }
            _ if identity(&output)? == identity(&errors)? => vec![(&[1, 2], Some(output))],
            _ => vec![(&[1], Some(output)), (&[2], Some(errors))],
        };
        let mut threads: Vec<JoinHandle<BTreeSet<String>>> = Vec::new();
        for (numbers, to) in routes {
            if stdio[numbers[0]].is_some() {
                continue;
            }
            let ((reader, writer), tail) = (io::pipe()?, tail.clone());
            for number in numbers {
                stdio[*number] = Some(writer.try_clone()?.into());
            }
            threads.push(std::thread::Builder::new().spawn(move || {
                let mut filter: Option<LogFilter> = (streams == Streams::Filtered).then(LogFilter::default);
                let _ = copy(reader, to.map(File::from), &tail, filter.as_mut());
                filter.unwrap_or_default().defused
            })?);
        }
        Ok(Self(threads))
    }

    /// Call once every writing end is closed. Gives a warning if the output was not passed on as it was.
    pub fn finish(self) -> Option<String> {
        let defused: BTreeSet<String> = self.0.into_iter().flat_map(JoinHandle::join).flatten().collect();
        let names: String = Vec::from_iter(defused).join(", ");
        (!names.is_empty()).then(|| format!("these commands in the step's output were made plain text: {names}"))
    }
}

/// Ends when `to` is closed, so that the step meets a closed pipe as it would have.
fn copy(mut from: PipeReader, mut to: Option<File>, tail: &Tail, mut filter: Option<&mut LogFilter>) -> io::Result<()> {
    let mut bytes = [0; 16 << 10];
    loop {
        let length: usize = from.read(&mut bytes)?;
        tail.push(&bytes[..length]);
        let filtered: Option<Vec<u8>> = filter.as_mut().map(|filter| filter.pass(&bytes[..length]));
        let mut left: &[u8] = filtered.as_deref().unwrap_or(&bytes[..length]);
        while let Some(to) = to.as_mut().filter(|_| !left.is_empty()) {
            match to.write(left) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    poll(&mut [PollFd::new(to.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE)?;
                }
                written => left = &left[written?..],
            }
        }
        if length == 0 {
            return Ok(());
        }
    }
}
