//! Remembers what each protected path held, and what has passed there, through one run.

use super::branches::Branches;
use super::content::content_at;
use super::judge::{Judge, Proposal, branch_with};
use super::summary::{self, Passed, Summary};
use crate::paths::real;
use crate::plan_file::PlanFile;
use crate::project::Project;
use crate::run::baseline::Baseline;
use egress::lock;
use policy::attempt::Caller;
use policy::config::FILE_NAME;
use policy::files::for_git;
use policy::files::vetting::{self, Content, Objection, Vetted};
use policy::verdict::Denial;
use sandbox::{Rules, Vetter};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use undo::{Changed, TemporaryNames, UndoLog};

pub struct GitVetter {
    workdir: Project,
    state: Mutex<State>,
}

struct State {
    judge: Judge,
    seen: BTreeMap<PathBuf, Seen>,
}

struct Seen {
    first: Content,
    /// The last content that passed, or `first`. A removal leaves it as it was.
    last: Content,
    why: Passed,
    /// Every change from `first` to `last` was vetted. A new repository's files are written freely at first.
    is_continuous: bool,
}

impl Seen {
    fn new(first: Content) -> Self {
        Self { last: first.clone(), first, why: Passed::Quietly, is_continuous: true }
    }
}

impl GitVetter {
    pub fn new(workdir: &Project, plan: Option<&PlanFile>, is_preview: bool) -> Self {
        let at_the_top =
            [&workdir.root, workdir.top()].into_iter().flat_map(|top| [FILE_NAME, ".planlock"].map(|it| top.join(it)));
        let plan = plan.into_iter().flat_map(|plan| [plan.path.clone(), plan.path.with_added_extension("sig")]);
        let others = [workdir.profiles_folder()].into_iter().chain(workdir.trust.signers.as_deref().map(real));
        let own_files: Vec<PathBuf> = at_the_top.chain(plan).chain(others).collect();
        let state = State { judge: Judge::new(workdir, own_files, is_preview), seen: BTreeMap::new() };
        Self { workdir: workdir.clone(), state: state.into() }
    }

    /// For a step that goes on in another run.
    pub fn take_over(&self, new: Self) {
        *self.state() = new.state.into_inner().unwrap_or_else(PoisonError::into_inner);
    }

    /// Call before a step may write the repository.
    pub fn note_branches(&self, baseline: &Baseline) {
        let note = |repository| Branches::new(repository, baseline.head.as_deref(), &baseline.references);
        self.state().judge.branches = self.workdir.repository.as_ref().map(note);
    }

    /// A worktree may lie under one of these.
    pub fn share(&self, temporary_names: Arc<Mutex<TemporaryNames>>) {
        self.state().judge.temporary_names = Some(temporary_names);
    }

    /// For `learn`, whose command changes the settings before any change is judged. If git fails here, it fails then too.
    pub fn note_settings(&self) {
        drop(self.state().judge.settings.templates());
    }

    /// Judges what a step left at a path that is protected, or that git has come to run.
    pub fn vet_left(&self, rules: &Rules, change: &Changed, undo: &UndoLog) -> Vetted {
        let path: &Path = &change.path;
        let first = match &change.before {
            undo::State::Absent => Content::Absent,
            undo::State::Link { target } => Content::Link(target.clone()),
            undo::State::File { mode, .. } => {
                let saved = content_at(&undo.before.old_content(path).ok_or_else(Objection::default)?)?;
                Content::File { bytes: saved.bytes().unwrap_or_default().to_vec(), is_executable: mode & 0o111 != 0 }
            }
            _ => Content::Folder,
        };
        self.vet_since(rules, path, first, path.parent().is_some_and(|folder| undo.before.is_new(folder)))
    }

    /// Judges what stands at a path that held `first` when the run began.
    pub fn vet_since(&self, rules: &Rules, path: &Path, first: Content, in_new_folder: bool) -> Vetted {
        let (state, next) = (&mut *self.state(), content_at(path)?);
        match state.seen.get(path).filter(|seen| seen.is_continuous && seen.first == first) {
            Some(Seen { last, why: Passed::Settings(_), .. }) if *last == next => {
                return state.judge.settings.judge_again(&rules.files, path, &next);
            }
            Some(seen) if seen.last == next && !matches!(seen.why, Passed::ForNow) => return Ok(()),
            Some(_) => {}
            None => drop(state.seen.insert(path.to_owned(), Seen::new(first))),
        }
        state.pass(rules, path, &next, |proposal| Proposal { is_final: true, in_new_folder, ..proposal })
    }

    /// Lifts the denial of what a step left, or says more exactly what is wrong with it.
    pub fn review(&self, rules: &Rules, change: &Changed, undo: &UndoLog, denial: Denial) -> Option<Denial> {
        let was_seen = self.state().seen.contains_key(&change.path);
        if !vetting::applies_to(&rules.files, &change.path) || !(was_seen || denial.rule.is_protection()) {
            return Some(denial);
        }
        let is_folder = change.effect().is_folder() && denial.rule.is_protection();
        let stop = if is_folder { denial } else { for_git::protected_effect(&rules.files, change.effect()) };
        vetting::verdict(stop, self.vet_left(rules, change, undo)).into_stop()
    }

    /// Whether the run has only checked out a branch that held this file, as it is now, when the run began.
    pub fn is_checked_out(&self, path: &Path) -> bool {
        let held = self.state().judge.branches.as_mut().and_then(|branches| branches.held_by_checkout(path).ok());
        held.zip(content_at(path).ok()).is_some_and(|(held, now)| branch_with(&held, &now, &now).is_ok())
    }

    pub fn took_from_branches(&self) -> bool {
        self.state().seen.values().any(|seen| matches!(seen.why, Passed::Held(_)))
    }

    pub fn summary(&self, changes: &[Changed]) -> Summary {
        let State { judge, seen } = &mut *self.state();
        let passed =
            changes.iter().filter_map(|change| seen.get(&change.path).map(|it| (&*change.path, &it.last, &it.why)));
        summary::of(passed, &mut judge.settings, &self.workdir.root)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Vetter for GitVetter {
    fn may_take_a_file(&self, rules: &Rules, path: &Path) -> bool {
        let State { judge, seen } = &mut *self.state();
        // `git stash -u` takes an untracked file away, and may bring it back.
        let was_removed = seen.get(path).is_some_and(|seen| seen.first.bytes().is_some()) && !path.exists();
        was_removed || judge.may_take_a_file(&rules.files, path)
    }

    fn vet(&self, rules: &Rules, path: &Path, next: &Content, caller: &Caller) -> Vetted {
        let (state, on_disk) = (&mut *self.state(), content_at(path)?);
        let seen = state.seen.entry(path.to_owned()).or_insert_with(|| Seen::new(on_disk.clone()));
        if on_disk != Content::Absent && on_disk != seen.last {
            // In the repository's own folder, only a person can have changed it meanwhile.
            seen.is_continuous &= self.workdir.repository.as_ref().is_some_and(|own| own.holds_metadata(path));
            seen.last = on_disk;
        }
        let by_git = Path::new(&caller.program).ends_with("git");
        state.pass(rules, path, next, |proposal| Proposal { by_git, ..proposal })
    }
}

impl State {
    fn pass(
        &mut self,
        rules: &Rules,
        path: &Path,
        next: &Content,
        fill: impl Fn(Proposal<'_>) -> Proposal<'_>,
    ) -> Vetted {
        let seen = self.seen.get_mut(path).ok_or_else(Objection::default)?;
        let (first, now) = (&seen.first, &seen.last);
        let proposal = Proposal { path, first, now, next, is_final: false, by_git: false, in_new_folder: false };
        seen.why = self.judge.judge(rules, fill(proposal))?;
        if *next != Content::Absent {
            seen.last = next.clone();
        }
        Ok(())
    }
}
