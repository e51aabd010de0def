//! Running one step, and judging what it left behind.

use super::{Run, status_of};
use crate::error::{Context, Result, exit};
use crate::sandbox::{self, Desk, Ending, Job, Overseer, Ruling};
use crate::undo::{State, put};
use policy::attempt::{Caller, Operation};
use policy::files::{Change, Effects, Refusal, target_path};
use policy::plan::{Action, Step};
use policy::report::{CommandEvidence, Event};
use policy::scope::{Reads, Scope};
use sha2::{Digest, Sha256};
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

const SHELL: &str = "/bin/sh";

impl Run<'_> {
    pub(super) fn run_step(&mut self, step: &Step, index: usize) -> Result<Ending> {
        self.step.clone_from(&step.id);
        self.journal.record(Event::StepStarted { step: step.id.clone() });
        self.journal.flush()?;
        let ending = match &step.content {
            Some(content) => self.write_content(step, content)?,
            None => self.execute(
                &step.target,
                format!("[{}] {} of {}: {}", step.id, index + 1, self.document.plan.steps.len(), step.target),
            )?,
        };
        let (status, exit_code) = status_of(&ending);
        self.journal.record(Event::StepEnded { step: step.id.clone(), status, exit_code });
        Ok(ending)
    }

    /// An unmet criterion does not end this: the verdict names each one.
    pub(super) fn check_criteria(&mut self) -> Result<Ending> {
        for criterion in self.document.plan.acceptance.clone() {
            self.step.clone_from(&criterion.id);
            let ending = self.execute(&criterion.command, format!("[{}] {}", criterion.id, criterion.description))?;
            let (status, exit_code) = status_of(&ending);
            self.journal.record(Event::CriterionChecked(CommandEvidence {
                step: criterion.id,
                command: criterion.command,
                status,
                exit_code,
            }));
            if !matches!(ending, Ending::Exited(_)) {
                return Ok(ending);
            }
        }
        Ok(Ending::Exited(0))
    }

    /// The scope of the step or criterion that is running.
    pub(super) fn scope(&self) -> Scope {
        let plan = &self.document.plan;
        let own = plan.steps.iter().filter(|step| step.scope.is_some()).find(|step| step.id == self.step);
        own.map_or_else(|| plan.scope.clone(), |step| step.scope_within(&plan.scope))
    }

    fn execute(&mut self, line: &str, progress: String) -> Result<Ending> {
        let (scope, undo) = (self.scope(), self.undo.clone());
        self.grants.make_folders(&scope, &mut undo.lock().unwrap_or_else(std::sync::PoisonError::into_inner))?;
        let granted = self.grants.rules(&scope)?;
        let environment = self.grants.environment(&scope, &granted.files)?;
        let (program, arguments): (PathBuf, Vec<OsString>) = match &self.command {
            Some(command) => command.clone(),
            None => (SHELL.into(), ["sh", "-c", line].map(OsString::from).into()),
        };
        let (rules, wider_wall) = if self.learned.is_some() { self.learning_rules(&granted)? } else { (granted, None) };
        let locks =
            self.locks.iter().map(|lock| lock.try_clone().at("hold", &self.folder.path)).collect::<Result<Vec<_>>>()?;
        let (step, console) = (self.step.clone(), self.console);
        self.reads_unwatched |= rules.files.reads != Reads::Stop;
        let job = Job {
            step: &step,
            program: &program,
            arguments: &arguments,
            environment: &environment,
            rules,
            wider_wall,
            abi: self.abi,
            undo,
            locks: &locks.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
            progress: self.plan_file.is_some().then_some(progress),
        };
        let finished =
            sandbox::run(job, console, self).inspect_err(|error| self.unjudged |= error.exit_code == exit::FAILED)?;
        self.keeper = Some(finished.keeper);
        self.sandboxed_steps += 1;
        self.unjudged |= matches!(finished.ending, Ending::Unjudged(_));
        if !finished.notes.is_empty() {
            self.journal.record(Event::Noted { notes: finished.notes });
        }
        if !finished.hosts.is_empty() {
            self.journal.record(Event::Reached { hosts: finished.hosts, entries_used: finished.entries_used });
        }
        if let Some(learned) = &mut self.learned {
            learned.programs.extend(finished.programs);
            return Ok(finished.ending);
        }
        if self.violated {
            Ok(Ending::Stopped)
        } else {
            let caller = Caller { program: program.display().to_string(), command_line: line.to_owned() };
            self.judge_effects(finished.ending, caller).inspect_err(|_| self.unjudged = true)
        }
    }

    fn judge_effects(&mut self, ending: Ending, caller: Caller) -> Result<Ending> {
        let rules = self.grants.rules(&self.scope())?;
        let touched = self.undo().take_touched();
        let mut effects = Effects::new(&rules.files);
        let changes = self
            .undo()
            .changes_among(&touched, &|path| rules.files.scratch.contains(path), |effect| !effects.allows(effect))
            .at("compare files in", &self.grants.site.root)?;
        let mut put_back: Option<PathBuf> = None;
        for change in changes {
            let is_marker = rules.files.allows_empty(&change.path) && change.after.is_empty_file();
            if is_marker || put_back.as_ref().is_some_and(|above| change.path.starts_with(above)) {
                continue;
            }
            // Each time anew, since the last one may have been amended.
            let Err(breach) = self.grants.rules(&self.scope())?.files.net_effect(change.effect()) else { continue };
            // A step that was cut short could not tidy up, so its leftovers are no attempt.
            let ruling = if matches!(ending, Ending::Exited(_)) {
                self.attempt(caller.clone(), breach, &mut Desk::new(self.console, None))
            } else {
                Ruling::Refuse
            };
            match ruling {
                Ruling::Allow => {}
                Ruling::Refuse => {
                    self.undo().restore_path(&change.path).at("put back", &change.path)?;
                    put_back = Some(change.path).filter(|_| change.before == State::Absent);
                }
                Ruling::End(ending) => return Ok(ending),
            }
        }
        Ok(if self.violated { Ending::Stopped } else { ending })
    }

    fn write_content(&mut self, step: &Step, content: &str) -> Result<Ending> {
        let path = target_path(&self.grants.site.root, &step.target);
        let before = State::of(&path).at("read", &path)?;
        let change = Change {
            operation: Operation::Write,
            path: &path,
            is_folder: false,
            is_new: before == State::Absent,
            removes: false,
            in_provisional: false,
        };
        if let Err(Refusal::Stop(breach)) = self.grants.rules(&self.scope())?.files.write(change) {
            self.violation(
                Caller { program: "planlock".to_owned(), command_line: format!("{} {}", step.action, step.target) },
                breach,
            );
            return Ok(Ending::Stopped);
        }
        let mask = crate::process::Status::of(std::process::id() as i32)
            .at("read", "/proc/self/status".as_ref())?
            .umask()
            .unwrap_or(0o022);
        let mode = match (before, step.action) {
            (State::File { mode, .. }, _) => mode,
            (State::Absent, Action::Create) => 0o666 & !mask,
            _ => {
                return Ok(Ending::Broken(format!(
                    "step {} cannot {} {}: there is no plain file of that name",
                    step.id, step.action, step.target
                )));
            }
        };
        let staged = self.folder.path.join("content");
        std::fs::write(&staged, content).at("write", &staged)?;
        let missing: Vec<&Path> =
            path.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err()).collect();
        let folders = missing.into_iter().rev().map(|folder| (folder, State::Folder { mode: 0o777 & !mask }));
        for (path, state) in
            folders.chain([(path.as_path(), State::File { mode, sha256: hex::encode(Sha256::digest(content)) })])
        {
            self.undo().save(path).at("save for undo", path)?;
            put(path, &state, Some(&staged)).at("write", path)?;
        }
        self.undo().take_touched();
        std::fs::remove_file(&staged).at("remove", &staged).map(|()| Ending::Exited(0))
    }
}
