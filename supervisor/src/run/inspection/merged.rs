//! A preview is judged in its checkout. The real tree has other settings, links and edits, so a merge is judged again.

use super::destination::{Destination, refuse, require_no_widening};
use super::{executed, uncovered};
use crate::error::{Context, Result};
use crate::run::content::MOST_READ;
use crate::state::rules_before;
use policy::files::{Entry, for_git};
use undo::handle::read_plain;
use undo::{Changed, UndoLog};

pub struct Merge<'a> {
    destination: &'a Destination<'a>,
    changes: &'a [Changed],
}

impl<'a> Merge<'a> {
    /// Call before anything is written.
    pub fn admit(destination: &'a Destination<'a>, changes: &'a [Changed]) -> Result<Self> {
        let Destination { protected, files, .. } = destination;
        let is_barred = |change: &&Changed| {
            let path = &change.path;
            let by_link = change.after.entry() == Entry::Link && protected.paths.has_base_below(path);
            by_link
                || (!change.effect().is_folder()
                    && protected.paths.contains(path)
                    && files.planned.actions(path).is_empty())
        };
        match changes.iter().find(is_barred) {
            Some(change) => {
                Err(refuse(for_git::protected_content(&change.path, protected.why(&change.path).map(str::to_owned))))
            }
            None => Ok(Self { destination, changes }),
        }
    }

    /// Call once the files are in place, since a link is judged by what it leads to.
    pub fn confirm(&self, undo: &UndoLog) -> Result<()> {
        let Destination { project, files, .. } = self.destination;
        executed::first(project, files, self.changes, undo, &|_| false)?.map(refuse).map_or(Ok(()), Err)?;
        let Some(repository) = &project.repository else { return Ok(()) };
        let (mut review, old_rules) = (self.destination.review(), rules_before(self.changes, undo)?);
        for change in self.changes {
            let head = read_plain(&change.path, MOST_READ).at("read", &change.path)?.unwrap_or_default();
            review.read_change(change, &head, undo, files).at("read", &change.path)?;
        }
        let uncovered = uncovered::files(repository, &old_rules, self.changes, |path| review.watches(path))?;
        for path in uncovered.map_err(refuse)? {
            review.read(&path, None, read_plain(&path, MOST_READ).at("read", &path)?.as_deref());
        }
        require_no_widening(review)?;
        project.store.ignore_record(repository).add(old_rules, Vec::new())
    }
}
