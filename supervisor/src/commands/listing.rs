//! `runs` and `parked`.

use crate::history::is_parked;
use crate::workspace::Workspace;
use policy::report::Question;
use policy::text::printable;
use std::collections::BTreeMap;

pub fn runs(workspace: &Workspace) -> String {
    let reports = workspace.runs();
    let width = reports.iter().map(|report| report.run_id.len()).max().unwrap_or(0).max(3);
    let rows = reports.iter().map(|report| {
        format!(
            "{:width$}  {:<7}  {:7}  {:6}  {:11}  {:.0}\n",
            report.run_id, report.attempt, report.mode, report.result, report.state, report.started_at
        )
    });
    [format!("{:width$}  ATTEMPT  MODE     RESULT  STATE        STARTED\n", "RUN")].into_iter().chain(rows).collect()
}

pub fn parked(workspace: &Workspace) -> String {
    let latest: BTreeMap<String, _> =
        workspace.runs().into_iter().map(|report| (report.run_id.clone(), report)).collect();
    let mut lines = Vec::new();
    for report in latest.values().filter(|report| is_parked(report.result, report.state)) {
        lines.push(format!("{} has waited since {:.0}", report.run_id, report.finished_at.unwrap_or_default()));
        lines.extend(report.blocking.iter().map(|reason| format!("  why:    {reason}")));
        let waits_on = |asked: &&Question| report.blocking.iter().any(|reason| reason.ends_with(&asked.question));
        let asked = report.questions.iter().rev().find(waits_on);
        if let Some(asked) = asked {
            lines.extend(asked.options.iter().zip(1..).map(|(option, number)| format!("  option: {number}. {option}")));
            lines.extend(asked.answer.iter().map(|answer| format!("  answer: {answer}")));
        }
        match asked.and_then(|asked| asked.answer.as_ref()) {
            Some(_) => lines.push(format!("  next:   planlock resume {}", report.run_id)),
            None => lines.extend(report.required_actions.iter().map(|action| format!("  next:   {action}"))),
        }
    }
    if lines.is_empty() {
        crate::terminal::say("no run is parked");
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}
