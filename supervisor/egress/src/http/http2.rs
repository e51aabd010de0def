//! The frames that an HTTP/2 client sends (RFC 9113).

use super::parse::{Malformed, Parsed, Part, bounded, host_of_authority, host_of_target, take};
use loona_hpack::Decoder;

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const FRAME_HEADER: usize = 9;
const HEADERS: u8 = 1;
const PUSH_PROMISE: u8 = 5;
const CONTINUATION: u8 = 9;
const END_HEADERS: u8 = 0x04;
const PADDED: u8 = 0x08;
const PRIORITY: u8 = 0x20;
const PRIORITY_BYTES: usize = 5;
/// Servers offer 4 to 64 KiB.
const MAX_TABLE: usize = 1 << 20;
/// One byte can repeat a long field from the table.
const MOST_HOSTS: usize = 8;

pub struct Frames {
    decoder: Decoder<'static>,
    /// What is left of a frame that holds no headers.
    left: u64,
}

struct Frame {
    /// With the frame's header.
    length: usize,
    kind: u8,
    flags: u8,
    stream: u32,
}

impl Frames {
    pub fn new() -> Self {
        let mut decoder = Decoder::new();
        decoder.set_max_allowed_table_size(MAX_TABLE);
        Self { decoder, left: 0 }
    }

    pub fn read(&mut self, bytes: &[u8]) -> Parsed<Part> {
        if self.left == 0 {
            let Some(frame) = Frame::at(bytes) else { return Ok(None) };
            match frame.kind {
                HEADERS => {
                    let Some((length, fragments)) = bounded(bytes, header_block)? else { return Ok(None) };
                    return Ok(Some(Part::Headers { hosts: self.hosts(&fragments.concat())?, length }));
                }
                PUSH_PROMISE | CONTINUATION => return Err(Malformed),
                _ => self.left = frame.length as u64,
            }
        }
        Ok(take(&mut self.left, bytes))
    }

    /// Every block is decoded, trailers too, since each may change the table that later ones refer to.
    fn hosts(&mut self, block: &[u8]) -> Result<Vec<String>, Malformed> {
        let mut hosts = Vec::new();
        let decoded = self.decoder.decode_with_cb(block, |name, value| {
            let is = |wanted: &str| hosts.len() <= MOST_HOSTS && name.eq_ignore_ascii_case(wanted.as_bytes());
            if is(":authority") || is("host") {
                hosts.push(host_of_authority(&value));
            } else if is(":path") {
                hosts.extend(host_of_target(&value));
            }
        });
        if decoded.is_ok() && hosts.len() <= MOST_HOSTS { Ok(hosts) } else { Err(Malformed) }
    }
}

impl Frame {
    fn at(bytes: &[u8]) -> Option<Self> {
        let [high, middle, low, kind, flags, stream @ ..] = *bytes.first_chunk::<FRAME_HEADER>()?;
        let length = FRAME_HEADER + u32::from_be_bytes([0, high, middle, low]) as usize;
        // The stream's top bit is reserved, and receivers ignore it.
        Some(Self { length, kind, flags, stream: u32::from_be_bytes(stream) & (u32::MAX >> 1) })
    }
}

/// The length of a HEADERS frame with its CONTINUATION frames, and the pieces of the block in them.
fn header_block(bytes: &[u8]) -> Parsed<(usize, Vec<&[u8]>)> {
    let (mut length, mut fragments, mut stream) = (0, Vec::new(), None);
    while let Some(frame) = Frame::at(&bytes[length..]) {
        if stream.is_some_and(|stream| frame.kind != CONTINUATION || frame.stream != stream) {
            return Err(Malformed);
        }
        let Some(payload) = bytes.get(length + FRAME_HEADER..length + frame.length) else { break };
        fragments.push(if stream.is_none() { first_fragment(payload, frame.flags).ok_or(Malformed)? } else { payload });
        (length, stream) = (length + frame.length, Some(frame.stream));
        if frame.flags & END_HEADERS != 0 {
            return Ok(Some((length, fragments)));
        }
    }
    Ok(None)
}

fn first_fragment(mut payload: &[u8], flags: u8) -> Option<&[u8]> {
    if flags & PADDED != 0 {
        let (padding, rest) = payload.split_first()?;
        payload = &rest[..rest.len().checked_sub(usize::from(*padding))?];
    }
    payload.get(if flags & PRIORITY != 0 { PRIORITY_BYTES } else { 0 }..)
}
