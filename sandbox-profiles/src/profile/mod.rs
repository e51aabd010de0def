//! Profiles: what a toolchain needs, as commented data.

mod expand;
mod sanitize;

pub use expand::Machine;
pub use sanitize::without_credentials;

use policy::config::parse_toml;
use policy::error::{InputError, nearest};
use policy::files::ProbeKind;
use serde::Deserialize;
use std::collections::BTreeMap;

macro_rules! stock {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../profiles/", $name, ".toml")))),*] };
}

const STOCK: &[(&str, &str)] = stock!("base", "git-read", "git", "rust", "c", "python", "node", "go", "java", "agents");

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
    pub hide: Vec<Paths>,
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

/// A user's settings file. Steps see a copy with the listed keys alone.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigFile {
    #[serde(default)]
    pub from: Vec<String>,
    /// Where the tool looks once its home is private. Without it, a read of `from` gets the copy.
    pub to: Option<String>,
    pub format: ConfigFormat,
    /// Globs of `section.key`.
    #[serde(default)]
    pub keep: Vec<String>,
    /// Text for the end of `to`.
    pub add: Option<String>,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConfigFormat {
    Ini,
    Toml,
    Xml,
    /// One setting to a line, named by its first word.
    Lines,
    /// Read by `git config --list --null`, which follows includes.
    Git,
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

/// The stock profiles and the user's own.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    own: BTreeMap<String, Profile>,
}

impl Catalog {
    /// Adds a profile from a file's bytes.
    pub fn add_file(&mut self, name: &str, bytes: &[u8]) -> Result<(), InputError> {
        self.add(name, parse_toml(bytes)?)
    }

    /// Adds a profile from a table in `planlock.toml`.
    pub fn add_table(&mut self, name: &str, table: &toml::Table) -> Result<(), InputError> {
        let parsed = parse_toml(table.to_string().as_bytes());
        self.add(name, parsed.map_err(|error| InputError { place: format!("profiles.{name}"), ..error })?)
    }

    fn add(&mut self, name: &str, profile: Profile) -> Result<(), InputError> {
        let place = format!("profile {name:?}");
        if self.names().any(|known| known == name) {
            return Err(InputError::new(
                place,
                "that name is taken",
                "choose another, and list the first under `uses`",
            ));
        }
        for entry in profile.path_entries() {
            expand::check(entry).map_err(|problem| {
                InputError::new(&place, format!("{entry:?} {problem}"), "see docs/profiles.md for the forms of a path")
            })?;
        }
        self.own.insert(name.to_owned(), Profile { name: name.to_owned(), ..profile });
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        STOCK.iter().map(|(name, _)| *name).chain(self.own.keys().map(String::as_str))
    }

    pub fn get(&self, name: &str) -> Result<Profile, InputError> {
        if let Some((_, text)) = STOCK.iter().find(|(known, _)| *known == name) {
            return Ok(Profile {
                name: name.to_owned(),
                ..parse_toml(text.as_bytes()).map_err(|error| error.in_file(name))?
            });
        }
        self.own.get(name).cloned().ok_or_else(|| {
            let fix = match nearest(name, self.names()) {
                Some(near) => format!("did you mean \"{near}\"?"),
                None => format!("use one of: {}", self.names().collect::<Vec<_>>().join(", ")),
            };
            InputError::new("scope.profiles", format!("there is no profile {name:?}"), fix)
        })
    }

    /// `base`, the named profiles, and all that they use.
    pub fn select(&self, names: &[String]) -> Result<Vec<Profile>, InputError> {
        let mut wanted: Vec<String> = names.iter().rev().cloned().chain(["base".to_owned()]).collect();
        let mut selected: Vec<Profile> = Vec::new();
        while let Some(name) = wanted.pop() {
            if !selected.iter().any(|profile| profile.name == name) {
                let profile = self.get(&name)?;
                wanted.extend(profile.uses.iter().cloned());
                selected.push(profile);
            }
        }
        Ok(selected)
    }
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
        let plain = self.read.iter().chain(&self.list).chain(&self.hide).flat_map(|entry| &entry.paths);
        plain
            .chain(self.write.iter().flat_map(|entry| &entry.paths))
            .chain(self.probe.iter().flat_map(|entry| &entry.paths))
            .chain(self.config.iter().flat_map(|entry| &entry.from))
    }
}
