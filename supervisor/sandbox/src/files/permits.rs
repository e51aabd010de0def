//! Gets the verdict on reading or changing a real path, and saves the old state before a change.

use super::resolve::Resolved;
use crate::call::Call;
use crate::ending::Ending;
use crate::enforcer::Enforcer;
use crate::process::{Identity, Tree, if_alive};
use nix::errno::Errno;
use policy::attempt::Operation;
use policy::files::{Change, StepNames, Writable};
use policy::process::{private_to, read_foreign, write_proc};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use undo::{UndoLog, remove_tree};

pub struct Permits {
    enforcer: Arc<Enforcer>,
    tree: Tree,
    undo: Arc<Mutex<UndoLog>>,
    names: StepNames,
}

impl Permits {
    pub(super) fn new(enforcer: Arc<Enforcer>, tree: Tree, undo: Arc<Mutex<UndoLog>>) -> Self {
        Self { enforcer, tree, undo, names: StepNames::default() }
    }

    pub(super) fn undo(&self) -> MutexGuard<'_, UndoLog> {
        self.undo.lock().expect("no thread panics with the undo log")
    }

    pub(super) fn read(&self, call: &Call, operation: Operation, path: &Path) -> nix::Result<()> {
        let verdict = match private_to(path) {
            Some(pid) if if_alive(self.tree.holds(pid))? == Some(false) => {
                read_foreign(operation, path, call.program().as_ref())
            }
            _ => self.names.judge_read(&self.enforcer.rules().files, operation, path),
        };
        self.enforcer.enforce(call, verdict)
    }

    pub fn change<'a>(&self, operation: Operation, place: &'a Resolved) -> Change<'a> {
        self.change_at(operation, &place.path, place.found.is_some(), place.is_folder())
    }

    pub(super) fn change_at<'a>(
        &self,
        operation: Operation,
        path: &'a Path,
        exists: bool,
        is_folder: bool,
    ) -> Change<'a> {
        // Tests make repositories and remove them. An old folder could be a submodule's, which git enters at once.
        let in_new_folder = || path.parent().is_some_and(|folder| self.undo().before.is_new(folder));
        let in_provisional = self.names.is_provisional(path) || (!exists && path.ends_with(".git") && in_new_folder());
        Change { operation, path, is_folder, is_new: !exists || in_provisional, removes: false, in_provisional }
    }

    /// Judges a change and, unless it is in scratch space, saves what it would overwrite.
    pub fn write(&mut self, call: &Call, change: Change<'_>) -> nix::Result<Writable> {
        let verdict = self.names.judge_write(&self.enforcer.rules().files, change);
        let (writable, path) = (self.enforcer.enforce_or(call, verdict, Writable::Granted)?, change.path);
        tracing::debug!(operation = %change.operation, target = %path.display(), ?writable, "allowed");
        if writable != Writable::Scratch
            && let Err(error) = self.undo().save(path)
        {
            let problem = format!("the old state of {} could not be saved for undo: {error}", path.display());
            self.enforcer.end(Ending::Broken(problem));
            return Err(Errno::EIO);
        }
        Ok(writable)
    }

    pub(super) fn write_proc(&self, call: &Call, path: &Path) -> nix::Result<()> {
        self.enforcer.enforce(call, write_proc(path, |pid| self.tree.holds(pid))?)
    }

    pub(super) fn forget(&mut self, path: &Path) {
        self.names.forget(path);
    }
}

impl Drop for Permits {
    /// What the step made in `/dev/shm` ends with it.
    fn drop(&mut self) {
        self.names.shared_memory().for_each(|path| drop(remove_tree(path)));
    }
}
