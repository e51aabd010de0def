//! What holds in the real workspace when a preview is delivered. It may have changed since the preview began.

use crate::error::{Error, Result, exit};
use crate::project::Project;
use crate::run::content::ContentReview;
use crate::run::grants::{Protected, by_name};
use crate::settings::Settings;
use policy::content::Review;
use policy::files::{FileRules, Planned};
use policy::pattern::Pattern;
use policy::plan::Plan;
use policy::report::Report;
use policy::verdict::Denial;
use policy::widening::Places;
use std::sync::Arc;

pub struct Destination<'a> {
    pub project: &'a Project,
    pub(super) plan: Plan,
    pub(super) files: FileRules,
    pub(super) protected: Protected,
    allow_lists: Vec<String>,
    plan_file: String,
}

impl<'a> Destination<'a> {
    /// The `planlock.toml` of the preview's base commit holds, and so does that of `HEAD`.
    pub fn new(project: &'a Project, plan: Plan, report: &Report) -> Result<Self> {
        let (mut protected, mut allow_lists) = (Protected::of_workspace(project)?, Vec::new());
        let base = project.repository.as_ref().zip(report.base_commit.as_ref()).map(|(own, base)| own.commit(base));
        let mut commits = vec![base.transpose()?.flatten(), project.head()?];
        commits.dedup();
        for commit in commits {
            let config = Settings::load(project, commit.as_deref())?.config;
            let named = config.protect.iter().map(|entry| Pattern::parse(entry, project.top(), &project.home));
            protected.paths.extend(named.map(Pattern::with_contents));
            allow_lists.extend(config.allow_lists);
        }
        let plan_file = report.plan_file.iter().map(|file| project.root.join(file));
        protected.paths.extend(plan_file.flat_map(|it| [it.with_added_extension("sig"), it]).map(Pattern::literal));
        let files = FileRules {
            places: Places { workspace: project.root.clone(), home: project.home.clone(), ..Places::default() },
            planned: Arc::new(Planned::new(&plan, &project.root)),
            by_name: by_name(project),
            ..FileRules::default()
        };
        let plan_file = crate::user::quoted(report.plan_file.as_deref().unwrap_or("PLAN"));
        Ok(Self { project, plan, files, protected, allow_lists, plan_file })
    }

    pub(super) fn review(&self) -> ContentReview {
        let amend = format!("planlock approve {} --amend REASON", self.plan_file);
        let rules = Review::new(&self.allow_lists, &self.plan.widens, &amend);
        ContentReview::with_rules(rules, self.files.places.clone(), self.project.top())
    }
}

pub(super) fn refuse(Denial { target, rule, .. }: Denial) -> Error {
    Error::new(
        exit::VIOLATION,
        format!("{target}: {rule}"),
        "take that out of the plan, or name the file in a step, and preview it again",
    )
}

pub(super) fn require_no_widening(review: ContentReview) -> Result<()> {
    let failed = review.failures();
    if failed.is_empty() {
        return Ok(());
    }
    let blocking: Vec<&str> = failed.iter().flat_map(|check| &check.blocking).map(String::as_str).collect();
    let actions: Vec<&str> = failed.iter().flat_map(|check| &check.required_actions).map(String::as_str).collect();
    Err(Error::new(exit::VIOLATION, blocking.join("; "), format!("{}; then preview it again", actions.join("; "))))
}
