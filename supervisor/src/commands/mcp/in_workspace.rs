//! The tools of an agent that is not confined, and hands its work to planlock as plans.

use super::child;
use super::plans::Plans;
use super::reply::{Reply, off_thread};
use crate::history::History;
use crate::project::Project;
use policy::render::{Format, Options, render};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::sync::Arc;

pub struct InWorkspace(Arc<Plans>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    /// The plan file, relative to the workspace.
    #[serde(default = "usual_path")]
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Propose {
    /// The plan; plan_schema describes it.
    plan: Map<String, Value>,
    /// Where it goes in the workspace: plan.json, NAME.plan.json, or the approved plan that it revises.
    #[serde(default = "usual_path")]
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    /// The plan file, relative to the workspace.
    #[serde(default = "usual_path")]
    path: String,
    /// Run in a scratch checkout, and leave a patch for a person to merge.
    #[serde(default)]
    preview: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    question: String,
    /// The plan file that the question is about.
    #[serde(default = "usual_path")]
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Report {
    /// The plan's runId.
    run: String,
}

fn usual_path() -> String {
    "plan.json".to_owned()
}

#[tool_router]
impl InWorkspace {
    pub fn new(project: &Project) -> Self {
        Self(Arc::new(Plans::new(project.clone())))
    }

    /// Read the version of a plan that a person last approved, whatever its file holds now.
    #[tool(annotations(read_only_hint = true))]
    async fn read_plan(&self, Parameters(Named { path }): Parameters<Named>) -> Reply {
        let plans = self.0.clone();
        off_thread(move || Ok(plans.agreed(&path)?.text().to_owned())).await
    }

    /// The JSON Schema of a plan.
    #[tool(annotations(read_only_hint = true))]
    async fn plan_schema(&self) -> String {
        policy::plan::schema().to_string()
    }

    /// Save a plan for a person to review, and check it. It cannot run until that person approves it.
    #[tool]
    async fn propose_plan(&self, Parameters(Propose { plan, path }): Parameters<Propose>) -> Reply {
        let plans = self.0.clone();
        off_thread(move || plans.propose(&path, &plan.into())).await
    }

    /// Validate a plan file, diff it against its approved version, and judge the invariants. Runs nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn check_plan(&self, Parameters(Named { path }): Parameters<Named>) -> Reply {
        let plans = self.0.clone();
        off_thread(move || plans.check(&path)).await
    }

    /// Run an approved plan, unattended. Returns the exit code and the end of the output.
    #[tool]
    async fn run_plan(&self, Parameters(run): Parameters<Run>, context: RequestContext<RoleServer>) -> Reply {
        let file = self.0.existing(&run.path).map_err(|error| error.to_string())?;
        let command = if run.preview { "preview" } else { "run" };
        child::run(&self.0.project.root, command, &file, context.ct.cancelled()).await
    }

    /// Get a person's recorded answer to a question. If there is none, ask that person yourself: do not guess.
    #[tool(annotations(read_only_hint = true))]
    async fn ask(&self, Parameters(Ask { question, path }): Parameters<Ask>) -> Reply {
        let plans = self.0.clone();
        off_thread(move || plans.recorded_answer(&path, &question)).await
    }

    /// Read the report of a run's latest attempt, as JSON.
    #[tool(annotations(read_only_hint = true))]
    async fn read_report(&self, Parameters(Report { run }): Parameters<Report>) -> Reply {
        let plans = self.0.clone();
        off_thread(move || {
            // Harmless probes can run to thousands of lines.
            let report = policy::report::Report { notes: Vec::new(), ..History::of(&plans.project).report(&run)? };
            Ok(render(&report, Format::Json, Options::default()))
        })
        .await
    }
}

#[tool_handler(
    name = "planlock",
    instructions = "planlock runs a plan so that it can do what the plan says and nothing else. Propose a plan, \
                    ask a person to approve it at their terminal, run it, and read its report. You cannot approve."
)]
impl ServerHandler for InWorkspace {}
