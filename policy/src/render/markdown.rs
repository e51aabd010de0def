//! A pull-request comment. A run's text appears only as code, where nothing links, mentions or formats.

use super::terminal::signed;
use super::words::{self, and_more, inert, shortened};
use crate::report::{Outcome, Report, Status};

/// Ten lists and the diff together stay under GitHub's limit of 65,536 characters.
const LIST_BYTES: usize = 4_000;
const DIFF_BYTES: usize = 16_000;
const MOST_CHARACTERS: usize = 300;

pub fn render(report: &Report) -> String {
    let icon = match report.result {
        Outcome::Pass => "✅",
        Outcome::Fail => "❌",
        Outcome::Parked => "⏸️",
    };
    let (subject, result) = (words::subject(report), words::result(report));
    let fate = words::fate_of_files(report).map(|fate| format!("; {fate}")).unwrap_or_default();
    let attempts = report.attempts.iter().map(|attempt| {
        let by = words::caller(&attempt.caller, MOST_CHARACTERS / 2);
        format!("- {} by {}; rule: {}\n", code(&attempt.to_string()), code(&by), code(&attempt.breach.rule))
    });
    let evidence = words::evidence(report).into_iter();
    let evidence = evidence.map(|(kind, status, what)| format!("- {} {kind}: {}\n", mark(status), code(&what)));
    let decided = report.decisions.iter().map(words::decision).chain(report.questions.iter().map(words::question));
    [
        format!("## {icon} planlock: {subject} {} {result}\n\n", code(&report.run_id)),
        format!("**{}**: {}{fate}.\n", report.result, words::totals(report)),
        section("Why", bullets(&report.blocking)),
        section("What to do", bullets([&report.required_actions[..], words::recovery(report).as_slice()].concat())),
        section("Plan diff", fenced_diff(&report.diff)),
        section("Invariants", invariants(report)),
        section("Attempts outside scope", within(LIST_BYTES, "- ", attempts)),
        section("Requests", bullets(words::requests(report))),
        section("Departures", bullets(report.departures.iter().map(words::departure))),
        section("Decisions and questions", bullets(decided)),
        section("For review", bullets(&report.review)),
        section("Evidence", within(LIST_BYTES, "- ", evidence)),
        format!("\nPlan digest: {}\n", code(&report.plan_digest)),
    ]
    .concat()
}

fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("\n### {title}\n\n{body}") }
}

fn invariants(report: &Report) -> String {
    let described = report.invariants.both().map(|(name, invariant)| {
        let evidence = invariant.evidence.iter().map(|line| format!("  - {}\n", code(line)));
        format!("- {} `{name}`: {}\n{}", mark(invariant.status), invariant.status, within(LIST_BYTES, "  - ", evidence))
    });
    described.concat()
}

fn mark(status: Status) -> &'static str {
    match status {
        Status::Pass => "✅",
        Status::Fail => "❌",
        Status::Parked => "⏸️",
        Status::Skipped => "⏭️",
    }
}

fn bullets(lines: impl IntoIterator<Item: AsRef<str>>) -> String {
    within(LIST_BYTES, "- ", lines.into_iter().map(|line| format!("- {}\n", code(line.as_ref()))))
}

/// As many lines as fit, then a count of the rest after `marker`.
fn within(budget: usize, marker: &str, mut lines: impl Iterator<Item = String>) -> String {
    let mut body = String::new();
    while let Some(line) = lines.next() {
        if body.len() + line.len() > budget {
            return format!("{body}{marker}{}\n", and_more(1 + lines.count()));
        }
        body.push_str(&line);
    }
    body
}

fn fenced_diff(lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    // Every line begins with a sign, so none can close the fence.
    let lines = lines.iter().map(|line| shortened(&signed(line), MOST_CHARACTERS) + "\n");
    format!("```diff\n{}```\n", within(DIFF_BYTES, "", lines))
}

/// A code span that the text cannot close.
fn code(text: &str) -> String {
    let text = shortened(&inert(text), MOST_CHARACTERS);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let ticks = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}
