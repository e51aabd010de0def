//! A second reader of a step's HTTP/1, in front of hyper. hyper mends an ambiguous length in silence; here it is an attempt.

use super::link::Link;
use super::streams::end_at_eof;
use crate::http::body::Body;
use crate::http::head;
use crate::http::parse::{Malformed, Parsed, Part};
use bytes::{Buf, BytesMut};
use policy::http::Unreadable;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, ReadBuf};

pub struct Framed<R> {
    from: R,
    link: Arc<Link>,
    /// What is left of the latest request. Absent after one that asks for an upgrade, which is the connection's last.
    body: Option<Body>,
    held: BytesMut,
    /// How much of `held` hyper may have.
    cleared: usize,
}

impl<R> Framed<R> {
    pub fn new(from: R, link: Arc<Link>) -> Self {
        Self { from, link, body: Some(Body::ENDED), held: BytesMut::new(), cleared: 0 }
    }

    fn clear_next(&mut self) -> Parsed<usize> {
        match (&mut self.body, &self.held[..]) {
            (_, []) => Ok(None),
            (None, all) => Ok(Some(all.len())),
            // Old clients send a spare line end after a body.
            (Some(Body::ENDED), [b'\r' | b'\n', ..]) => Ok(Some(1)),
            (Some(Body::ENDED), bytes) => {
                let Some(head::Request { length, body, .. }) = head::request(bytes)? else { return Ok(None) };
                let head: String = String::from_utf8_lossy(&bytes[..length]).to_lowercase();
                let is_last = head.lines().any(|line| line.starts_with("upgrade:") && line.contains("websocket"));
                self.body = Some(body).filter(|_| !is_last || body != Body::ENDED);
                Ok(Some(length))
            }
            (Some(body), bytes) => {
                Ok(body.read(bytes)?.map(|(Part::Data(length) | Part::Headers { length, .. })| length))
            }
        }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Framed<R> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, room: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this: &mut Self = self.get_mut();
        this.link.upload.resume();
        while this.cleared == 0 {
            match this.clear_next() {
                Ok(Some(length)) => this.cleared = length,
                Ok(None) => {
                    let before: usize = room.filled().len();
                    end_at_eof(ready!(Pin::new(&mut this.from).poll_read(context, room)))?;
                    let new: usize = room.filled().len() - before;
                    match &mut this.body {
                        _ if new == 0 => return Poll::Ready(Ok(())),
                        // The bulk of an upload stays where it was read.
                        Some(Body::Sized(left) | Body::Chunk(left)) if this.held.is_empty() && *left >= new as u64 => {
                            *left -= new as u64;
                            return Poll::Ready(Ok(()));
                        }
                        _ => this.held.extend_from_slice(&room.filled()[before..]),
                    }
                    room.set_filled(before);
                }
                Err(Malformed) => {
                    this.link.refuse(Unreadable::Framing).map_err(io::Error::other)?;
                    this.body = None;
                }
            }
        }
        let length: usize = this.cleared.min(room.remaining());
        room.put_slice(&this.held[..length]);
        this.held.advance(length);
        this.cleared -= length;
        Poll::Ready(Ok(()))
    }
}
