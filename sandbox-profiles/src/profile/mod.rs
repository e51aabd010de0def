//! Profiles: what a toolchain needs, as commented data.

mod catalog;
mod expand;
mod model;
mod sanitize;

pub use catalog::Catalog;
pub use expand::Machine;
pub use model::{Hosts, Paths, Probes, Profile, Seed, Variables, Writes};
pub use sanitize::{ConfigFile, ConfigFormat, without_credentials};
