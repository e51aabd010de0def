//! `--profile auto`: the profiles that a workspace's files and a command call for.

use super::monorepo::markers;
use crate::error::Result;
use crate::project::Project;
use sandbox_profiles::profile::{Catalog, Profile};
use std::collections::BTreeMap;
use std::ffi::OsString;

pub const AUTO: &str = "auto";

/// Each profile's name, with the file or the program that calls for it.
pub fn pick(project: &Project, catalog: &Catalog, command: &[OsString]) -> Result<BTreeMap<String, String>> {
    let profiles: Vec<Profile> =
        catalog.names().map(|name| catalog.get(name)).collect::<std::result::Result<_, _>>()?;
    let mut picked = BTreeMap::new();
    for (file, name) in markers(project, &profiles) {
        let shown = file.strip_prefix(&project.root).unwrap_or(&file).display().to_string();
        picked.entry(name.to_owned()).or_insert(shown);
    }
    for program in programs_in(command) {
        for profile in profiles.iter().filter(|profile| profile.is_for(&program)) {
            picked.entry(profile.name.clone()).or_insert_with(|| program.clone());
        }
    }
    Ok(picked)
}

/// The command's own program, and those of a script that it gives to a shell.
fn programs_in(command: &[OsString]) -> Vec<String> {
    let words: Vec<String> = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let is_script_flag = |word: &str| word.starts_with('-') && word.ends_with('c');
    let scripts = words.windows(2).filter(|pair| is_script_flag(&pair[0])).map(|pair| &pair[1]);
    let commands = words.first().into_iter().chain(scripts).flat_map(|script| script.split([';', '&', '|', '(', '\n']));
    let programs = commands.filter_map(|line| line.split_whitespace().find(|word| !word.contains('=')));
    programs.filter_map(|path| path.rsplit('/').next()).map(str::to_owned).collect()
}
