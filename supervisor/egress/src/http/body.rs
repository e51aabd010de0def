//! Where an HTTP/1 body ends.

use super::parse::{MAX_HEADERS, Malformed, Parsed, Part, bounded, complete, hosts, take};

/// What comes next in a body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Body {
    Sized(u64),
    ChunkSize,
    /// This many bytes, and then a line end.
    Chunk(u64),
    Trailers,
}

impl Body {
    pub const ENDED: Self = Self::Sized(0);

    pub fn read(&mut self, bytes: &[u8]) -> Parsed<Part> {
        match self {
            Self::Chunk(0) => match bytes {
                [] | [b'\r'] => Ok(None),
                [b'\r', b'\n', ..] => {
                    *self = Self::ChunkSize;
                    Ok(Some(Part::Data(2)))
                }
                _ => Err(Malformed),
            },
            Self::Sized(left) | Self::Chunk(left) => Ok(take(left, bytes)),
            Self::ChunkSize => Ok(bounded(bytes, chunk_size)?.map(|(length, size)| {
                *self = if size == 0 { Self::Trailers } else { Self::Chunk(size) };
                Part::Data(length)
            })),
            Self::Trailers => {
                let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
                let parsed = bounded(bytes, |bytes| complete(httparse::parse_headers(bytes, &mut headers)))?;
                Ok(parsed.map(|(length, trailers)| {
                    *self = Self::ENDED;
                    Part::Headers { hosts: hosts(trailers).collect(), length }
                }))
            }
        }
    }
}

/// httparse reads an empty size as zero and a bare line feed as part of an extension. Servers differ on both.
fn chunk_size(bytes: &[u8]) -> Parsed<(usize, u64)> {
    if bytes.first().is_some_and(|first| !first.is_ascii_hexdigit()) {
        return Err(Malformed);
    }
    let line = bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
    match complete(httparse::parse_chunk_size(line))? {
        None if line.ends_with(b"\n") => Err(Malformed),
        parsed => Ok(parsed),
    }
}
