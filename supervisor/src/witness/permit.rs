//! What every file call shares: find the place, get the verdict, save the old state.

use super::Witness;
use super::call::Call;
use super::folders::EveryName;
use super::glance::split;
use super::resolve::{Named, Place, Unresolved};
use crate::sandbox::Ending;
use nix::errno::Errno;
use policy::attempt::Operation;
use policy::files::{Change, Refusal, Writable};
use std::path::Path;

pub const FOREIGN_PROCESS: &str = "belongs to a process outside the step";

impl Witness {
    pub(super) fn locate(&self, call: &Call, operation: Operation, named: &Named, follow: bool) -> nix::Result<Place> {
        match named.locate(call, self.tree, &self.glances, follow) {
            Ok(place) if crate::case::has_short_name(&place.path) => {
                self.forbid(call, operation, place.path.display(), "a short name stands for another; use the long one")
            }
            Ok(place) => Ok(place),
            Err(Unresolved::Foreign(link)) => self.forbid(call, operation, link.display(), FOREIGN_PROCESS),
            Err(Unresolved::Failed(errno @ (Errno::ENOENT | Errno::ENOTDIR))) => {
                self.harmless(call, operation, &self.glances.at(call, named)?.path, errno)
            }
            // The folder is closed to this user anyway, but the try still counts. A search along PATH does not.
            Err(Unresolved::Failed(Errno::EACCES)) if operation != Operation::Execute => {
                let path = self.glances.at(call, named)?.path;
                let verdict = self.referee.rules().files.read(Operation::Read, &path);
                verdict.or_else(|refusal| self.refuse(call, operation, &path, refusal)).and(Err(Errno::EACCES))
            }
            Err(Unresolved::Failed(Errno::ENAMETOOLONG)) => {
                self.noted(call, operation, named.path.display(), "its path is too long", Errno::ENAMETOOLONG)
            }
            Err(Unresolved::Failed(errno)) => Err(errno),
        }
    }

    /// A name, as opposed to a descriptor, may not be empty.
    pub(super) fn locate_name(
        &self,
        call: &Call,
        operation: Operation,
        named: &Named,
        follow: bool,
    ) -> nix::Result<Place> {
        if named.path.as_os_str().is_empty() { Err(Errno::ENOENT) } else { self.locate(call, operation, named, follow) }
    }

    /// A call that fails the same way with no sandbox. Outside scope it is counted.
    pub(super) fn harmless<T>(&self, call: &Call, operation: Operation, path: &Path, errno: Errno) -> nix::Result<T> {
        let files = &self.referee.rules().files;
        let in_scope = if operation.only_reads() {
            files.may_read(path)
        } else {
            files.scratch.contains(path) || files.granted.contains(path)
        };
        let rule = match errno {
            _ if in_scope => return Err(errno),
            Errno::EEXIST => "it exists already",
            Errno::ENOTEMPTY => "the folder is not empty",
            _ => "it does not exist",
        };
        self.noted(call, operation, path.display(), rule, errno)
    }

    /// `Ok` only if a person, or `learn`, allows the attempt after all.
    pub(super) fn refuse(&self, call: &Call, operation: Operation, path: &Path, refusal: Refusal) -> nix::Result<()> {
        match refusal {
            Refusal::Absent(rule) => self.noted(call, operation, path.display(), &rule, Errno::ENOENT),
            Refusal::Forbidden(rule) => self.noted(call, operation, path.display(), &rule, Errno::EACCES),
            Refusal::Stop(breach) => {
                self.referee.breach(call.caller(), policy::attempt::Breach { operation, ..breach })
            }
        }
    }

    pub(super) fn change<'a>(&self, operation: Operation, place: &'a Place) -> Change<'a> {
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
        let in_new_folder = || path.parent().is_some_and(|folder| self.undo().is_new(folder));
        let in_provisional = (!self.provisional.is_empty()
            && path.ancestors().any(|above| self.provisional.contains(above)))
            || (!exists && path.ends_with(".git") && in_new_folder());
        Change { operation, path, is_folder, is_new: !exists || in_provisional, removes: false, in_provisional }
    }

    /// Judges a change and, unless it is in scratch space, saves what it would overwrite.
    pub(super) fn permit(&mut self, call: &Call, change: Change<'_>) -> nix::Result<Writable> {
        let rules = self.referee.rules();
        let writable = match rules.files.write(change) {
            Ok(writable) => writable,
            Err(_) if self.claims_shared_memory(change.path, change.is_new) => Writable::Scratch,
            Err(refusal) => self.refuse(call, change.operation, change.path, refusal).map(|()| Writable::Granted)?,
        };
        // A folder on the way to a planned file does not make all that is put in it provisional.
        if writable == Writable::Provisional
            && change.is_new
            && !(change.is_folder && rules.files.is_on_the_way(change.path))
        {
            self.provisional.insert(change.path.to_owned());
        }
        if writable != Writable::Scratch {
            let saved = self.undo().save(change.path);
            if let Err(error) = saved {
                self.referee.end(Ending::Broken(format!(
                    "the old state of {} could not be saved for undo: {error}",
                    change.path.display()
                )));
                return Err(Errno::EIO);
            }
        }
        Ok(writable)
    }

    /// Process pools keep semaphores in `/dev/shm`. A step may use the names that it makes there, and no others.
    pub(super) fn claims_shared_memory(&mut self, path: &Path, is_new: bool) -> bool {
        let Some(top) = path.ancestors().find(|above| above.parent() == Some(Path::new("/dev/shm"))) else {
            return false;
        };
        if is_new && top == path {
            self.shared_memory.insert(path.to_owned());
        }
        self.shared_memory.contains(top)
    }

    /// Whether the wall itself lets the step make, change or remove this name.
    pub(super) fn wall_writes(&self, call: &Call, named: &Named, follow: bool) -> bool {
        self.glances.at(call, named).is_ok_and(|glance| {
            (!follow && self.in_folder_of(&glance, EveryName::Scratch))
                || (split(&glance.path).is_some_and(|(folder, _)| self.reach.writes(folder))
                    && matches!(glance.exists(follow), Ok(()) | Err(Errno::ENOENT)))
        })
    }
}
