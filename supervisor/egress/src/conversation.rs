//! Finds every place where a connection names a host. A state machine with no I/O.

use crate::greeting::{self, Greeting};
use crate::http::body::Body;
use crate::http::head;
use crate::http::http2::{Frames, PREFACE};
use crate::http::parse::{Malformed, Parsed, Part};
use crate::http::responses::{Responses, Switch};

/// What to do with the step's bytes that are not yet cleared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// This many name no host.
    Pass(usize),
    /// This many may pass if each host may.
    Request {
        hosts: Vec<String>,
        length: usize,
    },
    AwaitStep,
    /// What the bytes mean depends on the host's answer to an upgrade.
    AwaitHost,
    /// The server name of TLS. With this and those below, nothing more can be read.
    Tls(Option<String>),
    Other,
    Malformed,
}

#[derive(Default)]
pub struct Conversation {
    state: State,
    responses: Responses,
}

enum State {
    /// Holds the start of a first line that was passed on already.
    Greeting(Vec<u8>),
    /// Holds what is left of the latest request.
    Http1(Body),
    Http2(Box<Frames>),
}

impl Default for State {
    fn default() -> Self {
        Self::Greeting(Vec::new())
    }
}

impl Conversation {
    /// `bytes` are all that the step has sent and no earlier call has cleared.
    pub fn read_step(&mut self, bytes: &[u8]) -> Next {
        let next = match &mut self.state {
            _ if bytes.is_empty() => Ok(Next::AwaitStep),
            State::Greeting(passed) => {
                let passed = std::mem::take(passed);
                self.greet(passed, bytes)
            }
            State::Http1(Body::ENDED) => self.between_requests(bytes),
            State::Http1(body) => next_for(body.read(bytes)),
            State::Http2(frames) => next_for(frames.read(bytes)),
        };
        next.unwrap_or(Next::Malformed)
    }

    /// Must see the host's bytes before the step does.
    pub fn read_host(&mut self, bytes: &[u8]) {
        if matches!(self.state, State::Http1(_)) {
            self.responses.read(bytes);
        }
    }

    pub fn host_closed(&mut self) {
        self.responses.stop();
    }

    fn greet(&mut self, mut seen: Vec<u8>, bytes: &[u8]) -> Result<Next, Malformed> {
        let passed = seen.len();
        seen.extend_from_slice(bytes);
        let (next, keep) = match greeting::read(&seen) {
            Greeting::Undecided => (Next::Pass(bytes.len()), seen.len()),
            Greeting::Incomplete => (Next::AwaitStep, passed),
            Greeting::Http(_) => {
                let text = seen.trim_ascii_start();
                let request = head::request(text)?.ok_or(Malformed)?;
                let length = seen.len() - text.len() + request.length - passed;
                return Ok(self.start_request(head::Request { length, ..request }));
            }
            Greeting::Http2 => return Ok(self.start_http2(passed)),
            Greeting::Tls(name) => return Ok(Next::Tls(name)),
            Greeting::Other => return Ok(Next::Other),
            Greeting::Malformed => return Err(Malformed),
        };
        seen.truncate(keep);
        self.state = State::Greeting(seen);
        Ok(next)
    }

    fn between_requests(&mut self, bytes: &[u8]) -> Result<Next, Malformed> {
        let (switch, may_switch) = (self.responses.switch, self.responses.may_switch());
        match switch {
            // A tunnel may carry TLS or HTTP in its turn.
            Some(Switch::Other) => {
                self.responses = Responses::default();
                self.greet(Vec::new(), bytes)
            }
            _ if (switch.is_some() || may_switch) && bytes.starts_with(PREFACE) => Ok(self.start_http2(0)),
            Some(Switch::Http2) if PREFACE.starts_with(bytes) => Ok(Next::AwaitStep),
            Some(Switch::Http2) => Err(Malformed),
            // Old clients send a spare line end after a body.
            None if matches!(bytes[0], b'\r' | b'\n') => Ok(Next::Pass(1)),
            None => match head::request(bytes) {
                Ok(Some(request)) => Ok(self.start_request(request)),
                _ if may_switch => Ok(Next::AwaitHost),
                incomplete => incomplete.map(|_| Next::AwaitStep),
            },
        }
    }

    fn start_request(&mut self, head::Request { length, hosts, kind, body }: head::Request) -> Next {
        self.responses.expect(kind);
        self.state = State::Http1(body);
        Next::Request { hosts, length }
    }

    fn start_http2(&mut self, passed: usize) -> Next {
        self.state = State::Http2(Box::new(Frames::new()));
        Next::Pass(PREFACE.len() - passed)
    }
}

fn next_for(part: Parsed<Part>) -> Result<Next, Malformed> {
    Ok(match part? {
        Some(Part::Data(length)) => Next::Pass(length),
        Some(Part::Headers { hosts, length }) => Next::Request { hosts, length },
        None => Next::AwaitStep,
    })
}
