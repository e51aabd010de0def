//! What a tool gives back.

use crate::error::Result;

/// A tool's text. An error is a result that the agent reads, not a fault of the protocol.
pub type Reply = std::result::Result<String, String>;

/// Keeps the server answering while `work` waits for a person, git or the disk.
pub async fn off_thread(work: impl FnOnce() -> Result<String> + Send + 'static) -> Reply {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}
