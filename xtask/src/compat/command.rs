//! The entries of `commands.toml`.

use crate::shell::Result;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// Fills the user's home folder.
    pub home: String,
    pub workspace: BTreeMap<String, Workspace>,
    #[serde(rename = "group")]
    pub groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workspace {
    /// Makes the files and installs their tools. Runs once, with the network and no sandbox.
    pub prepare: String,
    /// The words of `.gitignore`.
    pub ignored: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub batch: u8,
    pub kind: String,
    pub workspace: String,
    /// Flags for `planlock wrap`.
    #[serde(default)]
    pub flags: String,
    /// Runs as nobody, with the system's programs alone.
    #[serde(default)]
    pub unprivileged: bool,
    commands: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Line(String),
    Detailed(Command),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Command {
    pub run: String,
    /// These come after the group's.
    pub flags: String,
    /// The folder that it starts in.
    pub from: String,
    /// Its status with no sandbox.
    pub status: i32,
    /// Why planlock is meant to give another result. It counts as a difference, and does not fail the task.
    pub differs: Option<String>,
}

pub fn table() -> Result<Table> {
    Ok(toml::from_str(include_str!("commands.toml"))?)
}

impl Group {
    /// Keeps the commands that have this text in them.
    pub fn keep_matching(&mut self, text: &str) {
        self.commands.retain(|(Entry::Line(run) | Entry::Detailed(Command { run, .. }))| run.contains(text));
    }

    pub fn commands(&self) -> impl Iterator<Item = Command> {
        self.commands.iter().map(|entry| {
            let command = match entry {
                Entry::Line(run) => Command { run: run.clone(), ..Command::default() },
                Entry::Detailed(command) => command.clone(),
            };
            Command { flags: format!("{} {}", self.flags, command.flags), ..command }
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_group_has_a_workspace() {
        let table = super::table().unwrap();
        assert!(table.groups.iter().all(|group| table.workspace.contains_key(&group.workspace)));
    }
}
