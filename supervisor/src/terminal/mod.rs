//! The user's terminal and signals. A step never holds this terminal: it gets one of its own.

pub mod attached;
mod console;
mod keyboard;
mod prompt;
mod pty;

pub use console::{Console, say, wants_colour};
pub use prompt::{NoAnswer, Prompt};
