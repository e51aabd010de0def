//! The process broker: signals, tracing, forks, ids and System V objects.

mod broker;
mod ipc;
pub mod privileges;
mod restarts;

pub use broker::ProcessBroker;
pub use ipc::IpcBroker;
