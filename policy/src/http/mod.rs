//! The entries of `scope.secrets` and `scope.http`, and the parts of a request that they are compared with.
//!
//! [`crate::network::HttpRules`] gives the verdicts.

pub mod credentials;
pub(crate) mod forms;
mod origin;
pub mod path;
pub mod placeholder;
pub mod push;
mod request;
pub(crate) mod rule;
mod secret;

pub use origin::{HostPattern, Origin};
pub use request::{Request, Unreadable};
pub use rule::HttpRule;
pub use secret::Secret;
