//! The variables that a profile gives a step.

use super::expand::Machine;
use super::sanitize::{matches, without_credentials_but};
use policy::secret::is_secret_variable;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variables {
    /// Names or globs that are passed in, less any user name and password in a URL.
    #[serde(default)]
    pub pass: Vec<String>,
    /// A name that is in `pass` too gets this after the user's own value, as more options.
    #[serde(default)]
    pub set: BTreeMap<String, String>,
    /// Folders for the end of `PATH`.
    #[serde(default)]
    pub path: Vec<String>,
    /// Globs of names that change what the tools do. One that is set and is not passed in gets a warning.
    #[serde(default)]
    pub withheld: Vec<String>,
    pub why: String,
}

impl Variables {
    pub fn values(&self, machine: &Machine) -> BTreeMap<String, String> {
        let passed = machine.environment.iter().filter(|(name, value)| self.passes(name) && !holds_secret(value));
        let mut values: BTreeMap<String, String> =
            passed.map(|(name, value)| (name.clone(), without_credentials_but(value, &machine.stand_ins))).collect();
        for (name, text) in self.set.iter().filter_map(|(name, text)| Some((name, machine.text(text)?))) {
            values.entry(name.clone()).and_modify(|own| own.extend([" ", &text])).or_insert(text);
        }
        values
    }

    /// Whether the user's value would have made a difference, and this entry does not pass it.
    pub fn withholds(&self, name: &str, value: &str) -> bool {
        if self.passes(name) { holds_secret(value) } else { self.withheld.iter().any(|glob| matches(glob, name)) }
    }

    pub fn passes(&self, name: &str) -> bool {
        self.pass.iter().any(|glob| glob == name || (matches(glob, name) && !is_secret_variable(name)))
    }
}

/// Options such as `-Dhttp.proxyPassword=...`.
fn holds_secret(value: &str) -> bool {
    value.split_whitespace().filter_map(|option| option.rsplit_once('=')).any(|(name, _)| is_secret_variable(name))
}
