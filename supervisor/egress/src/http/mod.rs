//! As much of cleartext HTTP as it takes to find each request and the hosts that it names. No I/O.

pub mod body;
pub mod forward;
pub mod head;
pub mod http2;
pub mod parse;
pub mod responses;
