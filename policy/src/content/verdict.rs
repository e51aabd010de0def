//! Turns one rule's widenings into checks, minding what the plan declares.

use super::pairing::Versions;
use super::rule::{Rule, Widening};
use crate::plan::IntendedWidening;
use crate::report::Check;
use crate::text::printable;
use std::collections::{BTreeMap, HashSet};

/// Declaring this accepts a watched file that cannot be judged, such as a manifest that became a template.
const UNREADABLE: &str = "unreadable content";
const MAX_LINES: usize = 30;

pub struct Verdict {
    pub intended: Vec<IntendedWidening>,
    pub amend_command: String,
}

impl Verdict {
    pub fn checks(&self, rule: &Rule, versions: &Versions) -> Vec<Check> {
        let mut by_file: BTreeMap<&str, Vec<Widening>> = BTreeMap::new();
        for change in versions.changes() {
            for mut widening in (rule.widenings)(change.before, change.after) {
                if let Some(line) = widening.evidence.first_mut().filter(|_| !change.name.is_empty()) {
                    *line = format!("{line} ({})", change.name);
                }
                by_file.entry(change.file).or_default().push(widening);
            }
        }
        for (file, problem) in &versions.unreadable {
            let evidence = vec![format!("{file} {problem}")];
            by_file.entry(file).or_default().push(Widening { adds: UNREADABLE.to_owned(), evidence });
        }
        if by_file.is_empty() && !versions.is_incomplete {
            return vec![Check::passed(rule.name, rule.invariant, rule.clean)];
        }
        let mut checks = Vec::new();
        for (file, widenings) in by_file {
            let (declared, undeclared): (Vec<_>, Vec<_>) = widenings.into_iter().partition(|widening| {
                self.intended
                    .iter()
                    .any(|meant| meant.file.trim_start_matches("./") == file && meant.adds == widening.adds)
            });
            checks.extend(distinct(declared.iter().map(|widening| &widening.adds)).into_iter().map(|adds| {
                Check::passed(
                    rule.name,
                    rule.invariant,
                    printable(&format!("{file} adds {adds}, as the plan declares")),
                )
            }));
            if !undeclared.is_empty() {
                checks.push(self.failure(rule, file, &undeclared));
            }
        }
        checks
    }

    fn failure(&self, rule: &Rule, file: &str, widenings: &[Widening]) -> Check {
        let findings = widenings.iter().flat_map(|widening| widening.evidence.first());
        let summaries = widenings.iter().flat_map(|widening| widening.evidence.iter().skip(1));
        let mut evidence = capped(distinct(findings).into_iter().map(printable).collect(), "widenings");
        evidence.extend(distinct(summaries).into_iter().map(printable));

        let adds = distinct(widenings.iter().map(|widening| &widening.adds));
        let (blocking, remedy) = match adds[..] {
            [UNREADABLE] => (format!("{}, so it cannot be judged", evidence[0]), "repair"),
            [only] => (format!("{file} adds {only}"), "undo that in"),
            _ => (format!("{file} adds {} and {} more", adds[0], adds.len() - 1), "undo that in"),
        };
        let entries: Vec<String> = adds
            .iter()
            .map(|adds| serde_json::json!({"file": file, "adds": adds, "reason": "REASON"}).to_string())
            .collect();
        let action = format!(
            "{remedy} {file}, or add {} to the plan's \"widens\" and approve it with: {}",
            entries.join(", "),
            self.amend_command
        );
        let check = Check::failed(rule.name, rule.invariant, evidence, printable(&blocking), printable(&action));
        Check { file: Some(file.to_owned()), ..check }
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    texts.map(String::as_str).filter(|text| seen.insert(*text)).collect()
}

pub fn capped(mut lines: Vec<String>, what: &str) -> Vec<String> {
    if lines.len() > MAX_LINES {
        let more = lines.drain(MAX_LINES..).count();
        lines.push(format!("and {more} more {what}"));
    }
    lines
}
