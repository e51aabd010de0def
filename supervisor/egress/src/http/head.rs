//! The head of an HTTP/1 request or response.

use super::body::Body;
use super::parse::{MAX_HEADERS, Malformed, Parsed, bounded, complete, host_of_target, hosts, list, values};
use httparse::{EMPTY_HEADER, Header};

pub struct Request {
    pub length: usize,
    /// Each host in the request line and the `Host` headers, without its port.
    pub hosts: Vec<String>,
    pub kind: Kind,
    pub body: Body,
}

/// What a request means for its response.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Head,
    Connect,
    Upgrade { is_head: bool },
}

pub struct Response {
    pub length: usize,
    pub status: u16,
    pub upgrades_to_http2: bool,
    /// Absent if only the end of the connection ends it.
    pub body: Option<Body>,
}

pub fn request(bytes: &[u8]) -> Parsed<Request> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let Some(length) = bounded(bytes, |bytes| complete(request.parse(bytes)))? else { return Ok(None) };
    let has = |name| values(request.headers, name).next().is_some();
    // A server for HTTP/1.0 may not know chunks.
    if has("transfer-encoding") && request.version == Some(0) {
        return Err(Malformed);
    }
    let kind = match request.method {
        Some("CONNECT") => Kind::Connect,
        method if has("upgrade") => Kind::Upgrade { is_head: method == Some("HEAD") },
        Some("HEAD") => Kind::Head,
        _ => Kind::Plain,
    };
    let in_line = request.path.and_then(|target| host_of_target(target.as_bytes()));
    let hosts = in_line.into_iter().chain(hosts(request.headers)).collect();
    Ok(Some(Request { length, hosts, kind, body: framing(request.headers)?.unwrap_or(Body::Sized(0)) }))
}

pub fn response(bytes: &[u8]) -> Parsed<Response> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    let Some(length) = bounded(bytes, |bytes| complete(response.parse(bytes)))? else { return Ok(None) };
    Ok(Some(Response {
        length,
        status: response.code.ok_or(Malformed)?,
        upgrades_to_http2: list(response.headers, "upgrade").any(|name| name.eq_ignore_ascii_case(b"h2c")),
        body: framing(response.headers).ok().flatten(),
    }))
}

/// How the body ends, if the headers say so. They must say it in one way only (RFC 9112, section 6.3).
fn framing(headers: &[Header<'_>]) -> Parsed<Body> {
    let codings: Vec<&[u8]> = list(headers, "transfer-encoding").collect();
    let lengths: Vec<&[u8]> = list(headers, "content-length").collect();
    let is_chunked = |coding: &&[u8]| coding.eq_ignore_ascii_case(b"chunked");
    match (&codings[..], &lengths[..]) {
        ([], []) => Ok(None),
        ([earlier @ .., last], []) if is_chunked(last) && !earlier.iter().any(is_chunked) => Ok(Some(Body::ChunkSize)),
        ([], [length, others @ ..]) if length.iter().all(u8::is_ascii_digit) && others.iter().all(|o| o == length) => {
            String::from_utf8_lossy(length).parse().map(|length| Some(Body::Sized(length))).map_err(|_| Malformed)
        }
        _ => Err(Malformed),
    }
}
