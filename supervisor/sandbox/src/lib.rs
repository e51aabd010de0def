//! Runs one command behind the wall, under the witness. This crate is the unit of audit.
//!
//! [`run`] takes a [`Spec`] and a [`Handler`], and gives an [`Ending`]. A watched call goes one way: the witness
//! receives it, `call` decodes it, a broker gathers facts and asks `policy`, acts, and replies.
//!
//! A call continues only for one of the reasons in `Safe`. Every error denies, and one that leaves a call unjudged
//! ends the run. This crate must not know about terminals, journals, git or workspaces. All `unsafe` is in [`sys`].

pub mod audit;
mod call;
pub mod case;
pub mod channel;
mod ending;
mod enforcer;
mod fast_path;
mod files;
mod handler;
mod limits;
mod notes;
pub mod process;
mod processes;
mod read_observer;
mod reply;
mod revoke;
mod rules;
mod sockets;
mod spares;
mod spec;
mod start;
mod supervise;
pub mod sys;
mod trust_stores;
mod vetter;
mod wall;
mod witness;

pub use call::Address;
pub use ending::{Ending, Error, Finished, Limit, Remains};
pub use fast_path::{FastPath, FastPaths};
pub use handler::{Handler, Ruling, RunningStep};
pub use read_observer::ReadObserver;
pub use revoke::Released;
pub use rules::Rules;
pub use sockets::listener_at;
pub use spares::EarlySpares;
pub use spec::Spec;
pub use start::run;
pub use trust_stores::TrustStores;
pub use vetter::Vetter;
pub use wall::existing;
