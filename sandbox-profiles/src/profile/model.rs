//! The types that a profile file is read into.

use super::expand::Machine;
use super::sanitize::{self, ConfigFile};
use policy::files::ProbeKind;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    pub about: String,
    /// Other profiles that this one needs.
    pub uses: Vec<String>,
    /// Globs of the program names that call for this profile.
    pub programs: Vec<String>,
    pub read: Vec<Paths>,
    /// Folders whose names may be listed.
    pub list: Vec<Paths>,
    pub write: Vec<Writes>,
    /// The tools' caches in the workspace. They are writable and stay, but never count as changes.
    pub cache: Vec<Paths>,
    /// Names in the workspace that a step may make, and that are removed when the run ends.
    pub temporary: Vec<Paths>,
    pub hide: Vec<Paths>,
    pub unreachable: Vec<Hosts>,
    pub probe: Vec<Probes>,
    pub env: Vec<Variables>,
    pub config: Vec<ConfigFile>,
    pub seed: Vec<Seed>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub paths: Vec<String>,
    pub why: String,
}

/// Names, or `*.domain`, whose look-up fails with a note.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hosts {
    pub hosts: Vec<String>,
    pub why: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Writes {
    pub paths: Vec<String>,
    /// The folders are made before the run if this workspace file exists, so that the wall can serve them.
    pub made_if: Option<String>,
    pub why: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probes {
    pub on: ProbeKind,
    pub paths: Vec<String>,
    pub why: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variables {
    /// Passed in, less any user name and password in a URL.
    #[serde(default)]
    pub pass: Vec<String>,
    #[serde(default)]
    pub set: BTreeMap<String, String>,
    pub why: String,
}

/// Fills planlock's own cache from a shared one, for a tool that knows only one cache.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seed {
    pub from: String,
    pub to: String,
    /// Globs of entries that never change, which are linked.
    #[serde(default)]
    pub link: Vec<String>,
    /// Globs of files that the tool rewrites, which are copied.
    #[serde(default)]
    pub copy: Vec<String>,
    pub why: String,
}

impl Profile {
    /// Whether running a program of this file name calls for the profile.
    pub fn is_for(&self, program: &str) -> bool {
        self.programs.iter().any(|glob| sanitize::matches(glob, program))
    }

    /// Whether a step's variables or private home would differ with this profile on.
    pub fn alters_environment(&self, machine: &Machine) -> bool {
        let is_set = |name: &String| machine.environment.contains_key(name);
        !self.config.is_empty() || self.env.iter().any(|entry| !entry.set.is_empty() || entry.pass.iter().any(is_set))
    }

    pub fn path_entries(&self) -> impl Iterator<Item = &String> {
        [&self.read, &self.list, &self.cache, &self.temporary, &self.hide]
            .into_iter()
            .flatten()
            .flat_map(|entry| &entry.paths)
            .chain(self.write.iter().flat_map(|entry| &entry.paths))
            .chain(self.probe.iter().flat_map(|entry| &entry.paths))
            .chain(self.config.iter().flat_map(|entry| &entry.from))
    }
}
