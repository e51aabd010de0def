//! What the readers of HTTP/1 and HTTP/2 share.

use httparse::Header;

/// The most that is held while a head is incomplete.
pub const MAX_HEAD: usize = 256 << 10;
pub const MAX_HEADERS: usize = 256;

/// The bytes break the protocol, or two servers could read them differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// `None` until more bytes have come.
pub type Parsed<T> = Result<Option<T>, Malformed>;

/// A run of bytes at the front of a stream, which is never empty.
pub enum Part {
    /// Names no host.
    Data(usize),
    Headers {
        hosts: Vec<String>,
        length: usize,
    },
}

/// Looks no further than [`MAX_HEAD`], so that the result does not depend on how the bytes were split.
pub(super) fn bounded<'a, T>(bytes: &'a [u8], parse: impl FnOnce(&'a [u8]) -> Parsed<T>) -> Parsed<T> {
    match parse(&bytes[..bytes.len().min(MAX_HEAD)])? {
        None if bytes.len() >= MAX_HEAD => Err(Malformed),
        parsed => Ok(parsed),
    }
}

pub(super) fn complete<T, E>(parsed: Result<httparse::Status<T>, E>) -> Parsed<T> {
    match parsed.map_err(|_| Malformed)? {
        httparse::Status::Complete(value) => Ok(Some(value)),
        httparse::Status::Partial => Ok(None),
    }
}

/// Takes up to `left` bytes of those that have come.
pub(super) fn take(left: &mut u64, bytes: &[u8]) -> Option<Part> {
    let length = (*left).min(bytes.len() as u64);
    *left -= length;
    (length > 0).then_some(Part::Data(length as usize))
}

/// The host in a request's target, unless that is only a path.
pub(super) fn host_of_target(target: &[u8]) -> Option<String> {
    let target = String::from_utf8_lossy(target);
    let rest = target.split_once("://").map_or(&*target, |(_, rest)| rest);
    let authority = rest.split('/').next().filter(|_| !target.starts_with(['/', '*']))?;
    Some(host_of_authority(authority.as_bytes()))
}

pub fn host_of_authority(authority: &[u8]) -> String {
    let authority = String::from_utf8_lossy(authority.trim_ascii());
    let bare = authority
        .rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(&*authority, |(bare, _)| bare);
    bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(bare).to_owned()
}

pub(super) fn hosts<'a>(headers: &'a [Header<'_>]) -> impl Iterator<Item = String> + 'a {
    values(headers, "host").map(host_of_authority)
}

pub(super) fn values<'a>(headers: &'a [Header<'_>], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value)
}

pub(super) fn list<'a>(headers: &'a [Header<'_>], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    values(headers, name).flat_map(|value| value.split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}
