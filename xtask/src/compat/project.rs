//! The entries of `projects.toml`.

use super::results::Format;
use super::source::Registry;
use crate::shell::Result;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub name: String,
    pub version: String,
    pub from: Registry,
    /// Projects of one toolchain share a workspace path, and so planlock's cache.
    pub toolchain: String,
    pub tools: String,
    /// Downloads what the tests need. Runs once, with no sandbox.
    #[serde(default)]
    pub prepare: String,
    /// Builds and tests.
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
        project: Vec<Project>,
    }
    let projects = toml::from_str::<File>(include_str!("projects.toml"))?.project;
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
        self.left_out().fold(self.run.trim_end().to_owned(), |script, test| format!("{script} --ignore '{test}'"))
    }
}
