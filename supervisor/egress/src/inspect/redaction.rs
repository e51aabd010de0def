//! Takes secrets out of a response: its head, its body as it streams, and its trailers.

use super::decoding::{Decoder, coding_of};
use super::scrubber::{Scrubber, Swaps};
use bytes::Bytes;
use hyper::HeaderMap;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderName, HeaderValue};
use hyper::http::response::Parts;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::Sleep;

const PAUSE: Duration = Duration::from_millis(100);
/// DEFLATE expands at most a thousandfold, so this bounds what is in memory.
const DECODED_AT_ONCE: usize = 8 << 10;
const MOST_HELD: usize = 1 << 20;

pub struct Redacted {
    body: Incoming,
    swaps: Arc<Swaps>,
    scrubber: Scrubber,
    decoder: Option<Decoder>,
    /// For a client that did not ask for the coding, and so keeps the bytes as they are: those not yet known to be clean.
    raw: Option<Vec<u8>>,
    undecoded: Bytes,
    pause: Option<Pin<Box<Sleep>>>,
    /// Once the body has ended, the frames that are left, the last first.
    last: Option<Vec<Frame<Bytes>>>,
    on_cut: Box<dyn Fn(&str) + Send + Sync>,
}

impl Redacted {
    /// `accepted` are the codings that the client asked for. One of those is undone here, since the client would undo it.
    pub fn new(
        (head, body): (&mut Parts, Incoming),
        swaps: Arc<Swaps>,
        accepted: &[String],
        on_cut: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        redact_headers(&mut head.headers, &swaps);
        if head.extensions.get::<ReasonPhrase>().is_some_and(|phrase| swaps.occur_in(phrase.as_bytes())) {
            head.extensions.remove::<ReasonPhrase>();
        }
        let is_whole: bool = !body.is_end_stream() && head.status != hyper::StatusCode::PARTIAL_CONTENT;
        let coding: String = coding_of(&head.headers).filter(|_| is_whole).unwrap_or_default();
        let decoder: Option<Decoder> = Decoder::for_coding(&coding);
        let was_asked_for: bool = accepted.iter().any(|it| it.split(';').next() == Some(&coding));
        if decoder.is_some() && was_asked_for {
            [CONTENT_ENCODING, CONTENT_LENGTH].into_iter().for_each(|name| drop(head.headers.remove(name)));
        }
        Self {
            raw: (decoder.is_some() && !was_asked_for).then(Vec::new),
            scrubber: Scrubber::new(swaps.clone()),
            undecoded: Bytes::new(),
            on_cut: Box::new(on_cut),
            pause: None,
            last: None,
            body,
            swaps,
            decoder,
        }
    }

    fn take_undecoded(&mut self) -> io::Result<Bytes> {
        let Some(decoder) = &mut self.decoder else {
            return Ok(self.scrubber.scrub(std::mem::take(&mut self.undecoded)));
        };
        let piece: Bytes = self.undecoded.split_to(self.undecoded.len().min(DECODED_AT_ONCE));
        let decoded = decoder.decode(&piece).inspect_err(|_| (self.on_cut)("it is not compressed as it says"))?;
        let clean: Bytes = self.scrubber.scrub(decoded.into());
        let Some(raw) = &mut self.raw else { return Ok(clean) };
        raw.extend(piece);
        if self.scrubber.has_swapped() {
            (self.on_cut)("it had a secret in compressed bytes");
            return Err(io::ErrorKind::InvalidData.into());
        }
        // A secret that is under way ends within a few more bytes.
        let must_wait: bool = self.scrubber.is_holding() && raw.len() < MOST_HELD;
        Ok(if must_wait { Bytes::new() } else { std::mem::take(raw).into() })
    }

    fn end(&mut self, mut trailers: Option<HeaderMap>) {
        trailers.iter_mut().for_each(|trailers| redact_headers(trailers, &self.swaps));
        let rest: Bytes = self.raw.as_mut().map_or_else(|| self.scrubber.finish(), |raw| std::mem::take(raw).into());
        let rest: Option<Frame<Bytes>> = (!rest.is_empty()).then(|| Frame::data(rest));
        self.last = Some(trailers.map(Frame::trailers).into_iter().chain(rest).collect());
    }
}

impl Body for Redacted {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this: &mut Self = self.get_mut();
        loop {
            if let Some(last) = &mut this.last {
                return Poll::Ready(last.pop().map(Ok));
            }
            if !this.undecoded.is_empty() {
                match this.take_undecoded()? {
                    clean if clean.is_empty() => continue,
                    clean => return Poll::Ready(Some(Ok(Frame::data(clean)))),
                }
            }
            match Pin::new(&mut this.body).poll_frame(context).map_err(io::Error::other)? {
                Poll::Ready(Some(frame)) => match frame.into_data() {
                    Ok(data) => (this.undecoded, this.pause) = (data, None),
                    Err(frame) => this.end(frame.into_trailers().ok()),
                },
                Poll::Ready(None) => this.end(None),
                Poll::Pending if this.raw.is_none() && this.scrubber.can_release() => {
                    ready!(
                        this.pause.get_or_insert_with(|| Box::pin(tokio::time::sleep(PAUSE))).as_mut().poll(context)
                    );
                    return Poll::Ready(Some(Ok(Frame::data(this.scrubber.release()))));
                }
                Poll::Pending => return Poll::Pending,
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        let holds_nothing: bool = !self.scrubber.is_holding() && self.raw.as_ref().is_none_or(Vec::is_empty);
        self.last
            .as_ref()
            .map_or(self.body.is_end_stream() && self.undecoded.is_empty() && holds_nothing, Vec::is_empty)
    }

    fn size_hint(&self) -> SizeHint {
        if self.is_end_stream() { SizeHint::with_exact(0) } else { SizeHint::new() }
    }
}

fn redact_headers(headers: &mut HeaderMap, swaps: &Swaps) {
    for value in headers.values_mut().filter(|value| swaps.occur_in(value.as_bytes())) {
        *value = HeaderValue::from_bytes(&swaps.applied_to(value.as_bytes())).unwrap_or(HeaderValue::from_static(""));
    }
    let telling: Vec<HeaderName> = headers.keys().filter(|name| swaps.occur_in(name.as_ref())).cloned().collect();
    telling.into_iter().for_each(|name| drop(headers.remove(name)));
}
