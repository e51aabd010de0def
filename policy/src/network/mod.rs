//! Verdicts on look-ups, connections and sockets.

mod naming;
mod no_proxy;
mod route;
mod rules;
pub mod traffic;

pub use naming::Naming;
pub use no_proxy::NoProxy;
pub use route::Route;
pub use rules::{Lookup, NetworkRules};
