//! Which folder a step's cargo builds from, so that it compiles as little again as it can.

mod files;
mod home;
mod labels;
mod servers;

pub use home::choose_home;
