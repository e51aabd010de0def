//! `Range` on a request that carries a secret. A step could otherwise read an echo a few bytes at a time, so the host is
//! asked for a margin on each side, which is cut off again once the secret is out.

use bytes::Bytes;
use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, HeaderValue, RANGE};
use hyper::http::response::Parts;
use hyper::{HeaderMap, StatusCode};

/// What the step asked for.
#[derive(Clone, Copy)]
pub enum Range {
    Between(u64, u64),
    Last(u64),
}

/// The part of a body that goes on to the step.
pub struct Window {
    skip: u64,
    take: u64,
}

impl Range {
    /// A list of ranges is dropped. A host may ignore one too, and sends the whole.
    pub fn widen(request: &mut HeaderMap, margin: u64) -> Option<Self> {
        let given: HeaderValue = request.remove(RANGE)?;
        let (asked, wider): (Self, String) = match given.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')? {
            ("", length) => {
                let length: u64 = length.parse().ok()?;
                (Self::Last(length), format!("bytes=-{}", length.saturating_add(margin)))
            }
            (first, last) => {
                let (first, last): (u64, u64) =
                    (first.parse().ok()?, if last.is_empty() { u64::MAX } else { last.parse().ok()? });
                let end: String = last.checked_add(margin).map(|end| end.to_string()).unwrap_or_default();
                (Self::Between(first, last), format!("bytes={}-{end}", first.saturating_sub(margin)))
            }
        };
        request.insert(RANGE, wider.try_into().ok()?);
        // Part of a compressed body cannot be decoded.
        request.get_mut(ACCEPT_ENCODING).into_iter().for_each(|value| *value = HeaderValue::from_static("identity"));
        Some(asked)
    }

    /// Gives a partial response the head that the step's own range would have got.
    pub fn narrow(self, response: &mut Parts) -> Option<Window> {
        let given = response.headers.get(CONTENT_RANGE).filter(|_| response.status == StatusCode::PARTIAL_CONTENT)?;
        let (span, total) = given.to_str().ok()?.strip_prefix("bytes ")?.split_once('/')?;
        let (start, end): (u64, u64) = span.split_once('-').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()))?;
        let (first, last): (u64, u64) = match self {
            Self::Between(first, last) => (first.max(start), last.min(end)),
            Self::Last(length) => (end.saturating_add(1).saturating_sub(length).max(start), end),
        };
        let take: u64 = last.saturating_add(1).saturating_sub(first);
        let span: String = if take == 0 { "*".to_owned() } else { format!("{first}-{last}") };
        response.headers.insert(CONTENT_RANGE, format!("bytes {span}/{total}").try_into().ok()?);
        response.headers.insert(CONTENT_LENGTH, take.into());
        if take == 0 {
            response.status = StatusCode::RANGE_NOT_SATISFIABLE;
        }
        Some(Window { skip: first - start, take })
    }
}

impl Window {
    pub fn cut(&mut self, piece: Bytes) -> Bytes {
        let skipped: u64 = self.skip.min(piece.len() as u64);
        let taken: u64 = self.take.min(piece.len() as u64 - skipped);
        (self.skip, self.take) = (self.skip - skipped, self.take - taken);
        piece.slice(skipped as usize..(skipped + taken) as usize)
    }
}
