//! The tools of an agent that a step runs. Each goes to that step's supervisor.

use super::reply::{Reply, off_thread};
use crate::commands::{cli, inside};
use crate::error::{Error, exit};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use sandbox::channel::Message;
use schemars::JsonSchema;
use serde::Deserialize;

pub struct InStep;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    question: String,
    /// Possible answers.
    #[serde(default)]
    options: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Request {
    /// Paths to read.
    #[serde(default)]
    read: Vec<String>,
    /// Folders, files or globs to write.
    #[serde(default)]
    write: Vec<String>,
    /// Hosts to reach.
    #[serde(default)]
    net: Vec<String>,
    /// Why the work needs it.
    reason: String,
    /// The agreed work cannot be done without it: park the run if it is refused.
    #[serde(default)]
    cannot_continue: bool,
}

#[tool_router]
impl InStep {
    /// Read the plan that this run is held to. Anything outside it stops the run.
    #[tool(annotations(read_only_hint = true))]
    async fn read_plan(&self) -> Reply {
        off_thread(|| Ok(inside::send(&Message::Plan)?.text)).await
    }

    /// Ask a person instead of guessing. With nobody there and no recorded answer, the run is parked and you are ended.
    #[tool]
    async fn ask(&self, Parameters(Ask { question, options }): Parameters<Ask>) -> Reply {
        off_thread(|| inside::answer_to(question, options)).await
    }

    /// Ask a person for more scope before trying to use it. Asking is no violation.
    #[tool]
    async fn request_scope(&self, Parameters(request): Parameters<Request>) -> Reply {
        let Request { read, write, net, reason, cannot_continue } = request;
        off_thread(move || match inside::response_to(cli::Request { read, write, net, reason, cannot_continue })? {
            response if response.granted => Ok(response.text),
            _ => Err(Error::new(
                exit::FAILED,
                "the request was refused",
                "do what the plan says, or repeat this with cannot_continue to park the run",
            )),
        })
        .await
    }
}

#[tool_handler(
    name = "planlock",
    instructions = "You are running under an approved plan. Read it first, and do what it says and nothing else. \
                    Ask when you do not know, and request scope before you need it."
)]
impl ServerHandler for InStep {}
