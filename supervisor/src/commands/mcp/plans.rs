//! The plan files that an agent may name, read and write.

use crate::error::{Context, Error, Result, exit};
use crate::paths::real;
use crate::plan_file::PlanFile;
use crate::project::Project;
use crate::review::{Proposal, presentation};
use crate::user::quoted;
use egress::lock;
use policy::plan::{Answer, Document};
use policy::render;
use policy::report::Outcome;
use std::collections::HashSet;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

pub struct Plans {
    pub project: Project,
    /// The digests of this session's proposals, which a later one may replace.
    proposed: Mutex<HashSet<String>>,
}

impl Plans {
    pub fn new(project: Project) -> Self {
        Self { project, proposed: Mutex::default() }
    }

    pub fn existing(&self, path: &str) -> Result<PathBuf> {
        Some(self.locate(path)?)
            .filter(|file| file.is_file())
            .ok_or_else(|| Error::usage(format!("there is no plan file {path}"), "name one, or propose one"))
    }

    pub fn agreed(&self, path: &str) -> Result<Document> {
        self.approved(&self.locate(path)?)?.ok_or_else(|| {
            Error::new(
                exit::NOT_APPROVED,
                format!("no version of {path} has been approved"),
                format!("ask a person to run: planlock approve {}", quoted(path)),
            )
        })
    }

    pub fn check(&self, path: &str) -> Result<String> {
        let file = PlanFile { shown: path.to_owned(), ..PlanFile::read(&self.existing(path)?)? };
        let proposal = Proposal::new(&self.project, file, None)?;
        let report = proposal.report(&self.project, false);
        let standing = match (report.result, proposal.is_approved) {
            (Outcome::Pass, true) => "It is approved, and can run.".to_owned(),
            (Outcome::Pass, false) => {
                format!("Before it can run, a person must run: planlock approve {}", quoted(path))
            }
            _ => "It cannot run as it stands. Only a person can approve or amend it.".to_owned(),
        };
        let diff = presentation::proposal(&self.project, &proposal, false);
        Ok(format!("{diff}{}{standing}", render::summary(&report, false)))
    }

    pub fn propose(&self, path: &str, plan: &serde_json::Value) -> Result<String> {
        let document = Document::from_json(plan)?;
        // While this is held no step runs, so none can put a link in the way.
        let _lock = self.project.store.lock()?;
        let file = self.locate(path)?;
        let mut proposed = lock(&self.proposed);
        self.require_room(path, &file, &proposed)?;
        // So that a plan with an unknown profile, or for another commit, is not saved.
        Proposal::new(
            &self.project,
            PlanFile { document: document.clone(), path: file.clone(), shown: path.into() },
            None,
        )?;
        let mut staged = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(file.parent().unwrap_or(&self.project.root))
            .at("write", &file)?;
        staged.write_all(document.text().as_bytes()).at("write", &file)?;
        staged.persist(&file).at("write", &file)?;
        proposed.insert(document.digest());
        Ok(format!("Saved {path}.\n{}", self.check(path)?))
    }

    /// What a person told the plan's latest run, or else wrote in the plan.
    pub fn recorded_answer(&self, path: &str, question: &str) -> Result<String> {
        let plan = self.approved(&self.locate(path)?)?.map(|document| document.plan).unwrap_or_default();
        let run = self.project.store.find_run(&plan.run_id).ok().map(|run| run.report()).transpose()?;
        let told = run.into_iter().flat_map(|report| report.questions).filter_map(|asked| {
            Some(Answer { question: asked.question, answer: asked.answered_by.and(asked.answer)?, file: None })
        });
        told.chain(plan.answers).find(|known| known.is_for(question)).map(|known| known.answer).ok_or_else(|| {
            Error::new(
                exit::PARKED,
                format!("there is no recorded answer to: {question}"),
                "do not guess; put the question to the person that you work for",
            )
        })
    }

    fn approved(&self, file: &Path) -> Result<Option<Document>> {
        self.project.store.approvals(file).back(0)?.map(|approval| approval.document()).transpose()
    }

    fn locate(&self, path: &str) -> Result<PathBuf> {
        let is_plain = |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
        let file: PathBuf = self.project.root.join(path).components().collect();
        if !Path::new(path).components().all(is_plain) || real(&file) != file {
            let fix = "give a path relative to the workspace, with no `..` and no link in it";
            return Err(Error::usage(format!("{path} is not a plain path inside the workspace"), fix));
        }
        Ok(file)
    }

    /// A proposal replaces only what is not lost by it: the approved version, or an earlier proposal.
    fn require_room(&self, path: &str, file: &Path, proposed: &HashSet<String>) -> Result<()> {
        let approved = self.approved(file)?.map(|document| document.digest());
        if file.symlink_metadata().is_ok() {
            let holds = file.is_file().then(|| PlanFile::read(file).ok()).flatten().map(|held| held.document.digest());
            return holds
                .filter(|held| proposed.contains(held) || approved.as_ref() == Some(held))
                .map(drop)
                .ok_or_else(|| {
                    let problem = format!("{path} exists, and is neither an approved plan nor your own proposal");
                    Error::usage(problem, "propose it under another name, such as NAME.plan.json")
                });
        }
        // Other tools take their settings from hidden folders and from other names.
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_hidden = path.split('/').any(|part| part.starts_with('.') && part != ".");
        if is_hidden
            || !(name == "plan.json" || name.ends_with(".plan.json"))
            || !file.parent().is_some_and(Path::is_dir)
        {
            let fix = "call it plan.json or NAME.plan.json, in a folder that exists and is not hidden";
            return Err(Error::usage(format!("a new plan cannot be saved as {path}"), fix));
        }
        Ok(())
    }
}
