//! Makes a request that has passed into the one that is sent.

use super::decoding;
use super::link::Link;
use super::ranges::Range;
use super::scrubber::Swaps;
use crate::http::forward::DROPPED;
use hyper::Uri;
use hyper::header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION, SEC_WEBSOCKET_EXTENSIONS, UPGRADE};
use hyper::http::request::Parts;
use hyper::http::uri::PathAndQuery;
use memchr::memmem;
use policy::http::credentials::basic_account;
use policy::http::path::NormalPath;
use policy::network::HttpRules;
use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

/// What the response to a request for a host with a secret must be treated by.
pub struct Keyed {
    /// The names of the secrets that were put in.
    pub used: BTreeSet<String>,
    pub swaps: Arc<Swaps>,
    /// The codings that the step asked for.
    pub accepted: Vec<String>,
    pub range: Option<Range>,
}

/// Java and curl offer HTTP/2 with each first request in cleartext. A host may decline that, and so does the relay.
pub fn decline_h2c(link: &Link, head: &mut Parts) {
    if !link.is_tls && head.headers.get_all(UPGRADE).iter().eq(["h2c"]) {
        ["upgrade", "http2-settings", "connection"].into_iter().for_each(|name| drop(head.headers.remove(name)));
    }
}

pub fn set_target(link: &Link, head: &mut Parts, path: Option<&NormalPath>) -> io::Result<()> {
    let mut target = head.uri.clone().into_parts();
    if let Some(path) = path {
        let query: String = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        target.path_and_query = Some(PathAndQuery::try_from(format!("{path}{query}")).map_err(io::Error::other)?);
    }
    if let Some(account) = &link.proxy_account {
        let authority: String = link.origin.with_port();
        let authority: &str = authority.strip_suffix(":80").unwrap_or(&authority);
        (target.scheme, target.authority) = ("http".parse().ok(), Some(authority.parse().map_err(io::Error::other)?));
        DROPPED.into_iter().for_each(|name| drop(head.headers.remove(name)));
        head.headers.insert(CONNECTION, HeaderValue::from_static("close"));
        let signs_in = account.split_once(": ").and_then(|(_, value)| HeaderValue::from_str(value.trim_end()).ok());
        head.headers.extend(signs_in.map(|value| (PROXY_AUTHORIZATION, value)));
    }
    head.uri = Uri::from_parts(target).map_err(io::Error::other)?;
    // With no name, a server would choose one of its hosts itself.
    if head.uri.authority().is_none() && !head.headers.contains_key(HOST) {
        head.headers.insert(HOST, link.origin.to_string().try_into().map_err(io::Error::other)?);
    }
    Ok(())
}

pub fn insert_secrets(link: &Link, rules: &HttpRules, head: &mut Parts) -> Keyed {
    let (names, keyring): (Vec<&str>, _) = (rules.secrets_for(&link.origin).collect(), &link.inspection.keyring);
    for (name, placeholder) in names.iter().filter_map(|name| Some((name, keyring.placeholder(name)?))) {
        let holds = |text: &[u8]| memmem::find(text, placeholder.as_bytes()).is_some();
        let mut values = head.headers.values().map(HeaderValue::as_bytes);
        let why: &str = match head.uri.path_and_query() {
            _ if !link.is_tls && values.any(|it| holds(it) || basic_account(it).is_some_and(|it| holds(&it))) => {
                "over TLS only"
            }
            Some(target) if holds(target.as_str().as_bytes()) => "in headers only, and not in a URL",
            _ => continue,
        };
        link.warn(format!("{} got the placeholder of {name}: the value is sent {why}", link.origin));
    }
    let (used, swaps) = keyring.insert(if link.is_tls { &names } else { &[] }, &mut head.headers);
    let (accepted, mut range) = (decoding::accepted_by(&head.headers), None);
    // A compressed echo could not be seen.
    head.headers.remove(SEC_WEBSOCKET_EXTENSIONS);
    if !used.is_empty() {
        decoding::ask_for_readable(&mut head.headers);
        range = Range::widen(&mut head.headers, swaps.longest() as u64);
    }
    Keyed { used, swaps, accepted, range }
}
