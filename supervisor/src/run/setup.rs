//! Makes a run ready for its first step, or for the one after a pause.

use super::grants::Grants;
use super::start::Admitted;
use super::{Options, Run, environment, preview};
use crate::error::{Context, Result};
use crate::git::ignore::is_rule_file;
use crate::paths::real;
use crate::state::{Journal, RunFolder};
use crate::terminal::Console;
use crate::workspace::Workspace;
use policy::case::fold;
use policy::pattern::Pattern;
use policy::plan::Action;
use policy::report::{Mode, Status};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

impl<'a> Run<'a> {
    pub(super) fn new(
        workspace: &'a Workspace,
        admitted: Admitted,
        folder: RunFolder,
        mut journal: Journal,
        options: &'a Options,
        (console, abi): (&'a Console, u8),
    ) -> Result<Self> {
        let Admitted { mode, document, plan_file, base_commit, settings, lock, .. } = admitted;
        let locks = [folder.hold()?, lock];
        journal.keep_secret(environment::secrets(&document.plan.scope));
        let (site, made) = match mode {
            Mode::Preview => preview::checkout(workspace, &folder, base_commit.as_deref().unwrap_or("HEAD"))?,
            _ => (workspace.clone(), None),
        };
        let mut grants = Grants::new(site, workspace, &settings, options.helper.as_deref())?;
        folder.note_private_folder(&grants.private.root)?;
        folder.keep_trust(&workspace.trust_in_force())?;
        grants.also_protected.extend(workspace.trust.signers.as_deref().map(real).map(Pattern::literal));
        if let Some(file) = &plan_file {
            let in_site = file
                .path
                .strip_prefix(&workspace.root)
                .map_or(file.path.clone(), |inside| grants.site.root.join(inside));
            grants.also_protected.extend([in_site.with_added_extension("sig"), in_site].map(Pattern::literal));
        }
        let mut run = Self {
            undo: Arc::new(Mutex::new(folder.undo_log(mode == Mode::Preview)?)),
            abi,
            workspace,
            options,
            console,
            mode,
            document,
            plan_file,
            command: None,
            settings,
            grants,
            folder,
            journal,
            locks,
            step: String::new(),
            finished: Default::default(),
            sandboxed_steps: 0,
            reads_unwatched: false,
            refused: Default::default(),
            violated: false,
            unjudged: false,
            before: None,
            for_review: Vec::new(),
            learned: None,
            keeper: None,
        };
        run.adopt_plan()?;
        if let Some(complaint) = made {
            run.for_review.extend(
                (!complaint.is_empty()).then(|| format!("the checkout may differ from yours, as a file was missing or stayed unfiltered; git said: {complaint}")),
            );
            run.bring_dependencies()?;
        }
        run.grants.furnish()?;
        Ok(run)
    }

    pub(super) fn adopt_plan(&mut self) -> Result<()> {
        let mut places = self.workspace.places(&self.document.plan)?;
        if self.mode == Mode::Preview {
            places = self.move_to_checkout(places);
        }
        let has_begun = !self.step.is_empty();
        let steered = has_begun && {
            let changes = self.undo().changes(&|_| false).at("compare files in", &self.grants.site.root)?;
            changes.iter().any(|change| is_rule_file(&change.path) || fold(&change.path).ends_with("index"))
        };
        self.grants.adopt(&self.document.plan, places, steered)?;
        // An amendment may open the repository's folder.
        if has_begun { self.note_repository() } else { Ok(()) }
    }

    pub(super) fn program_of(&mut self, command: &[OsString]) -> Result<PathBuf> {
        let rules = self.grants.rules(&self.document.plan.scope)?;
        Ok(self.grants.find_program(command.first().map_or("".as_ref(), |word| word.as_ref()), &rules.files))
    }

    /// Naming a program on the command line approves running that file.
    pub(super) fn with_command(&mut self, command: &[OsString]) -> Result<&mut Self> {
        let program = self.program_of(command)?;
        // A link in the workspace could lead anywhere.
        if program.is_file() && !program.starts_with(&self.grants.site.root) {
            self.grants.make_readable(real(&program));
        }
        self.command = Some((program, command.to_vec()));
        Ok(self)
    }

    /// Takes up a parked run's progress, and what a person has edited since.
    pub(super) fn pick_up(&mut self) -> Result<()> {
        let done = self
            .journal
            .report()
            .steps
            .into_iter()
            .filter(|step| step.status == Status::Pass && step.started_at.is_some());
        self.finished = done.map(|step| step.id).collect();
        self.sandboxed_steps = self
            .document
            .plan
            .steps
            .iter()
            .filter(|step| step.action == Action::Exec && self.finished.contains(&step.id))
            .count();
        let mut undo = self.undo();
        let edited = undo.later_edits(&self.folder.path).at("compare files with", &self.folder.path)?;
        edited.iter().try_for_each(|path| undo.keep_edit(path).at("save for undo", path))?;
        undo.unseal().at("reopen the undo data in", &self.folder.path)
    }
}
