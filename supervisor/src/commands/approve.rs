//! `check` and `approve`.

use super::cli::{Approve, ReportFiles};
use super::output::{Destinations, print, replace, summarize};
use crate::error::{Context, Error, Result, exit};
use crate::signature::{self, Purpose};
use crate::terminal::{Console, Prompt, say, wants_colour};
use crate::workspace::{PlanFile, Workspace};
use policy::plan::Plan;
use policy::render;
use policy::report::Outcome;
use std::path::Path;

pub fn check(mut workspace: Workspace, plan: &Path, against: Option<&Path>, files: &ReportFiles) -> Result<i32> {
    let (destinations, report) = (Destinations::new(files, &mut workspace)?, workspace.check(plan, against)?);
    print(&render::diff(&report.diff, wants_colour(&std::io::stdout())));
    summarize(&report);
    Ok(destinations.write(&workspace, &report))
}

pub fn approve(workspace: &Workspace, arguments: &Approve) -> Result<i32> {
    let amend = arguments.amend.as_deref();
    if amend.is_some_and(|reason| reason.trim().is_empty()) {
        return Err(Error::usage("--amend has no reason", "say why the plan may widen"));
    }
    let proposal = workspace.propose(PlanFile::read(&arguments.plan)?, None)?;
    let report = proposal.report(workspace, amend.is_some());
    print(&render::diff(&report.diff, wants_colour(&std::io::stdout())));
    if report.result != Outcome::Pass {
        summarize(&report);
        return Ok(report.exit_code);
    }
    describe_scope(workspace, &proposal.file.document.plan)?;
    if !arguments.yes && !proposal.is_approved && !confirmed(&proposal.file.shown)? {
        return Err(Error::new(
            exit::NOT_APPROVED,
            format!("{} was not approved", proposal.file.shown),
            "change the plan, and approve it when it is right",
        ));
    }
    if let Some(key) = &arguments.key {
        let (signed, file) = (
            signature::sign(Purpose::Plan, key, &proposal.file.document.canonical())?,
            signature::beside(&proposal.file.path),
        );
        replace(&file, &signed).at("write", &file)?;
        say(&format!("wrote the signature {}", file.display()));
    }
    workspace.accept(proposal, amend)?;
    say(&format!("approved {} (sha256 {:.16})", arguments.plan.display(), report.plan_digest));
    Ok(exit::PASSED)
}

/// What a reviewer cannot see in the diff.
fn describe_scope(workspace: &Workspace, plan: &Plan) -> Result<()> {
    if plan.scope.is_unset() {
        say("scope: reads the workspace and system folders, writes only its file steps, and has no network");
    }
    let places = workspace.places(plan)?;
    places
        .links
        .iter()
        .for_each(|(spelt, real)| say(&format!("{} is a link to {}", places.spell(spelt), real.display())));
    Ok(())
}

fn confirmed(name: &str) -> Result<bool> {
    let console = Console::new(false).ok().filter(Console::is_attended);
    let console = console.ok_or_else(|| {
        Error::usage("there is no terminal to confirm the approval on", "review the plan, then approve it with --yes")
    })?;
    let typed = Prompt::at_once(&console).line(&format!("Approve {name}? [y/N]"));
    Ok(typed.is_ok_and(|typed| typed.eq_ignore_ascii_case("y") || typed.eq_ignore_ascii_case("yes")))
}
