//! `runs` and `parked`.

use crate::history::History;
use crate::project::Project;
use crate::state::Journal;
use policy::report::Event;
use policy::text::printable;
use std::collections::BTreeMap;

pub fn runs(project: &Project) -> String {
    let reports = History::of(project).runs();
    let width = reports.iter().map(|report| report.run_id.len()).max().unwrap_or(0).max(3);
    let rows = reports.iter().map(|report| {
        format!(
            "{:width$}  {:<7}  {:7}  {:6}  {:11}  {:.0}\n",
            report.run_id, report.attempt, report.mode, report.result, report.state, report.started_at
        )
    });
    [format!("{:width$}  ATTEMPT  MODE     RESULT  STATE        STARTED\n", "RUN")].into_iter().chain(rows).collect()
}

pub fn parked(project: &Project) -> String {
    let latest: BTreeMap<String, _> =
        project.store.all_runs().into_iter().map(|(run, report)| (run.id.clone(), (run, report))).collect();
    let mut lines = Vec::new();
    for (run, report) in latest.values().filter(|(_, report)| report.is_parked()) {
        lines.push(format!("{} has waited since {:.0}", report.run_id, report.finished_at.unwrap_or_default()));
        lines.extend(report.blocking.iter().map(|reason| format!("  why:    {reason}")));
        let waits_on: Option<String> = run.journal().ok().and_then(|journal| question_that_parked(&journal));
        let asked = report.questions.iter().rev().find(|asked| Some(&asked.question) == waits_on.as_ref());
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

/// It may have been answered since.
fn question_that_parked(journal: &Journal) -> Option<String> {
    journal.events().rev().take_while(|event| **event != Event::Resumed).find_map(|event| match event {
        Event::Asked(asked) if asked.answer.is_none() => Some(asked.question.clone()),
        _ => None,
    })
}
