//! A preview is judged in its checkout. The real tree has other settings, links and repositories, so a merge is judged again.

use super::{executed, uncovered};
use crate::error::{Error, Result, exit};
use crate::project::Project;
use crate::run::grants::{Protected, by_name};
use crate::state::rules_before;
use policy::files::{FileRules, Planned, for_git};
use policy::plan::Plan;
use policy::verdict::Denial;
use policy::widening::Places;
use std::sync::Arc;
use undo::{Changed, UndoLog};

pub struct Merge<'a> {
    project: &'a Project,
    files: FileRules,
    changes: &'a [Changed],
}

impl<'a> Merge<'a> {
    /// Call before anything is written.
    pub fn admit(project: &'a Project, plan: &Plan, changes: &'a [Changed]) -> Result<Self> {
        let protected = Protected::of_workspace(project)?;
        let files = FileRules {
            places: Places { workspace: project.root.clone(), home: project.home.clone(), ..Places::default() },
            planned: Arc::new(Planned::new(plan, &project.root)),
            by_name: by_name(project),
            ..FileRules::default()
        };
        let is_barred = |change: &&Changed| {
            let path = &change.path;
            let by_link = change.after.entry() == policy::files::Entry::Link && protected.paths.has_base_below(path);
            by_link
                || (!change.effect().is_folder()
                    && protected.paths.contains(path)
                    && files.planned.actions(path).is_empty())
        };
        match changes.iter().find(is_barred) {
            Some(change) => {
                Err(refuse(for_git::protected_content(&change.path, protected.why(&change.path).map(str::to_owned))))
            }
            None => Ok(Self { project, files, changes }),
        }
    }

    /// Call once the files are in place.
    pub fn confirm(&self, undo: &UndoLog) -> Result<()> {
        executed::first(self.project, &self.files, self.changes, undo)?.map(refuse).map_or(Ok(()), Err)?;
        let Some(repository) = &self.project.repository else { return Ok(()) };
        let old_rules = rules_before(self.changes, undo)?;
        uncovered::files(repository, &old_rules, self.changes, |_| false)?.map_err(refuse)?;
        self.project.store.ignore_record(repository).add(old_rules, Vec::new())
    }
}

fn refuse(Denial { target, rule, .. }: Denial) -> Error {
    Error::new(
        exit::VIOLATION,
        format!("{target}: {rule}"),
        "take that out of the plan, or name the file in a step, and preview it again",
    )
}
