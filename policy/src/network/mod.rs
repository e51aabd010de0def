//! Verdicts on look-ups, connections and sockets.

mod naming;
mod no_proxy;
mod requests;
mod route;
mod rules;
pub mod traffic;

pub use naming::Naming;
pub use no_proxy::NoProxy;
pub(crate) use requests::WEBSOCKET;
pub use requests::{HttpRules, Passage};
pub use route::Route;
pub use rules::{Lookup, NetworkRules};
