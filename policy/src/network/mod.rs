//! Verdicts on look-ups, connections and sockets.

mod route;
mod rules;
pub mod traffic;

pub use route::Route;
pub use rules::{Lookup, Naming, NetworkRules};
