//! Follows a host's HTTP/1 responses, to learn whether it accepted an upgrade. A step's asking for one proves nothing.

use super::body::Body;
use super::head::{self, Kind};
use super::parse::{Malformed, Parsed, Part};
use std::collections::VecDeque;

const MOST_UNANSWERED: usize = 1 << 16;

/// What the connection carries once the host has agreed to leave HTTP/1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    Http2,
    Other,
}

#[derive(Default)]
pub struct Responses {
    pub switch: Option<Switch>,
    unanswered: VecDeque<Kind>,
    /// How many of those ask for a switch.
    offers: usize,
    body: Option<Body>,
    held: Vec<u8>,
    /// From here on no switch is believed, so the step's bytes must stay HTTP/1.
    stopped: bool,
}

impl Responses {
    pub fn expect(&mut self, kind: Kind) {
        if self.unanswered.len() == MOST_UNANSWERED {
            self.stop();
        }
        if !self.stopped {
            self.unanswered.push_back(kind);
            self.offers += usize::from(offers_switch(kind));
        }
    }

    pub fn may_switch(&self) -> bool {
        self.offers > 0
    }

    pub fn stop(&mut self) {
        *self = Self { switch: self.switch, stopped: true, ..Self::default() };
    }

    pub fn read(&mut self, bytes: &[u8]) {
        let mut joined = std::mem::take(&mut self.held);
        let mut rest = bytes;
        if !joined.is_empty() {
            joined.extend_from_slice(bytes);
            rest = &joined;
        }
        while !self.stopped && !rest.is_empty() {
            match self.read_part(rest) {
                Ok(Some(length)) => rest = &rest[length..],
                Ok(None) => return self.held = rest.to_vec(),
                Err(Malformed) => self.stop(),
            }
        }
    }

    fn read_part(&mut self, bytes: &[u8]) -> Parsed<usize> {
        if let Some(body) = self.body.as_mut().filter(|body| **body != Body::ENDED) {
            return Ok(body.read(bytes)?.map(|(Part::Data(length) | Part::Headers { length, .. })| length));
        }
        let Some(response) = head::response(bytes)? else { return Ok(None) };
        let kind = *self.unanswered.front().ok_or(Malformed)?;
        match (kind, response.status) {
            (Kind::Upgrade { .. }, 101) | (Kind::Connect, 200..300) => {
                self.switch = Some(if response.upgrades_to_http2 { Switch::Http2 } else { Switch::Other });
                self.stop();
            }
            (_, 101) => return Err(Malformed),
            (_, 100..200) => {}
            (_, status) => {
                let is_empty =
                    matches!(kind, Kind::Head | Kind::Upgrade { is_head: true }) || matches!(status, 204 | 304);
                self.body = if is_empty { None } else { Some(response.body.ok_or(Malformed)?) };
                self.unanswered.pop_front();
                self.offers -= usize::from(offers_switch(kind));
            }
        }
        Ok(Some(response.length))
    }
}

fn offers_switch(kind: Kind) -> bool {
    matches!(kind, Kind::Upgrade { .. } | Kind::Connect)
}
