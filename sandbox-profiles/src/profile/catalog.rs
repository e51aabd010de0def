//! Profiles by name.

use super::expand;
use super::model::Profile;
use policy::config::parse_toml;
use policy::error::{InputError, nearest};
use policy::host::NamePattern;
use std::collections::BTreeMap;

macro_rules! stock {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../profiles/", $name, ".toml")))),*] };
}

const STOCK: &[(&str, &str)] = stock!("base", "git-read", "git", "rust", "c", "python", "node", "go", "java", "agents");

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
        for entry in profile.unreachable.iter().flat_map(|entry| &entry.hosts) {
            let bad = |problem| InputError::new(&place, format!("{entry:?} {problem}"), NamePattern::FORMS);
            entry.parse::<NamePattern>().map_err(bad)?;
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
