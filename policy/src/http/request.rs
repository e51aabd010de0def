//! The head of one request, and the reasons why one cannot be judged.

use percent_encoding::percent_decode_str;
use std::fmt;

/// Frameworks obey these in place of the request's own method.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
/// Servers and their proxies obey these in place of the request's own path or host.
const REROUTING: [&str; 6] =
    ["x-original-url", "x-rewrite-url", "x-forwarded-host", "x-forwarded-prefix", "x-host", "x-original-host"];

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub method: &'a str,
    /// As the step sent it.
    pub path: &'a str,
    pub query: &'a str,
    /// With names in lower case.
    pub headers: &'a [(&'a str, &'a [u8])],
}

/// What no rule can allow, since the relay cannot tell what the host would make of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unreadable {
    NotHttp,
    Framing,
    Tunnel,
    Upgrade,
    Path,
    Rerouted,
    Push,
}

impl<'a> Request<'a> {
    pub fn is_websocket(&self) -> bool {
        let mut protocols = self.values("upgrade").peekable();
        self.method == "GET" && protocols.peek().is_some() && protocols.all(|it| it.eq_ignore_ascii_case(b"websocket"))
    }

    pub(crate) fn values(&self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.headers.iter().filter(move |(own, _)| *own == name).map(|(_, value)| *value)
    }

    /// Decoded, with names in lower case.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (String, String)> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let pairs = self.query.split(['&', ';']).filter_map(|pair| pair.split_once('='));
        pairs.map(move |(name, value)| (decoded(name).to_lowercase(), decoded(value)))
    }

    /// Its own method, and each that it asks the host to take for it.
    pub(crate) fn methods(&self) -> Vec<String> {
        let by_header = self.headers.iter().filter(|(name, _)| is_among(name, &METHOD_OVERRIDES));
        let by_header = by_header.map(|(_, value)| String::from_utf8_lossy(value).into_owned());
        let by_query = self.parameters().filter(|(name, _)| name == "_method").map(|(_, value)| value);
        [self.method.to_owned()].into_iter().chain(by_header.chain(by_query).map(|it| it.to_uppercase())).collect()
    }

    pub(crate) fn is_rerouted(&self) -> bool {
        self.headers.iter().any(|(name, _)| is_among(name, &REROUTING))
    }
}

/// CGI and its heirs read `_` in a header's name as `-`.
fn is_among(name: &str, names: &[&str]) -> bool {
    name.starts_with('x') && names.contains(&name.replace('_', "-").as_str())
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotHttp => {
                "a host with a secret or a rule takes only HTTP; give them a port, as in host:443, to free its other ports"
            }
            Self::Framing => "the request is malformed, or its length is ambiguous",
            Self::Tunnel => "a host with a secret or a rule takes no CONNECT",
            Self::Upgrade => "a host with a secret or a rule takes no upgrade but to a WebSocket",
            Self::Path => "servers would disagree on where this path leads",
            Self::Rerouted => "a header asks the host to take the request for another",
            Self::Push => "the push's reference commands cannot be read",
        })
    }
}
