//! The file broker: every call that names a path, or changes a file through a descriptor.

mod attributes;
mod broker;
mod cache;
mod closes;
mod entries;
mod execute;
mod fifos;
mod lending;
mod locator;
mod moves;
mod observer;
mod permits;
mod plain_reads;
mod proc_links;
mod read;
mod refused_anyway;
mod reopen;
mod resolve;
mod spelling;
mod staged;
mod starts;
mod state;
mod substitute;
mod umask;
mod vetted;
mod write;

pub use broker::serve;
pub use observer::FileObserver;
pub use plain_reads::PlainReads;
pub use spelling::Name;
pub use starts::Starts;
pub use state::Files;
pub use vetted::settle;
