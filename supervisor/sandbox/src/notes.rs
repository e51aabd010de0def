//! Counts harmless calls, in bounded memory.

use policy::attempt::{Note, Operation};
use policy::verdict::{Denial, Rule, Target};
use std::collections::HashMap;

/// Past this many targets for one operation and rule, the rest are only counted.
const MOST_TARGETS: usize = 25;
/// A refused read is what `reads: note` is for, so more of those are kept.
const MOST_REFUSED_READS: usize = 1000;

/// For each target, or `None` for those past the limit: the first program, and a count.
type Counts = HashMap<Option<Target>, (String, u64)>;

#[derive(Default)]
pub struct Notes(Vec<(Operation, Rule, Counts)>);

impl Notes {
    pub fn count(&mut self, Denial { operation, target, rule, .. }: Denial, program: impl FnOnce() -> String) {
        let room = if matches!(rule, Rule::ReadRefused(..)) { MOST_REFUSED_READS } else { MOST_TARGETS };
        let index = self.0.iter().position(|(known, why, _)| (*known, why) == (operation, &rule));
        let index = index.unwrap_or_else(|| {
            self.0.push((operation, rule, Counts::new()));
            self.0.len() - 1
        });
        let (counts, target) = (&mut self.0[index].2, Some(target));
        let target = if counts.len() < room || counts.contains_key(&target) { target } else { None };
        counts.entry(target).or_insert_with(|| (program(), 0)).1 += 1;
    }

    pub fn into_list(self, step: &str) -> Vec<Note> {
        let mut notes = Vec::new();
        for (operation, rule, counts) in self.0 {
            notes.extend(counts.into_iter().map(|(target, (program, count))| Note {
                step: step.to_owned(),
                program,
                operation,
                target: target.map_or("(others)".to_owned(), |target| target.to_string()),
                rule: rule.to_string(),
                count,
            }));
        }
        notes.sort_by(|a, b| (&a.rule, a.operation, &a.target).cmp(&(&b.rule, b.operation, &b.target)));
        notes
    }
}
