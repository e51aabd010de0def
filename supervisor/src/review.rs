//! Checking and approving a plan. Nothing here runs a step.

use crate::error::{Error, Result, exit};
use crate::signature;
use crate::state::{Approval, Journal};
use crate::trust::Signed;
use crate::workspace::{PlanFile, Settings, Workspace, person, quoted, scopes_of};
use policy::attempt::Invariant;
use policy::diff::PlanDiff;
use policy::gate;
use policy::plan::{Document, Plan};
use policy::report::{Check, Event, Mode, Outcome, Report, Start};
use policy::scope::entries;
use policy::widening::{Bound, Places};
use std::path::Path;

/// A plan judged against its previous version.
pub(crate) struct Proposal {
    pub file: PlanFile,
    pub diff: PlanDiff,
    /// The version that a new one was compared with.
    pub previous: Option<Document>,
    /// No amendment overrides these.
    standing: Vec<Check>,
    /// These need an amendment if they fail.
    amendable: Vec<Check>,
    pub is_approved: bool,
    head: Option<String>,
    warnings: Vec<String>,
}

/// Why a plan may run.
pub(crate) struct Approved {
    pub evidence: String,
    pub diff: PlanDiff,
    /// The trusted commit that a signed plan takes its ceiling from.
    pub base: Option<String>,
}

impl Workspace {
    /// Validates a plan, diffs it against `old` or its last approved version, and judges the invariants.
    pub fn check(&self, plan_file: &Path, old: Option<&Path>) -> Result<Report> {
        self.checked(plan_file, old).map(|(_, report)| report)
    }

    pub(crate) fn checked(&self, plan_file: &Path, old: Option<&Path>) -> Result<(Proposal, Report)> {
        let file = PlanFile::read(plan_file)?;
        let document = file.document.clone();
        std::thread::scope(|scope| {
            // For a long plan, the digest takes as long as all the rest.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || document.digest());
            let proposal = self.propose(file, old)?;
            let report = proposal.report(self, false);
            Ok((proposal, report))
        })
    }

    /// Approves a plan as it stands, with no prompt. `amend` gives the reason for a wider scope.
    /// The report says whether it was approved.
    pub fn approve(&self, plan_file: &Path, amend: Option<&str>) -> Result<Report> {
        let proposal = self.propose(PlanFile::read(plan_file)?, None)?;
        let report = proposal.report(self, amend.is_some());
        if report.result == Outcome::Pass {
            self.accept(proposal, amend)?;
        }
        Ok(report)
    }

    pub(crate) fn propose(&self, file: PlanFile, old: Option<&Path>) -> Result<Proposal> {
        let (plan, head) = (&file.document.plan, self.head()?);
        let mut standing = self.standing_checks(plan, &self.settings(head.as_deref())?)?;
        let places = self.places(plan)?;
        let warnings = crate::hiding::warnings(self, plan, &places);
        let latest = if old.is_some() { None } else { self.store.approvals(&file.path).back(0)? };
        if let Some(same) = latest.as_ref().filter(|latest| {
            latest.digest == file.document.digest() && self.moved_links(latest, plan, &places).is_none()
        }) {
            let diff = PlanDiff { ids: same.plan_diff.clone(), lines: same.diff.clone() };
            standing.extend(
                gate::claimed_diff(plan, &diff)
                    .into_iter()
                    .chain(approved(&format!("this version was approved by {}", same.by))),
            );
            self.require_fresh(&file, head.as_deref())?;
            return Ok(Proposal {
                file,
                diff,
                previous: None,
                standing,
                amendable: Vec::new(),
                is_approved: true,
                head,
                warnings,
            });
        }
        let previous = match (old, &latest) {
            (Some(old), _) => {
                PlanFile::read(old).and_then(|old| Ok(Some((self.places(&old.document.plan)?, old.document))))?
            }
            (None, Some(latest)) => {
                Some((Places { links: latest.links.clone(), ..places.clone() }, latest.document()?))
            }
            (None, None) => None,
        };
        let diff = PlanDiff::new(previous.as_ref().map(|(_, old)| &old.plan), plan);
        // A version that is approved again for its links keeps the claim that it made then.
        standing.extend(
            gate::claimed_diff(plan, &diff)
                .filter(|_| latest.is_none_or(|latest| latest.digest != file.document.digest())),
        );
        let amendable = gate::against_previous(
            previous.as_ref().map(|(places, old)| (&old.plan, places)),
            plan,
            &places,
            &file.amend_command(),
        );
        self.require_fresh(&file, head.as_deref())?;
        Ok(Proposal {
            file,
            diff,
            previous: previous.map(|(_, old)| old),
            standing,
            amendable,
            is_approved: false,
            head,
            warnings,
        })
    }

    pub(crate) fn accept(&self, proposal: Proposal, amend: Option<&str>) -> Result<()> {
        if proposal.is_approved { Ok(()) } else { self.record_approval(&proposal.file, proposal.diff, amend) }
    }

    pub(crate) fn record_approval(&self, file: &PlanFile, diff: PlanDiff, reason: Option<&str>) -> Result<()> {
        self.store.approvals(&file.path).add(&Approval {
            digest: file.document.digest(),
            text: file.document.text().to_owned(),
            links: self.places(&file.document.plan)?.links,
            by: person(),
            at: jiff::Timestamp::now(),
            reason: reason.map(str::to_owned),
            plan_diff: diff.ids,
            diff: diff.lines,
        })
    }

    /// The checks that hold whoever approves: known profiles, steps within the plan, the plan within the ceiling.
    pub(crate) fn standing_checks(&self, plan: &Plan, settings: &Settings) -> Result<Vec<Check>> {
        let scopes = scopes_of(plan).into_iter();
        let named: std::collections::BTreeSet<&String> = scopes.flat_map(|scope| entries(&scope.profiles)).collect();
        named.into_iter().try_for_each(|name| settings.catalog.get(name).map(drop))?;
        let places = self.places(plan)?;
        let mut checks = gate::step_scopes(plan, &places);
        checks.extend(gate::ceiling(plan, &places, &settings.config, &self.ceiling_places(&settings.config)));
        Ok(checks)
    }

    /// Fails with 78 unless this very plan was approved here or signed by an allowed signer.
    pub(crate) fn require_approved(&self, file: &PlanFile) -> Result<Approved> {
        let signed = || {
            let Signed { evidence, base } = self.require_signed(file)?;
            Ok(Approved { evidence, diff: PlanDiff::new(None, &file.document.plan), base })
        };
        if self.trust.signers.is_some() {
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
        let latest = self.store.approvals(&file.path).back(0)?.ok_or_else(|| refuse("is not approved".to_owned()))?;
        if latest.digest != file.document.digest() {
            return Err(refuse("has changed since it was approved".to_owned()));
        }
        if let Some(wider) = self.moved_links(&latest, &file.document.plan, &self.places(&file.document.plan)?) {
            return Err(refuse(format!("names a link that has changed since it was approved ({wider})")));
        }
        let amended = latest.reason.map(|reason| format!(", as an amendment: {reason}")).unwrap_or_default();
        let evidence = format!("approved by {} at {:.0}{amended}", latest.by, latest.at);
        Ok(Approved { evidence, diff: PlanDiff { ids: latest.plan_diff, lines: latest.diff }, base: None })
    }

    /// How the same words now grant more than when they were approved, if they do.
    fn moved_links(&self, approval: &Approval, plan: &Plan, now: &Places) -> Option<String> {
        let then =
            Some(Places { links: approval.links.clone(), ..now.clone() }).filter(|then| then.links != now.links)?;
        Bound::new(&plan.scope, &then).widenings(&plan.scope, now).pop().map(|widening| widening.evidence)
    }
}

pub(crate) fn approved(evidence: &str) -> [Check; 2] {
    [Invariant::Permissions, Invariant::Network].map(|invariant| Check::passed("approval", invariant, evidence))
}

impl Proposal {
    pub fn report(&self, workspace: &Workspace, amending: bool) -> Report {
        let mut journal = Journal::in_memory();
        journal.record(Event::Started(Box::new(Start {
            plan: self.file.document.plan.clone(),
            plan_digest: self.file.document.digest(),
            plan_file: Some(self.file.shown.clone()),
            attempt: 0,
            mode: Mode::Check,
            workspace: workspace.root.display().to_string(),
            base_commit: self.head.clone(),
            plan_diff: self.diff.ids.clone(),
            diff: self.diff.lines.clone(),
        })));
        let excused = |check: &Check| Check {
            blocking: Vec::new(),
            required_actions: Vec::new(),
            evidence: check.evidence.iter().map(|line| format!("amended: {line}")).collect(),
            ..check.clone()
        };
        let amendable = self
            .amendable
            .iter()
            .map(|check| if amending && check.has_failed() { excused(check) } else { check.clone() });
        let checks: Vec<Check> = self.standing.iter().cloned().chain(amendable).collect();
        let (result, exit_code) = if checks.iter().any(Check::has_failed) {
            (Outcome::Fail, exit::VIOLATION)
        } else {
            (Outcome::Pass, exit::PASSED)
        };
        checks.into_iter().for_each(|check| journal.record(Event::Checked(check)));
        self.warnings.iter().cloned().for_each(|warning| journal.record(Event::Warned { warning }));
        journal.record(Event::Finished { result, exit_code, interrupted: false });
        journal.report()
    }
}
