//! A request's body on its way to the host.

use super::link::Link;
use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{HOST, HeaderName};
use policy::http::credentials::names_credential;
use policy::http::push::{Commands, Reader};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

pub struct Outgoing {
    /// What was read ahead to be judged.
    start: BytesMut,
    rest: Incoming,
    /// For HTTP/1, whose connection sends nothing more until the host has answered.
    pauses: Option<Arc<Link>>,
}

impl Outgoing {
    pub fn new(body: Incoming, pauses: Option<Arc<Link>>) -> Self {
        Self { start: BytesMut::new(), rest: body, pauses }
    }

    /// Reads as far as a push's commands go. The pack after them is not held.
    pub async fn read_commands(&mut self) -> hyper::Result<Commands> {
        let mut reader = Reader::default();
        while let Some(frame) = self.rest.frame().await {
            self.start.extend_from_slice(&frame?.into_data().unwrap_or_default());
            match reader.read(&self.start) {
                Commands::Incomplete => {}
                commands => return Ok(commands),
            }
        }
        Ok(Commands::Unreadable)
    }
}

impl Body for Outgoing {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(self.start.split().freeze()))));
        }
        let mut frame = ready!(Pin::new(&mut self.rest).poll_frame(context)).transpose()?;
        // RFC 9110 forbids these in trailers, and a host that took them would have them unjudged.
        if let Some(trailers) = frame.as_mut().and_then(Frame::trailers_mut) {
            let is_forbidden =
                |name: &&HeaderName| **name == HOST || *name == "cookie" || names_credential(name.as_str());
            let forbidden: Vec<HeaderName> = trailers.keys().filter(is_forbidden).cloned().collect();
            forbidden.into_iter().for_each(|name| drop(trailers.remove(name)));
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let rest: Option<u64> = self.rest.size_hint().exact();
        rest.map_or_else(SizeHint::new, |rest| SizeHint::with_exact(rest + self.start.len() as u64))
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.pauses.iter().for_each(|link| link.upload.pause());
    }
}
