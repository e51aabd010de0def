//! One version of a file, parsed at most once and only when a rule asks.

mod action;
mod parsed;
mod scalar;
mod side;
mod stream;
mod template;
mod yaml;
pub use parsed::{MAX_BYTES, Unreadable};
pub use side::{Format, Side, embedded};
pub use stream::NAMED_TEMPLATES;
