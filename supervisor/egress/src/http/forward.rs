//! A step's plain HTTP request, as a proxy wants it.

use super::parse::{MAX_HEADERS, list};
use httparse::EMPTY_HEADER;

/// These are for the next hop alone. With `Max-Forwards`, the proxy could echo its password to the step.
pub const DROPPED: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "upgrade",
    "http2-settings",
    "max-forwards",
];

/// Builds the head anew, with `authority` in its target, so the step has no say in where the proxy goes. It closes the
/// connection, so a body that the proxy leaves unread cannot pass for a second request.
///
/// `None` for a request that needs a tunnel.
pub fn head(bytes: &[u8], authority: &str, authorization: &str) -> Option<Vec<u8>> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(bytes.trim_ascii_start()).ok().filter(|status| status.is_complete())?;
    let (method, path, version) = (request.method?, request.path?, request.version?);
    // An offer of HTTP/2 may be declined, and a WebSocket may not.
    let must_switch = list(request.headers, "upgrade").any(|protocol| !protocol.eq_ignore_ascii_case(b"h2c"));
    let is_special = ["CONNECT", "TRACE"].iter().any(|special| special.eq_ignore_ascii_case(method));
    if must_switch || is_special || !path.starts_with('/') {
        return None;
    }
    let authority = authority.strip_suffix(":80").unwrap_or(authority);
    let mut head = format!("{method} http://{authority}{path} HTTP/1.{version}\r\n").into_bytes();
    for header in request.headers.iter().filter(|it| !DROPPED.iter().any(|name| name.eq_ignore_ascii_case(it.name))) {
        head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    head.extend(format!("{authorization}Connection: close\r\n\r\n").bytes());
    Some(head)
}
