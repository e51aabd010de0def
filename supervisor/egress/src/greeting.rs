//! Which host a connection's first bytes ask for.

use crate::http::parse::MAX_HEAD;
use crate::http::{head, http2};
use rustls::server::{Accepted, Acceptor};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Greeting {
    /// May still become an HTTP request line. It names no host yet, so it may be passed on: another protocol
    /// could be waiting for a reply to it.
    Undecided,
    /// TLS or HTTP, to be held until it is whole.
    Incomplete,
    Tls(Option<String>),
    /// Each host in the request line and the `Host` headers, without its port.
    Http(Vec<String>),
    /// The preface of HTTP/2, whose requests follow.
    Http2,
    Malformed,
    Other,
}

pub fn read(bytes: &[u8]) -> Greeting {
    let greeting = if bytes.first() == Some(&0x16) && bytes.get(1).is_none_or(|major| *major == 3) {
        tls(bytes)
    } else {
        http(bytes)
    };
    match greeting {
        Greeting::Incomplete if bytes.len() > MAX_HEAD => Greeting::Malformed,
        Greeting::Undecided if bytes.len() > MAX_HEAD => match starts_like_a_request(bytes) {
            true => Greeting::Malformed,
            false => Greeting::Other,
        },
        other => other,
    }
}

/// What a whole ClientHello offers by ALPN.
pub(crate) fn protocols(bytes: &[u8]) -> Vec<Vec<u8>> {
    let offered = |it: Accepted| it.client_hello().alpn().into_iter().flatten().map(<[u8]>::to_vec).collect();
    hello(bytes).map(offered).unwrap_or_default()
}

fn tls(bytes: &[u8]) -> Greeting {
    hello(bytes).map_or_else(|other| other, |it| Greeting::Tls(it.client_hello().server_name().map(str::to_owned)))
}

fn hello(mut bytes: &[u8]) -> Result<Accepted, Greeting> {
    let mut acceptor = Acceptor::default();
    while !bytes.is_empty() {
        acceptor.read_tls(&mut bytes).ok().filter(|taken| *taken > 0).ok_or(Greeting::Malformed)?;
        if let Some(accepted) = acceptor.accept().map_err(|_| Greeting::Malformed)? {
            return Ok(accepted);
        }
    }
    Err(Greeting::Incomplete)
}

fn http(bytes: &[u8]) -> Greeting {
    if bytes.starts_with(http2::PREFACE) {
        return Greeting::Http2;
    }
    let text = bytes.trim_ascii_start();
    let starts_with_letter = text.first().is_some_and(u8::is_ascii_alphabetic);
    let in_method = |byte: &u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(byte);
    if !starts_with_letter && !words(text).next().unwrap_or_default().iter().all(in_method) {
        return Greeting::Other;
    }
    let line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let line_is_whole = line.len() < text.len();
    let names_http1 = starts_with_letter && line.windows(7).any(|word| word.eq_ignore_ascii_case(b"HTTP/1."));
    if !(names_http1 || (line_is_whole && is_request_line(line))) {
        return if line_is_whole { Greeting::Other } else { Greeting::Undecided };
    }
    if http2::PREFACE.starts_with(bytes) {
        return Greeting::Incomplete;
    }
    match head::request(text) {
        Ok(Some(request)) => Greeting::Http(request.hosts),
        Ok(None) => Greeting::Incomplete,
        Err(_) => Greeting::Malformed,
    }
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Some servers take any method and any version.
fn is_request_line(line: &[u8]) -> bool {
    matches!(words(line).take(4).collect::<Vec<_>>()[..], [_, _, version] if version.starts_with(b"HTTP/"))
}

/// Whether a line that is too long to wait for may be a request's, with its padding or its target still going on.
fn starts_like_a_request(line: &[u8]) -> bool {
    let is_target = |word: &[u8]| word.starts_with(b"/") || word.windows(3).take(8).any(|part| part == b"://");
    line.trim_ascii_start().is_empty() || words(line).nth(1).is_some_and(is_target)
}
