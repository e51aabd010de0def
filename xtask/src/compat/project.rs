//! The entries of `projects.toml`.

use super::results::{CHECK, Format};
use super::source::Registry;
use crate::shell::Result;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub name: String,
    pub version: String,
    /// 0 for those that the profiles were first written against.
    #[serde(default)]
    pub batch: u8,
    pub from: Registry,
    /// Projects of one toolchain share a workspace path, and so planlock's cache.
    pub toolchain: String,
    pub tools: String,
    /// Downloads what the tests need. Runs once, with no sandbox.
    #[serde(default)]
    pub prepare: String,
    /// More words for `.gitignore`, since a published package seldom has one.
    #[serde(default)]
    pub ignored: String,
    /// Build and lint commands. Each one's status counts as a test's result.
    #[serde(default)]
    checks: Vec<String>,
    /// Runs the tests.
    run: String,
    pub results: Format,
    /// Flags for `planlock wrap`.
    scope: String,
    #[serde(default)]
    pub quick: bool,
    /// Runs unprivileged, in network and process namespaces of its own.
    #[serde(default)]
    pub isolated: bool,
    #[serde(default)]
    leave_out: Vec<LeftOut>,
}

/// CPython tests that run on neither side.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LeftOut {
    tests: Vec<String>,
    why: String,
}

pub fn all() -> Result<Vec<Project>> {
    #[derive(Deserialize)]
    struct File {
        /// By toolchain, the values that its projects have unless they give their own.
        usual: BTreeMap<String, toml::Table>,
        project: Vec<toml::Table>,
    }
    let File { usual, project } = toml::from_str(include_str!("projects.toml"))?;
    let completed = project.into_iter().map(|own| {
        let mut table = own.get("toolchain").and_then(|name| usual.get(name.as_str()?)).cloned().unwrap_or_default();
        table.extend(own);
        table.try_into()
    });
    let projects: Vec<Project> = completed.collect::<std::result::Result<_, _>>()?;
    match projects.iter().find(|project| project.leave_out.iter().any(|group| group.why.is_empty())) {
        Some(project) => Err(format!("{} leaves tests out with no reason", project.name).into()),
        None => Ok(projects),
    }
}

impl Project {
    pub fn flags(&self) -> Vec<&str> {
        self.scope.split_whitespace().collect()
    }

    pub fn left_out(&self) -> impl Iterator<Item = &String> {
        self.leave_out.iter().flat_map(|group| &group.tests)
    }

    pub fn script(&self) -> String {
        let check = |(number, line)| {
            format!("if ({line}); then said=ok; else said=failed; fi; echo; echo {CHECK}{number} $said\n")
        };
        let checks: String = self.checks.iter().enumerate().map(check).collect();
        self.left_out().fold(checks + self.run.trim_end(), |script, test| format!("{script} --ignore '{test}'"))
    }
}
