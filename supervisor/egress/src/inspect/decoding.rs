//! The content codings in which the relay can look for a secret.

use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderValue, TE};
use std::io::{self, Write};

const READABLE: [&str; 4] = ["gzip", "x-gzip", "deflate", "identity"];
/// What servers call a coding, and that leaves the bytes as they are.
const PLAIN: [&str; 7] = ["identity", "none", "utf-8", "utf8", "binary", "8bit", "aws-chunked"];

pub enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    /// Before the first byte, which tells the next two apart. Servers use the name for both.
    Deflate,
    Zlib(ZlibDecoder<Vec<u8>>),
    Raw(DeflateDecoder<Vec<u8>>),
}

impl Decoder {
    pub fn for_coding(coding: &str) -> Option<Self> {
        match coding {
            "gzip" | "x-gzip" => Some(Self::Gzip(MultiGzDecoder::new(Vec::new()))),
            "deflate" => Some(Self::Deflate),
            _ => None,
        }
    }

    /// Gives all that these bytes complete.
    pub fn decode(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(it) => it.write_all(bytes).and_then(|()| it.flush()).map(|()| std::mem::take(it.get_mut())),
            Self::Zlib(it) => it.write_all(bytes).and_then(|()| it.flush()).map(|()| std::mem::take(it.get_mut())),
            Self::Raw(it) => it.write_all(bytes).and_then(|()| it.flush()).map(|()| std::mem::take(it.get_mut())),
            Self::Deflate => {
                *self = match bytes.first() {
                    Some(first) if first & 0x0F == 8 => Self::Zlib(ZlibDecoder::new(Vec::new())),
                    _ => Self::Raw(DeflateDecoder::new(Vec::new())),
                };
                self.decode(bytes)
            }
        }
    }
}

/// `None` for a body that is not coded. Several codings are given as one, which has no decoder.
pub fn coding_of(response: &HeaderMap) -> Option<String> {
    let codings = words(response.get_all(CONTENT_ENCODING)).filter(|it| !PLAIN.contains(&it.as_str()));
    Some(Vec::from_iter(codings).join(", ")).filter(|codings| !codings.is_empty())
}

pub fn accepted_by(request: &HeaderMap) -> Vec<String> {
    words(request.get_all(ACCEPT_ENCODING)).collect()
}

/// Leaves a request asking only for what can be decoded here.
pub fn ask_for_readable(request: &mut HeaderMap) {
    let (readable, others): (Vec<String>, Vec<String>) =
        accepted_by(request).into_iter().partition(|it| READABLE.contains(&it.split(';').next().unwrap_or(it).trim()));
    if !others.is_empty() {
        let value = HeaderValue::try_from(readable.join(", ")).ok().filter(|value| !value.is_empty());
        request.insert(ACCEPT_ENCODING, value.unwrap_or(HeaderValue::from_static("identity")));
    }
    if words(request.get_all(TE)).any(|coding| coding != "trailers") {
        request.remove(TE);
    }
}

fn words<'a>(values: impl IntoIterator<Item = &'a HeaderValue>) -> impl Iterator<Item = String> {
    let lists = values.into_iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    lists.map(|word| String::from_utf8_lossy(word.trim_ascii()).to_lowercase()).filter(|word| !word.is_empty())
}
