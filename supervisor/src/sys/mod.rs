//! Every `unsafe` line in planlock, each behind a safe function.

#![allow(unsafe_code)]

mod confine;
mod keeper;
mod launch;
mod listener;
mod misc;
mod step;

pub use confine::{Confinement, confine};
pub use launch::{Keeper, Launch, News, Stage};
pub use listener::{Listener, Notification, Reply};
pub use misc::*;
