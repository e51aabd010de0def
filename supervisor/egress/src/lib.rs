//! A step's way out: the name server that answers it, and the relay that carries its connections.
//!
//! Start from [`Egress`]. This crate must not know about a step's system calls, and asks `policy` for every verdict.

#![forbid(unsafe_code)]

pub mod conversation;
mod dialer;
pub mod dns;
mod egress;
mod enforce;
pub mod greeting;
mod http;
mod names;
mod proxy;
mod relay;
mod resolver;
mod tasks;
pub mod tcp;
mod usage;

pub use egress::Egress;
pub use enforce::{Enforce, PanicAlarm};
pub use relay::{Relay, Upload, Upstream};
pub use resolver::Resolver;
pub use tasks::Tasks;
pub use usage::Usage;
