//! Every `unsafe` line in planlock, each behind a safe function.

#![allow(unsafe_code)]

mod confine;
mod cores;
mod interrupted;
mod launch;
mod listener;
mod lost_replies;
mod misc;
mod reaper;
mod spawn;
mod step;
mod tracer;

pub use confine::{Confinement, confine};
pub use cores::on_another_core;
pub use launch::Stage;
pub(crate) use launch::{Launch, Wall};
pub(crate) use listener::{Listener, Notification};
pub use misc::*;
pub use spawn::Reaper;
pub(crate) use spawn::ReaperEvent;
pub(crate) use tracer::Tracer;
