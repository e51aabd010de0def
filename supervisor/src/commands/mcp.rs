//! `mcp`.

use crate::error::{Error, Result};
use crate::workspace::Workspace;

pub fn serve(_workspace: &Workspace) -> Result<i32> {
    Err(Error::usage("this build has no MCP server", "use the command line"))
}
