//! The types that a plan file is read into.

use crate::action::Action;
use crate::scope::Scope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an agent means to do, and all that it may touch while doing it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a plan: an object with runId and plan")]
pub struct Plan {
    /// For editors; planlock ignores it.
    #[serde(rename = "$schema", default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The plan format. Absent means 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format_version: Option<u32>,
    /// Names the run: letters, digits, `.`, `_` and `-`.
    pub run_id: String,
    /// A full or short hash that HEAD must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_commit: Option<String>,
    #[serde(default, skip_serializing_if = "Scope::is_unset")]
    pub scope: Scope,
    /// The steps, in order.
    #[serde(rename = "plan")]
    pub steps: Vec<Step>,
    /// A claim that planlock checks against its own diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_diff: Option<StepIds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invariants: Option<InvariantClaims>,
    /// Claims; a report holds only what planlock observed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<EvidenceClaims>,
    /// Checked after the last step. An unmet criterion parks the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acceptance: Vec<Criterion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roadmap: Option<Roadmap>,
    /// What `planlock ask` prints for these questions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
    /// Widenings in the content of changed files that are meant. Each needs `approve --amend`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub widens: Vec<IntendedWidening>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a step: an object with id, action, target and justification")]
pub struct Step {
    pub id: String,
    pub action: Action,
    /// A command for `exec`; otherwise one path inside the workspace.
    pub target: String,
    pub justification: String,
    /// Lists an `exec` step in the report's evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// Each key replaces the plan's and must be a subset of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Box<Scope>>,
    /// For `exec`: the folder of the workspace that the command starts in. Paths in a scope still start at the workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// With this, planlock writes the file itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Test,
    Check,
}

/// Step ids by what happened to them since the previous version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StepIds {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

/// Both always hold; `false` is bad input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InvariantClaims {
    pub permissions_cannot_increase: Option<bool>,
    pub network_scope_cannot_widen: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct EvidenceClaims {
    pub tests: Vec<serde_json::Value>,
    pub static_checks: Vec<serde_json::Value>,
    pub policy_checks: Vec<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub id: String,
    pub description: String,
    /// Runs in the plan's scope; status 0 means met.
    pub command: String,
    /// The file that states or checks it. A run that edits the file departs from the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// Where the work came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roadmap {
    pub item: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub question: String,
    pub answer: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IntendedWidening {
    pub file: String,
    /// The new host or permission, exactly as a failed run names it.
    pub adds: String,
    pub reason: String,
}

impl Plan {
    pub fn file_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.action != Action::Exec)
    }

    /// The files that hold what people agreed, each with what it holds.
    pub fn agreement_files(&self) -> Vec<(&str, String)> {
        let criteria = self.acceptance.iter().map(|c| (&c.file, format!("criterion {}", c.id)));
        let roadmap = self.roadmap.iter().map(|r| (&r.file, format!("roadmap item {:?}", r.item)));
        let answers = self.answers.iter().map(|a| (&a.file, format!("the answer to {:?}", a.question)));
        criteria.chain(roadmap).chain(answers).filter_map(|(file, what)| Some((file.as_deref()?, what))).collect()
    }
}

impl Step {
    pub fn new(
        id: impl Into<String>,
        action: Action,
        target: impl Into<String>,
        justification: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            action,
            target: target.into(),
            justification: justification.into(),
            kind: None,
            scope: None,
            cwd: None,
            content: None,
        }
    }

    /// The scope that this step runs in.
    pub fn scope_within(&self, plan: &Scope) -> Scope {
        self.scope.as_deref().map_or_else(|| plan.clone(), |own| own.over(plan))
    }
}

impl Answer {
    /// Case, spacing and the closing question mark do not make a new question.
    pub fn is_for(&self, question: &str) -> bool {
        let words = |text: &str| -> Vec<String> {
            text.trim().trim_end_matches('?').split_whitespace().map(str::to_lowercase).collect()
        };
        words(&self.question) == words(question)
    }
}
