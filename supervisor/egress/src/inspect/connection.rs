//! Takes an inspected connection from its first bytes to its end.

use super::handshake;
use super::link::Link;
use super::opening::Hello;
use super::session;
use super::streams::{Counted, Stream, replaying};
use crate::http::http2::PREFACE;
use std::sync::Arc;
use tokio::net::TcpStream;

/// The step's end, with its first bytes.
pub type Near = (TcpStream, Vec<u8>);

/// Gives the step's end back if only `learn` wanted it opened, and the host's TLS could not be.
pub async fn carry(link: Link, hello: Option<Hello>, (near, held): Near, far: TcpStream) -> Option<Near> {
    let link = Arc::new(link);
    let (far, protocol): (Stream, Option<Vec<u8>>) = match &hello {
        None => (Box::new(far), held.starts_with(PREFACE).then(|| b"h2".to_vec())),
        Some(hello) => match handshake::with_host(&link, hello, far).await {
            Ok(agreed) => agreed,
            Err(_) if !link.shared.enforcer.network_rules().http.guards(&link.origin) => {
                link.shared.log.want(&link.origin, None);
                return Some((near, held));
            }
            Err(error) => {
                link.warn(handshake::explain(&link, &error));
                return None;
            }
        },
    };
    let counters = link.shared.usage.connection(link.origin.name.as_ref(), link.origin.address);
    let (mut near, far): (Stream, Stream) = (replaying(held, near), Box::new(Counted(far, counters)));
    if let Some(hello) = &hello {
        link.shared.log.note_client(&link.caller.program, &link.origin, false);
        near = handshake::with_step(&link, hello, protocol.as_deref(), near).await.ok()?;
    }
    let served = match protocol.as_deref() {
        Some(b"h2") => session::http2(link, near, far).await,
        _ => session::http1(link, near, far).await,
    };
    served.inspect_err(|error| tracing::debug!(%error, "an inspected connection failed")).ok().and(None)
}
