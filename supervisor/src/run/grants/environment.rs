//! A step's variables: nothing but what its scope and profiles name.

use super::locations::Locations;
use super::passed_in;
use crate::relocation::Relocation;
use crate::tool::DEFAULT_PATH;
use policy::files::FileRules;
use policy::scope::Scope;
use policy::variables::Selection;
use sandbox_profiles::profile::{Profile, without_credentials};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub struct Environment<'a> {
    pub(super) locations: &'a Locations,
}

impl Environment<'_> {
    pub fn variables(&self, scope: &Scope, profiles: &[Profile], files: &FileRules) -> BTreeMap<OsString, OsString> {
        let Locations { machine, private, .. } = self.locations;
        // What a profile sets keeps a tool inside the scope, so only a name overrules it, and no pattern.
        let mut variables: BTreeMap<OsString, OsString> = passed_in::selected(scope, Selection::Matched).collect();
        for listed in profiles.iter().flat_map(|profile| &profile.env) {
            let passed =
                listed.pass.iter().filter_map(|name| Some((name, without_credentials(machine.environment.get(name)?))));
            let set = listed.set.iter().filter_map(|(name, value)| Some((name, machine.text(value)?)));
            variables.extend(passed.chain(set).map(|(name, value)| (name.into(), value.into())));
        }
        variables.extend(passed_in::selected(scope, Selection::Named));
        let path = std::env::join_paths(self.search_path(files)).unwrap_or_else(|_| DEFAULT_PATH.into());
        variables.extend([
            ("PATH".into(), path),
            ("HOME".into(), private.home().into()),
            ("TMPDIR".into(), private.tmp().into()),
        ]);
        variables.into_iter().map(|(name, value)| (name, self.relocated(value))).collect()
    }

    /// In a preview, `PATH`, `VIRTUAL_ENV` and the like name the checkout, unless only the real tree has the thing.
    fn relocated(&self, value: OsString) -> OsString {
        let Some((real, copy)) = self.locations.repositories() else { return value };
        let relocation = Relocation { from: &real.root, to: &copy.root };
        let moved = |path: PathBuf| relocation.path(&path).filter(|own| own.exists() || !path.exists()).unwrap_or(path);
        std::env::join_paths(std::env::split_paths(&value).map(moved)).unwrap_or(value)
    }

    /// Folders outside scope go last. A version manager's shim then does not shadow the system's program, and a
    /// program that is only there still stops the run by name.
    fn search_path(&self, files: &FileRules) -> Vec<PathBuf> {
        let (inside, outside): (Vec<_>, Vec<_>) =
            self.locations.path_folders.iter().partition(|(folder, real)| folder.is_relative() || files.may_read(real));
        let given = inside.into_iter().chain(outside).map(|(folder, _)| folder.clone());
        [self.locations.private.root.clone()].into_iter().chain(given).collect()
    }

    /// Where a wrapped command's first word leads.
    pub fn find_program(&self, word: &Path, files: &FileRules) -> PathBuf {
        if word.components().count() > 1 {
            return self.locations.workdir.root.join(word);
        }
        let candidates =
            self.search_path(files).into_iter().map(|folder| self.locations.workdir.root.join(folder).join(word));
        let is_program =
            |file: &PathBuf| file.is_file() && nix::unistd::access(file, nix::unistd::AccessFlags::X_OK).is_ok();
        candidates.into_iter().find(is_program).unwrap_or_else(|| self.locations.private.root.join(word))
    }
}
