//! `mcp`: planlock's tools for an agent. None of them approves, answers or amends.

mod child;
mod in_step;
mod in_workspace;
mod plans;

use crate::error::{Error, Result, exit};
use crate::sandbox::channel::Channel;
use crate::workspace::Workspace;
use rmcp::{ServerHandler, ServiceExt};

/// A tool's text. An error is a result that the agent reads, not a fault of the protocol.
type Reply = std::result::Result<String, String>;

pub fn serve(workspace: &Workspace) -> Result<i32> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(broken)?;
    let served = match Channel::open() {
        Some(_) => runtime.block_on(until_closed(in_step::InStep)),
        None => runtime.block_on(until_closed(in_workspace::InWorkspace::new(workspace))),
    };
    // A read of standard input cannot be cancelled, so it is not waited for.
    runtime.shutdown_background();
    served.map(|()| exit::PASSED)
}

async fn until_closed(server: impl ServerHandler) -> Result<()> {
    server.serve(rmcp::transport::stdio()).await.map_err(broken)?.waiting().await.map(drop).map_err(broken)
}

/// Keeps the server answering while `work` waits for a person, git or the disk.
async fn off_thread(work: impl FnOnce() -> Result<String> + Send + 'static) -> Reply {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

fn broken(error: impl std::fmt::Display) -> Error {
    Error::usage(format!("the MCP session failed: {error}"), "let an MCP client start `planlock mcp`, over stdio")
}
