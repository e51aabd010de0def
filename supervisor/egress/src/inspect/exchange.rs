//! One request and its response: judge, put the secrets in, send, and take them out again.

use super::bodies::Outgoing;
use super::decoding::{self, Decoder};
use super::judging::{Judged, judge};
use super::keyring::Inserted;
use super::link::Link;
use super::redaction::Redacted;
use super::rewriting;
use super::scrubber::Swaps;
use super::upstream::Upstream;
use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue, UPGRADE};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

type Failure = Box<dyn Error + Send + Sync>;
pub type Reply = Response<UnsyncBoxBody<Bytes, Failure>>;

/// What the requests of one connection share.
pub struct Exchanges {
    pub link: Arc<Link>,
    upstream: Upstream,
    has_asked: AtomicBool,
    /// Set as soon as a request asks for one, and taken when the connection has ended as HTTP.
    switch: Mutex<Option<Switch>>,
}

/// An upgrade, with its two ends.
pub struct Switch {
    pub near: OnUpgrade,
    /// Once the host has agreed.
    pub far: Option<OnUpgrade>,
    pub swaps: Option<Arc<Swaps>>,
}

impl Exchanges {
    pub fn new(link: Arc<Link>, upstream: Upstream) -> Self {
        Self { link, upstream, has_asked: AtomicBool::new(false), switch: Mutex::default() }
    }

    /// An error ends the connection, or resets the stream, as the host did.
    pub async fn serve(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply, Failure> {
        let (link, (mut head, body)) = (&self.link, request.into_parts());
        if link.is_tls && !self.has_asked.swap(true, Relaxed) {
            link.shared.log.note_client(&link.caller.program, &link.origin, true);
        }
        let is_http1: bool = matches!(self.upstream, Upstream::Http1(_));
        let (rules, mut body) = (link.rules(), Outgoing::new(body, is_http1.then(|| link.clone())));
        rewriting::decline_h2c(link, &mut head);
        let Judged { path, is_websocket } = match judge(link, &rules, &head, &mut body).await {
            Ok(judged) => judged,
            Err(words) => return Ok(self.own_reply(StatusCode::FORBIDDEN, words)),
        };
        rewriting::set_target(link, &mut head, path.as_ref())?;
        let accepted: Vec<String> = decoding::accepted_by(&head.headers);
        let inserted: Option<Inserted> =
            rules.is_keyed(&link.origin).then(|| rewriting::insert_secrets(link, &rules, &mut head));
        let (used, swaps) = inserted.map(|Inserted { names, swaps }| (names, swaps)).unzip();
        let is_signed_in: bool = used.as_ref().is_some_and(|names| !names.is_empty());
        // Anything else could be a sign-in with somebody else's password, for a cookie.
        let takes_cookies: bool = is_signed_in || (head.uri.query().is_none() && body.is_end_stream());
        let asks_to_switch: bool = is_http1 && (head.headers.contains_key(UPGRADE) || head.method == "CONNECT");
        if let Some(near) = head.extensions.remove::<OnUpgrade>().filter(|_| asks_to_switch) {
            *self.switch() = Some(Switch { near, far: None, swaps: swaps.clone().filter(|_| is_websocket) });
        }
        let entry =
            link.shared.log.begin(&link.origin, head.method.as_str(), head.uri.path(), used.unwrap_or_default());
        let (mut head, body) = self.upstream.send(Request::from_parts(head, body)).await?.into_parts();
        entry.answered(head.status.as_u16());

        match (head.extensions.remove::<OnUpgrade>(), &mut *self.switch()) {
            (Some(far), Some(switch)) => switch.far = Some(far),
            (Some(_), None) => return Err("the host switched protocols unasked".into()),
            (None, Some(_)) => drop(head.headers.insert(CONNECTION, HeaderValue::from_static("close"))),
            (None, None) => {}
        }
        let Some(swaps) = swaps else {
            return Ok(Response::from_parts(head, body.map_err(Failure::from).boxed_unsync()));
        };
        let coding = decoding::coding_of(&head.headers).filter(|_| is_signed_in && !body.is_end_stream());
        if let Some(coding) = coding.filter(|coding| Decoder::for_coding(coding).is_none()) {
            let (origin, coding) = (&link.origin, swaps.applied_to(coding.as_bytes()).escape_ascii().to_string());
            let words =
                format!("a response from {origin} was withheld: planlock cannot look for a secret in {coding:.40}");
            link.warn(words.clone());
            return Ok(self.own_reply(StatusCode::BAD_GATEWAY, words + "\n"));
        }
        let told: Arc<Link> = link.clone();
        let on_cut = move || {
            told.warn(format!("a response from {} was cut off, since it had a secret in compressed bytes", told.origin))
        };
        let body = Redacted::new((&mut head, body), swaps, &accepted, on_cut);
        if takes_cookies {
            link.inspection.cookies.remember(&head.headers);
        }
        Ok(Response::from_parts(head, body.map_err(Failure::from).boxed_unsync()))
    }

    pub fn switch(&self) -> std::sync::MutexGuard<'_, Option<Switch>> {
        self.switch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn own_reply(&self, status: StatusCode, words: String) -> Reply {
        let mut reply: Reply = Response::new(Full::from(words).map_err(Failure::from).boxed_unsync());
        *reply.status_mut() = status;
        reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        if matches!(self.upstream, Upstream::Http1(_)) {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        reply
    }
}
