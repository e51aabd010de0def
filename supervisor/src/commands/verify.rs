//! `verify`.

use super::cli::Verify;
use super::output::print;
use crate::error::{Error, Result, exit, read_input};
use crate::history::History;
use crate::project::Project;
use crate::signature::{Purpose, Signers};
use policy::report::Report;
use policy::text::printable;
use std::path::Path;

const MAX_REPORT_BYTES: usize = 1 << 30;

pub fn verify(project: &Project, arguments: &Verify) -> Result<i32> {
    let mut lines = Vec::new();
    let run = arguments.run.as_deref().map(|id| History::of(project).verify(id)).transpose()?;
    if let Some(run) = &run {
        lines.extend([
            format!("{} verifies", run.run_id),
            format!("plan digest:  {}", run.plan_digest),
            format!("journal hash: {}", run.journal_hash),
        ]);
    }
    if let Some((file, signers)) = arguments.report.as_ref().zip(arguments.signers.as_ref()) {
        let bytes = read_input(file, MAX_REPORT_BYTES)?;
        let signer = Signers::read(signers)?.verify(project.top(), Purpose::Report, file, &bytes)?;
        lines.push(format!("{} was signed by {signer}", file.display()));
        lines.extend(run.map(|run| covered_lines(project, &run, file, &bytes)).transpose()?);
    }
    print(&lines.iter().map(|line| printable(line) + "\n").collect::<String>());
    Ok(exit::PASSED)
}

/// Anyone who can write a journal can hash it anew. Only the hash in a signed report ties it down.
fn covered_lines(project: &Project, run: &Report, file: &Path, bytes: &[u8]) -> Result<String> {
    let signed = serde_json::from_slice::<Report>(bytes).ok().filter(|signed| !signed.plan_digest.is_empty());
    let signed = signed.ok_or_else(|| {
        Error::usage(
            format!("{} is not a JSON report, so it cannot be compared with a journal", file.display()),
            "give the .json report, or leave RUN out to check only the signature",
        )
    })?;
    let journal = project.store.find_run(&format!("{}@{}", run.run_id, run.attempt))?.journal()?;
    let covered = journal.lines_up_to(&signed.journal_hash).ok_or_else(|| {
        Error::new(
            exit::VIOLATION,
            format!("the journal of {} is not the one that {} was made from", run.run_id, file.display()),
            "do not trust the journal, unless the report is of another run or attempt",
        )
    })?;
    Ok(format!("the signature covers {covered} of the journal's {} lines", journal.events().count()))
}
