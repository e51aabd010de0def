//! Judges what a step left behind, whatever route it took.

use super::protected::is_protected_name;
use super::{Change, FileRules};
use crate::attempt::{Breach, Operation};
use crate::plan::Action;
use std::ffi::OsString;
use std::path::Path;

/// What stands at a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Absent,
    File,
    Folder,
    Link,
    /// A FIFO or a socket.
    Special,
}

/// A name that differs from what it was when the run began.
#[derive(Clone, Copy, Debug)]
pub struct Effect<'a> {
    pub path: &'a Path,
    pub before: Entry,
    pub after: Entry,
}

impl Effect<'_> {
    pub fn action(&self) -> Action {
        match (self.before, self.after) {
            (Entry::Absent, _) => Action::Create,
            (_, Entry::Absent) => Action::Delete,
            _ => Action::Update,
        }
    }

    pub fn is_folder(&self) -> bool {
        self.after == Entry::Folder || (self.after == Entry::Absent && self.before == Entry::Folder)
    }
}

/// Judges many effects, a folder at a time where it can.
pub struct Effects<'a> {
    rules: &'a FileRules,
    /// The last folder, and whether all in it is granted.
    last: (OsString, bool),
}

impl<'a> Effects<'a> {
    pub fn new(rules: &'a FileRules) -> Self {
        Self { rules, last: (OsString::new(), false) }
    }

    /// Whether [`FileRules::net_effect`] passes it.
    pub fn allows(&mut self, effect: Effect<'_>) -> bool {
        let in_granted_folder = effect.path.parent().zip(effect.path.file_name()).is_some_and(|(folder, name)| {
            if self.last.0 != folder.as_os_str() {
                self.last = (folder.into(), self.rules.grants_all_in(folder));
            }
            self.last.1 && !is_protected_name(name)
        });
        in_granted_folder || self.rules.net_effect(effect).is_ok()
    }
}

impl FileRules {
    pub fn net_effect(&self, effect: Effect<'_>) -> Result<(), Breach> {
        let Effect { path, before, after } = effect;
        let action = effect.action();
        let planned = self.planned.actions(path);
        let scratch = self.scratch.contains(path);
        let protected = self.protects(path, scratch, action == Action::Delete);
        let plain = matches!(after, Entry::File | Entry::Absent) || after == before;
        // git writes its logs and messages through a link, and waits for ever on a FIFO.
        if matches!(after, Entry::Link | Entry::Special)
            && !scratch
            && self.by_name.is_in_git_folder(&self.places.workspace, path)
        {
            return Err(Breach::new(
                Operation::Link,
                path.display(),
                "git's own folder may hold only plain files and folders",
            ));
        }
        if after == Entry::Special
            && !scratch
            && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".git"))
        {
            return Err(Breach::new(Operation::Create, path.display(), "git would wait for ever to read it"));
        }

        let rewrites = action == Action::Update && planned.contains(&Action::Create);
        let by_step = (plain && (planned.contains(&action) || rewrites))
            || (action == Action::Delete && !protected && self.planned.deletes(path));
        let in_granted_folder = scratch
            || (self.granted.contains_all_in(path) && (plain || effect.is_folder()))
            || path.parent().is_some_and(|folder| self.granted.contains_all_in(folder));
        let by_scope = !protected && (in_granted_folder || (plain && self.granted.contains(path)));
        let appears_or_goes = effect.is_folder() && action != Action::Update;
        let on_the_way =
            appears_or_goes && (self.planned.ancestors.contains(path) || (!protected && self.leads_to_grant(path)));
        if (by_step || by_scope || on_the_way) && !self.is_hole(path) {
            return Ok(());
        }

        let (operation, rule) = match action {
            _ if !plain && !effect.is_folder() && (!planned.is_empty() || self.granted.contains(path)) => {
                return Err(Breach::new(
                    Operation::Link,
                    path.display(),
                    "a granted file must end as a plain file, not a link",
                ));
            }
            Action::Create if protected && self.is_other_repository(path) => {
                let (operation, is_folder) = (Operation::Create, effect.is_folder());
                let change = Change { operation, path, is_folder, is_new: true, removes: false, in_provisional: false };
                return Err(self.protected_breach(change));
            }
            Action::Create if planned.is_empty() => {
                (Operation::Create, "left behind: a temporary name must be gone when the step ends")
            }
            Action::Create => (Operation::Create, "no step creates this file"),
            Action::Delete => (Operation::Delete, "no step deletes this file"),
            _ => (Operation::Write, "no step updates this file"),
        };
        Err(Breach::new(operation, path.display(), rule).fixed_by(self.write_grant(path, action, effect.is_folder())))
    }
}
