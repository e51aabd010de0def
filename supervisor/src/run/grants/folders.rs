//! Granted folders that do not exist yet.

use super::rules::Grants;
use crate::error::{Context, Result};
use crate::paths::real;
use policy::scope::{Scope, entries};
use std::path::PathBuf;
use undo::UndoLog;

/// Scratch folders that planlock made, each with whether the plan asked for it.
#[derive(Default)]
pub struct MadeFolders(Vec<(PathBuf, bool)>);

impl MadeFolders {
    /// Makes the granted folders that are missing.
    pub fn make(&mut self, grants: &Grants, scope: &Scope, undo: &mut UndoLog) -> Result<()> {
        let rules = grants.rules(scope)?;
        let asked = entries(&scope.write)
            .iter()
            .filter(|entry| entry.ends_with('/'))
            .map(|entry| (grants.places().pattern(entry), true));
        let profiles = grants.profiles_of(scope)?;
        let expected = profiles.iter().flat_map(|profile| &profile.write).filter(|write| {
            write.made_if.as_ref().is_some_and(|file| grants.locations.workdir.root.join(file).exists())
        });
        let expected =
            expected.flat_map(|write| grants.locations.patterns(&write.paths)).map(|pattern| (pattern, false));
        for (pattern, asked) in asked.chain(expected).collect::<Vec<_>>() {
            let (folder, scratch) = (&pattern.base, rules.files.scratch.contains(&pattern.base));
            let barred =
                rules.files.is_hole(folder) || rules.files.is_protected(folder, scratch) || real(folder) != *folder;
            if pattern.is_glob() || barred {
                continue;
            }
            for missing in folder
                .ancestors()
                .take_while(|above| above.symlink_metadata().is_err())
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
            {
                if !scratch || undo.before.is_new(missing) {
                    undo.save(missing).at("save for undo", missing)?;
                }
                match std::fs::create_dir(missing) {
                    // The toolchain may not need it, and a read-only workspace is no error.
                    Err(_) if !asked => break,
                    result => result.at("create", missing)?,
                }
                self.0.extend((scratch || !asked).then(|| (missing.to_owned(), asked)));
            }
        }
        Ok(())
    }

    /// Removes the folders that planlock made and nobody used.
    pub fn remove_unused(&self, undoing: bool) {
        for (folder, _) in self.0.iter().rev().filter(|(_, asked)| undoing || !asked) {
            let _ = std::fs::remove_dir(folder);
        }
    }
}
