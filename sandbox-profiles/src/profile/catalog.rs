//! Profiles by name.

use super::expand::{self, Machine};
use super::model::Profile;
use policy::config::parse_toml;
use policy::error::{InputError, nearest};
use policy::host::NamePattern;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// Each name with its file in `profiles/`, as `build.rs` has made it.
macro_rules! stock {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!(env!("OUT_DIR"), "/", $name, ".json")))),*] };
}

const STOCK: &[(&str, &str)] = stock!(
    "base", "git-read", "git", "rust", "c", "python", "node", "go", "java", "ruby", "php", "bun", "deno", "browser",
    "monorepo", "agents"
);
/// A user's own profile takes the place of any other stock one, so that a new stock profile breaks nobody's.
const RESERVED: [&str; 10] = ["base", "git-read", "git", "rust", "c", "python", "node", "go", "java", "agents"];
const TESTED: &str = "the tests read every stock profile";
static MANAGERS: LazyLock<Vec<Profile>> = LazyLock::new(|| {
    let text: &str = include_str!(concat!(env!("OUT_DIR"), "/managers.json"));
    let by_name: BTreeMap<String, Profile> = serde_json::from_str(text).expect(TESTED);
    by_name.into_iter().map(|(name, manager)| Profile { name, ..manager }).collect()
});

/// The stock profiles and the user's own.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    own: BTreeMap<String, Profile>,
    /// The version managers that this machine uses, which are part of `base`.
    managers: Vec<&'static Profile>,
    /// That of the session's agent, which is part of `agents`.
    agent: Option<Profile>,
}

impl Catalog {
    /// Every version manager that planlock knows.
    pub fn managers() -> Vec<Profile> {
        MANAGERS.clone()
    }

    /// Reads what every run needs, for a thread that has time to spare.
    pub fn read_ahead() {
        LazyLock::force(&MANAGERS);
    }

    /// The same profiles, with this machine's version managers in `base`.
    pub fn on(&self, machine: &Machine) -> Self {
        let is_used = |manager: &&Profile| {
            let mut folders = manager.installed_in.iter().flat_map(|entry| machine.paths(entry));
            folders.any(|folder| machine.path_leads_into(&folder))
                || manager.programs.iter().any(|program| machine.find_program(program).next().is_some())
        };
        Self { managers: MANAGERS.iter().filter(is_used).collect(), ..self.clone() }
    }

    /// Makes a preset's profile part of `agents`.
    pub fn add_to_agents(&mut self, profile: Profile) {
        self.agent = Some(profile);
    }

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
        if self.own.contains_key(name) || RESERVED.contains(&name) {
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
        let stock = STOCK.iter().map(|(name, _)| *name).filter(|name| !self.own.contains_key(*name));
        stock.chain(self.own.keys().map(String::as_str))
    }

    /// Fails as [`Self::get`] does, and reads no profile.
    pub fn require(&self, name: &str) -> Result<(), InputError> {
        if self.names().any(|known| known == name) { Ok(()) } else { self.get(name).map(drop) }
    }

    pub fn get(&self, name: &str) -> Result<Profile, InputError> {
        if let Some((_, text)) = STOCK.iter().find(|(known, _)| *known == name && !self.own.contains_key(name)) {
            let mut profile: Profile = serde_json::from_str(text).expect(TESTED);
            self.managers.iter().filter(|_| name == "base").for_each(|manager| profile.include((*manager).clone()));
            self.agent.iter().filter(|_| name == "agents").for_each(|agent| profile.include(agent.clone()));
            return Ok(Profile { name: name.to_owned(), ..profile });
        }
        self.own.get(name).cloned().ok_or_else(|| {
            let fix = match nearest(name, self.names()) {
                _ if name == "auto" => {
                    "\"auto\" is for `wrap --profile`; a plan lists the profiles that it prints".into()
                }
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
