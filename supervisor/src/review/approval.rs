//! Recording an approval, and finding the one that lets a plan run.

use crate::error::{Error, Result, exit};
use crate::places;
use crate::plan_file::PlanFile;
use crate::project::Project;
use crate::signature;
use crate::state::Approval;
use crate::trust::{Signed, only_adds_signed_plan, require_signed};
use crate::user::{person, quoted};
use policy::attempt::Invariant;
use policy::diff::PlanDiff;
use policy::plan::Plan;
use policy::report::Check;
use policy::widening::{Bound, Places};

/// Why a plan may run.
pub struct Approved {
    pub evidence: String,
    pub diff: PlanDiff,
    /// The trusted commit that a signed plan takes its ceiling from.
    pub base: Option<String>,
}

pub struct Approver<'a> {
    project: &'a Project,
}

impl<'a> Approver<'a> {
    pub fn of(project: &'a Project) -> Self {
        Self { project }
    }

    pub fn record(&self, file: &PlanFile, diff: PlanDiff, reason: Option<&str>) -> Result<()> {
        self.project.store.approvals(&file.path).add(&Approval {
            digest: file.document.digest(),
            text: file.document.text().to_owned(),
            links: places::of_plan(self.project, &file.document.plan)?.links,
            by: person(),
            at: jiff::Timestamp::now(),
            reason: reason.map(str::to_owned),
            plan_diff: diff.ids,
            diff: diff.lines,
        })
    }

    /// Fails with 78 unless this very plan was approved here or signed by an allowed signer.
    pub fn require_approved(&self, file: &PlanFile) -> Result<Approved> {
        let signed = || {
            let Signed { evidence, base } = require_signed(self.project, file)?;
            Ok(Approved { evidence, diff: PlanDiff::new(None, &file.document.plan), base })
        };
        if self.project.trust.signers.is_some() {
            return signed();
        }
        match self.require_approved_here(file) {
            Err(here) if here.exit_code == exit::NOT_APPROVED && signature::beside(&file.path).exists() => signed()
                .map_err(|error: Error| Error {
                    problem: format!("{}. Its signature does not count: {}", here.problem, error.problem),
                    ..error
                }),
            approved => approved,
        }
    }

    fn require_approved_here(&self, file: &PlanFile) -> Result<Approved> {
        let refuse = |problem: String| {
            Error::new(
                exit::NOT_APPROVED,
                format!("{} {problem}; nothing ran", file.shown),
                format!("review it, then: planlock approve {}", quoted(&file.shown)),
            )
        };
        let latest =
            self.project.store.approvals(&file.path).back(0)?.ok_or_else(|| refuse("is not approved".to_owned()))?;
        if latest.digest != file.document.digest() {
            return Err(refuse("has changed since it was approved".to_owned()));
        }
        if let Some(wider) =
            moved_links(&latest, &file.document.plan, &places::of_plan(self.project, &file.document.plan)?)
        {
            return Err(refuse(format!("names a link that has changed since it was approved ({wider})")));
        }
        let amended = latest.reason.map(|reason| format!(", as an amendment: {reason}")).unwrap_or_default();
        let evidence = format!("approved by {} at {:.0}{amended}", latest.by, latest.at);
        Ok(Approved { evidence, diff: PlanDiff { ids: latest.plan_diff, lines: latest.diff }, base: None })
    }

    /// Fails with 78 unless `baseCommit`, if given, is `head`.
    pub fn require_fresh(&self, file: &PlanFile, head: Option<&str>) -> Result<()> {
        let is_fresh = |base: String| {
            head.map_or(Ok(false), |head| {
                if head.starts_with(&base) { Ok(true) } else { only_adds_signed_plan(self.project, file, &base, head) }
            })
        };
        match &file.document.plan.base_commit {
            Some(base) if !is_fresh(base.to_lowercase())? => {
                let now = head.map_or("the workspace has no commit".to_owned(), |head| format!("HEAD is {head:.12}"));
                Err(Error::new(
                    exit::NOT_APPROVED,
                    format!("the plan is stale: it was made for commit {base}, but {now}"),
                    "check out that commit, or update baseCommit and approve the plan again",
                ))
            }
            _ => Ok(()),
        }
    }
}

/// How the same words now grant more than when they were approved, if they do.
pub fn moved_links(approval: &Approval, plan: &Plan, now: &Places) -> Option<String> {
    let then = Some(Places { links: approval.links.clone(), ..now.clone() }).filter(|then| then.links != now.links)?;
    Bound::new(&plan.scope, &then).widenings(&plan.scope, now).pop().map(|widening| widening.evidence)
}

pub fn passed_by_approval(evidence: &str) -> [Check; 2] {
    [Invariant::Permissions, Invariant::Network].map(|invariant| Check::passed("approval", invariant, evidence))
}
