//! Gets the verdict on reading or changing a real path, and saves the old state before a change.

use super::closes::Closes;
use super::refused_anyway;
use super::resolve::Resolved;
use crate::call::Call;
use crate::ending::Ending;
use crate::enforcer::Enforcer;
use crate::process::{Identity, Tree, if_alive};
use crate::spec::Spec;
use nix::errno::Errno;
use policy::attempt::Operation;
use policy::files::{Change, FileRules, StepNames, Writable, by_products, calls, temporary};
use policy::pathset::is_within;
use policy::process::{private_to, read_foreign, write_proc};
use policy::verdict::{Denial, Rule, Verdict};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use undo::handle::{Handle, errno};
use undo::{TemporaryNames, UndoLog, remove_tree};
use walkdir::WalkDir;

pub struct Permits {
    enforcer: Arc<Enforcer>,
    tree: Tree,
    undo: Arc<Mutex<UndoLog>>,
    names: StepNames,
    temporary: Arc<Mutex<TemporaryNames>>,
    /// The names directly in `/tmp` that the present call has been allowed to make, replace or remove.
    claiming: Vec<PathBuf>,
    closes: Closes,
    /// What the present call has been allowed to change, outside scratch space.
    changing: Vec<PathBuf>,
    /// The scratch folders that the step has written in.
    scratch_folders: Vec<PathBuf>,
}

impl Permits {
    pub(super) fn new(enforcer: Arc<Enforcer>, tree: Tree, spec: &Spec<'_>) -> Self {
        let (undo, temporary) = (spec.undo.clone(), spec.temporary_names.clone());
        let (names, claiming, changing, scratch_folders) = Default::default();
        Self {
            enforcer,
            tree,
            closes: Closes::new(undo.clone()),
            undo,
            names,
            temporary,
            claiming,
            changing,
            scratch_folders,
        }
    }

    pub(super) fn undo(&self) -> MutexGuard<'_, UndoLog> {
        self.undo.lock().expect("no thread panics with the undo log")
    }

    pub(super) fn read(&self, call: &Call, operation: Operation, path: &Path) -> nix::Result<()> {
        let rules = self.enforcer.rules();
        let verdict = match private_to(path) {
            Some(pid) if pid != call.thread() && if_alive(self.tree.holds(pid))? == Some(false) => {
                read_foreign(operation, path, call.program().as_ref())
            }
            _ => match self.names.judge_read(&rules.files, operation, path) {
                denied if !denied.is_allowed() && self.is_temporary(path) => {
                    temporary::judge_own_read(&rules.files, path, denied)
                }
                verdict => verdict,
            },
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
        let verdict = self.judge(&self.enforcer.rules().files, change);
        self.enforce_and_save(call, change, verdict)
    }

    fn enforce_and_save(
        &mut self,
        call: &Call,
        change: Change<'_>,
        verdict: Verdict<Writable>,
    ) -> nix::Result<Writable> {
        if let Some(note) = calls::refused_anyway(&verdict)
            && let Some(errno) = refused_anyway::error_for(change)
        {
            return self.enforcer.enforce_quietly(call, note).and(Err(errno));
        }
        let was_stopped = matches!(verdict, Verdict::Stop(_));
        let (writable, path) = (self.enforcer.enforce_or(call, verdict, Writable::Granted)?, change.path);
        // A person may have granted the file that this name only stages, which makes the name provisional.
        if was_stopped {
            drop(self.judge(&self.enforcer.rules().files, change));
        }
        tracing::debug!(operation = %change.operation, target = %path.display(), ?writable, "allowed");
        match writable {
            Writable::Scratch => self.note_scratch(path),
            // It replaces no file, so it need not wait for those that were just closed.
            _ if change.is_folder && change.operation == Operation::Create => self.save_now(path)?,
            _ => self.save(path)?,
        }
        Ok(writable)
    }

    /// One end of a move of what is now at `source`. A protected folder comes and goes with the files that a plan names,
    /// so those are judged first, and the stop names one of them.
    pub(super) fn write_moved(&mut self, call: &Call, change: Change<'_>, source: &Path) -> nix::Result<Writable> {
        let rules = self.enforcer.rules();
        let verdict: Verdict<Writable> = self.judge(&rules.files, change);
        let is_protected_folder: bool = change.is_folder
            && matches!(verdict, Verdict::Stop(Denial { rule: Rule::Protected(_), .. }))
            && !rules.files.by_name.is_in_git_folder(&rules.files.places.workspace, change.path);
        if !is_protected_folder {
            return self.enforce_and_save(call, change, verdict);
        }
        let entries = WalkDir::new(source).follow_root_links(false).min_depth(1).into_iter().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_file()) {
            let path: PathBuf = change.path.join(entry.path().strip_prefix(source).map_err(|_| Errno::EINVAL)?);
            let file: Change<'_> = self.change_at(change.operation, &path, change.removes, false);
            self.write(call, Change { removes: change.removes, ..file })?;
        }
        // A person may have granted those files meanwhile.
        self.write(call, change)
    }

    /// For a file that the broker replaces with a copy of itself. False, and no attempt, if the step may not.
    pub(super) fn replace_quietly(&mut self, call: &Call, path: &Path) -> bool {
        let change = self.change_at(Operation::Write, path, true, false);
        self.judge(&self.enforcer.rules().files, change).is_allowed() && self.write(call, change).is_ok()
    }

    fn judge(&mut self, rules: &FileRules, change: Change<'_>) -> Verdict<Writable> {
        let (path, by_scope) = (change.path, self.names.judge_write(rules, change));
        if let Some(top) = temporary::top_of(rules, path).filter(|_| temporary::is_open(rules, change, &by_scope)) {
            // What a moved folder holds is judged before the folder has its new name.
            let is_own = (path != top && self.claiming.iter().any(|name| name == top)) || self.is_temporary(top);
            let is_new: bool = path.symlink_metadata().is_err();
            let verdict = temporary::judge_write(rules, Change { is_new, ..change }, top, is_own, by_scope);
            self.claiming.extend((path == top && verdict == Verdict::Allow(Writable::Scratch)).then(|| top.to_owned()));
            return verdict;
        }
        let was_outside_scope: bool = !by_scope.is_allowed();
        let is_own = || change.is_new || (self.undo().before.is_new(path) && !self.undo().is_foreign(path));
        let verdict = by_products::judge_write(rules, change, by_scope, is_own);
        if was_outside_scope && verdict.is_allowed() && change.is_new && change.is_folder {
            self.names.add_provisional(path);
        }
        verdict
    }

    /// Whether the path is, or lies beneath, a name in `/tmp` that the run made.
    pub(super) fn is_temporary(&self, path: &Path) -> bool {
        temporary::top_of(&self.enforcer.rules().files, path).is_some_and(|top| self.temporary().holds(top))
    }

    /// Whether the present call is about to make this name directly in `/tmp`.
    pub(super) fn is_new_temporary(&self, path: &Path) -> bool {
        self.claiming.iter().any(|name| name == path)
    }

    /// Whether this is a file that the run made in `/tmp` and has removed, as a shell does with a here-document.
    pub(super) fn was_temporary(&self, found: &Handle) -> bool {
        found.stat.st_nlink == 0 && self.temporary().held(found)
    }

    fn temporary(&self) -> MutexGuard<'_, TemporaryNames> {
        self.temporary.lock().expect("no thread panics with the temporary names")
    }

    /// Counts a name in a new folder as the step's own.
    pub(super) fn claim(&mut self, path: &Path) -> nix::Result<()> {
        self.undo().claim(path).map_err(errno)
    }

    pub(super) fn save(&mut self, path: &Path) -> nix::Result<()> {
        self.closes.catch_up();
        self.save_now(path)
    }

    fn save_now(&mut self, path: &Path) -> nix::Result<()> {
        let rules = self.enforcer.rules();
        let saved = self.undo().save_durably(path, &|other| rules.files.may_read(other));
        if let Err(error) = saved {
            let problem = format!("the old state of {} could not be saved for undo: {error}", path.display());
            self.enforcer.end(Ending::Broken(problem));
            return Err(Errno::EIO);
        }
        self.changing.push(path.to_owned());
        Ok(())
    }

    /// For a name that is granted, in a folder that the run made. `create` must fail if the name exists.
    pub(super) fn create<T>(&mut self, path: &Path, create: impl FnOnce() -> Option<T>) -> Option<T> {
        let made = self.undo().create_in_new_folder(path, create);
        made.inspect(|_| self.changing.push(path.to_owned()))
    }

    /// Call when a call has been carried out, and before it is answered.
    pub fn end_call(&mut self, succeeded: bool, opened: bool) {
        // After a failure the name may be another program's.
        for path in std::mem::take(&mut self.claiming).iter().filter(|_| succeeded) {
            // On a full disk the name is still known here, and only a crash would leave it behind.
            let _ = self.temporary().note(path);
        }
        self.changing.drain(..).for_each(|path| self.closes.after_change(&path, opened));
    }

    /// A script's next program starts when the last has closed its files, which makes this a sure time to see that.
    pub(super) fn before_program(&self) {
        self.closes.catch_up();
    }

    /// Undo does not cover scratch space, and says so of each folder that was written in.
    pub(super) fn note_scratch(&mut self, path: &Path) {
        if self.scratch_folders.iter().any(|known| is_within(path, known)) {
            return;
        }
        let rules = self.enforcer.rules();
        let folder: &Path = path.ancestors().filter(|above| rules.files.scratch.contains(above)).last().unwrap_or(path);
        if !rules.files.scratch.contains(folder) {
            return;
        }
        if !folder.starts_with(rules.private_folder()) {
            // On a full disk the step's own write matters more than this line of the summary.
            let _ = self.undo().note_uncovered(folder);
        }
        self.scratch_folders.push(folder.to_owned());
    }

    pub(super) fn write_proc(&self, call: &Call, path: &Path) -> nix::Result<()> {
        self.enforcer.enforce(call, write_proc(path, |pid| self.tree.holds(pid))?)
    }

    pub(super) fn begin_run(&mut self) {
        self.names.forget_provisional();
        self.scratch_folders.clear();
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
