//! Opens TLS for a host that has a secret or a rule, and passes on each request that `policy` allows.
//!
//! A connection goes through `opening`, `connection` and `session`, and each of its requests through `exchange`.

mod authority;
mod bodies;
pub mod connection;
mod decoding;
mod exchange;
mod framing;
mod handshake;
pub mod inspection;
mod issued;
mod judging;
pub mod keyring;
mod keystore;
pub mod link;
pub mod opening;
mod ranges;
mod redaction;
mod rewriting;
pub mod scrubber;
mod session;
mod streams;
mod upstream;
mod verifier;
pub mod websocket;
