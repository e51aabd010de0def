//! A stored preview that passed, opened to be delivered.

use super::History;
use crate::error::{Error, Result, exit};
use crate::git::Repository;
use crate::project::Project;
use crate::run::{Destination, Patch};
use crate::state::{Journal, RunFolder, Trust};
use policy::report::{Mode, Outcome, Report};
use std::fs::File;
use undo::Changed;

pub struct Previewed {
    /// Under the signers and the base branch that the run began under.
    pub project: Project,
    pub run: RunFolder,
    pub journal: Journal,
    pub report: Report,
    /// From the repository's root, in path order.
    pub changes: Vec<Changed>,
    _lock: File,
}

impl Previewed {
    pub fn open(project: &Project, id: &str) -> Result<Self> {
        let (run, lock) = (project.store.find_run(id)?, project.store.lock()?);
        let (journal, verified) = (run.journal()?, History::of(project).verify(id));
        let report = verified.or_else(|error| run.report().and_then(|it| require_passed(&it)).and(Err(error)))?;
        require_passed(&report)?;
        let changes = if report.changes.is_empty() { Vec::new() } else { Patch::of(&run).previewed_changes()? };
        let (began, asked) = (run.trust()?, project.trust.clone());
        let trust = Trust { signers: asked.signers.or(began.signers), base: asked.base.or(began.base) };
        Ok(Self { project: Project { trust, ..project.clone() }, run, journal, report, changes, _lock: lock })
    }

    pub fn destination(&self) -> Result<Destination<'_>> {
        Destination::new(&self.project, self.journal.plan(), &self.report)
    }

    /// The repository and the commit that the preview began from, unless either is gone.
    pub fn base(&self) -> Result<Option<(&Repository, String)>> {
        let Some((repository, base)) = self.project.repository.as_ref().zip(self.report.base_commit.as_ref()) else {
            return Ok(None);
        };
        Ok(repository.commit(base)?.map(|commit| (repository, commit)))
    }
}

pub fn damaged(path: &std::path::Path) -> Error {
    let problem = format!("the stored copy of {} is not what the preview made", path.display());
    Error::new(exit::VIOLATION, problem, "preview the plan again")
}

fn require_passed(report: &Report) -> Result<()> {
    let id = &report.run_id;
    match (report.result, report.mode) {
        (Outcome::Fail, _) => Err(Error::new(
            exit::VIOLATION,
            format!("run {id} failed, so it cannot be merged: {}", report.blocking.join("; ")),
            format!("see why with: planlock report {id}"),
        )),
        (Outcome::Parked, _) => Err(Error::new(
            exit::PARKED,
            format!("run {id} is parked"),
            format!("settle it, then: planlock resume {id}"),
        )),
        (_, Mode::Preview) => Ok(()),
        _ => Err(Error::usage(
            format!("run {id} was not a preview, so its changes were made in place"),
            "there is nothing to merge",
        )),
    }
}
