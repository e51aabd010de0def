//! The work of a preview that cannot be merged, kept before its checkout goes.

use super::agreement::Agreement;
use super::recorder::Recorder;
use crate::undoing;
use policy::files::Entry;
use policy::report::UndoReport;
use std::path::PathBuf;
use undo::{Fate, Plan, Undone};

/// Each file is kept under the name that it would have in the real workspace.
pub fn keep_previewed(agreement: &Agreement, recorder: &Recorder) -> UndoReport {
    let (mut log, project, mut undone) = (recorder.undo(), agreement.project(), Undone::default());
    let plan = Plan::while_running(&log, agreement.workdir().top());
    for (path, step) in &plan.steps {
        let real: PathBuf = project.top().join(path.strip_prefix(agreement.workdir().top()).unwrap_or(path));
        let is_work = matches!(step.now.state.entry(), Entry::File | Entry::Link) && step.now.state != step.saved.state;
        if is_work && let Err(error) = log.kept.take(path, &real, &step.now.state) {
            undone.fates.insert(real, Fate::Noted(format!("of the preview could not be kept: {error}")));
        }
    }
    undoing::report(project, &Undone { kept: log.kept.names(), ..undone })
}
