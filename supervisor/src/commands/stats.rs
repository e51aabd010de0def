//! `stats`.

use policy::report::{Report, SANDBOX_RULE, Status};
use policy::text::printable;
use serde_json::json;
use std::collections::BTreeMap;

const MOST_RULES: usize = 10;

/// The most common first.
fn tally(names: impl Iterator<Item = String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut counts: Vec<(String, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

pub fn stats(reports: &[Report], as_json: bool) -> String {
    let results = tally(reports.iter().map(|report| report.result.to_string()));
    let departures =
        tally(reports.iter().flat_map(|report| &report.departures).map(|departure| departure.kind.to_string()));
    let by_attempts = reports.iter().flat_map(|report| &report.attempts).map(|attempt| attempt.breach.rule.clone());
    let failed = reports
        .iter()
        .flat_map(|report| &report.evidence.policy_checks)
        .filter(|check| check.status == Status::Fail && check.rule != SANDBOX_RULE);
    let mut rules = tally(by_attempts.chain(failed.map(|check| check.rule.clone())));
    rules.truncate(MOST_RULES);
    let questions = || reports.iter().flat_map(|report| &report.questions);
    let (asked, by_person) = (questions().count(), questions().filter(|asked| asked.answered_by.is_some()).count());
    let still_waiting = |report: &Report| {
        let replaced = reports
            .iter()
            .find(|later| later.run_id == report.run_id && later.attempt > report.attempt)
            .map(|later| later.started_at);
        Some(replaced.unwrap_or_else(jiff::Timestamp::now).duration_since(report.finished_at?).as_secs().unsigned_abs())
            .filter(|_| report.is_parked())
    };
    let parked: u64 = reports.iter().map(|report| report.parked_seconds + still_waiting(report).unwrap_or(0)).sum();

    if as_json {
        let object = |counts: &[(String, usize)]| counts.iter().cloned().collect::<BTreeMap<_, _>>();
        let questions = json!({"asked": asked, "answeredByAPerson": by_person});
        return format!(
            "{:#}\n",
            json!({"runs": object(&results), "departures": object(&departures), "rules": object(&rules), "questions": questions, "parkedSeconds": parked})
        );
    }
    let section = |title: &str, counts: &[(String, usize)]| {
        let rows: String = counts.iter().map(|(name, count)| format!("{count:6}  {}\n", printable(name))).collect();
        format!("{title}\n{}", if rows.is_empty() { "  none\n" } else { &rows })
    };
    let sections = [
        section("Runs by result", &results),
        section("Departures by kind", &departures),
        section("Rules that fired most", &rules),
    ]
    .concat();
    format!(
        "{sections}Questions: {asked} asked, {by_person} answered by a person\nTime parked: {}h {}m {}s\n",
        parked / 3600,
        parked / 60 % 60,
        parked % 60
    )
}
