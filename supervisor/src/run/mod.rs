//! One run of a plan, from its first step to its verdict.

mod amend;
mod content;
mod departures;
mod environment;
mod grants;
mod inspection;
mod learn;
mod oversight;
pub mod patch;
mod preview;
mod private;
mod setup;
mod start;
mod steps;
mod verdict;

pub use inspection::Merge;
pub use learn::Learned;
pub use oversight::choose;

use crate::error::Result;
use crate::sandbox::Ending;
use crate::state::{Journal, RunFolder};
use crate::sys::Keeper;
use crate::terminal::Console;
use crate::undo::UndoLog;
use crate::workspace::{PlanFile, Settings, Workspace};
use grants::Grants;
use policy::plan::{Action, Document};
use policy::report::{Mode, Report, Status};
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

/// How to run a plan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Never ask, even on a terminal.
    pub unattended: bool,
    /// The planlock program to put on each step's `PATH`, for `ask` and `request`.
    pub helper: Option<PathBuf>,
    /// Refuse each attempt and let the step go on. The run still fails when the step ends. This is for
    /// testing the sandbox itself: the planlock program has no switch for it.
    pub keep_going: bool,
}

struct Run<'a> {
    workspace: &'a Workspace,
    options: &'a Options,
    console: &'a Console,
    mode: Mode,
    document: Document,
    /// Absent for `wrap`.
    plan_file: Option<PlanFile>,
    /// A wrapped program and its arguments, which run without a shell.
    command: Option<(PathBuf, Vec<OsString>)>,
    settings: Settings,
    grants: Grants,
    abi: u8,
    folder: RunFolder,
    journal: Journal,
    undo: Arc<Mutex<UndoLog>>,
    locks: [File; 2],
    /// The step that is running.
    step: String,
    finished: HashSet<String>,
    sandboxed_steps: usize,
    reads_unwatched: bool,
    /// Attempts that a person has refused; the same one is not asked about twice.
    refused: HashSet<String>,
    violated: bool,
    /// A step's calls or effects could not all be judged, so its changes may not stay.
    unjudged: bool,
    before: Option<inspection::Before>,
    /// For the report's `review`.
    for_review: Vec<String>,
    learned: Option<Learned>,
    /// The last step's, whose processes are dead. Reaping it later lets it exit while the run goes on.
    keeper: Option<Keeper>,
}

impl Run<'_> {
    fn undo(&self) -> MutexGuard<'_, UndoLog> {
        self.undo.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Whatever goes wrong on the way, the run gets a verdict.
    fn complete(&mut self) -> Result<Report> {
        let (ending, failure) = match self.note_repository().and_then(|()| self.run_steps()) {
            Ok(ending) => (ending, None),
            Err(error) => (Ending::Broken(error.problem.clone()), Some(error)),
        };
        let report = self.conclude(ending, failure.as_ref());
        failure.filter(|error| error.exit_code != crate::exit::FAILED).map_or(report, Err)
    }

    fn run_steps(&mut self) -> Result<Ending> {
        if self.violated {
            return Ok(Ending::Stopped);
        }
        // By index, since an amendment may add steps.
        for index in 0.. {
            let Some(step) = self.document.plan.steps.get(index) else { break };
            if self.finished.contains(&step.id) || (step.action != Action::Exec && step.content.is_none()) {
                continue;
            }
            if let Some(signal) = self.console.interruption() {
                return Ok(Ending::Interrupted(signal as i32));
            }
            let step = step.clone();
            match self.run_step(&step, index)? {
                Ending::Exited(0) => drop(self.finished.insert(step.id)),
                other => return Ok(other),
            }
        }
        self.check_criteria()
    }
}

fn status_of(ending: &Ending) -> (Status, Option<i32>) {
    match ending {
        Ending::Exited(0) => (Status::Pass, Some(0)),
        Ending::Exited(code) => (Status::Fail, Some(*code)),
        Ending::Parked => (Status::Parked, None),
        _ => (Status::Fail, None),
    }
}
