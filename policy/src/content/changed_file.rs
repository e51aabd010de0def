//! Hands one changed file to one rule, and says how much of it the rule could read.

use super::pairing::Versions;
use super::parse::{Side, Unreadable};
use super::rule::{Rule, Source, Subject, Watches};
use std::collections::HashSet;

pub struct ChangedFile<'a> {
    pub path: &'a str,
    pub repository_path: &'a str,
    pub before: Side<'a>,
    pub after: Side<'a>,
}

pub enum Coverage {
    Whole,
    /// A part that could hold a subject was not judged, with why.
    Partial(String),
    /// What the rule watches cannot be read now, which fails.
    Unreadable,
}

impl ChangedFile<'_> {
    pub fn may_mention(&self, words: &[&str]) -> bool {
        self.before.may_mention(words) || self.after.may_mention(words)
    }

    pub fn read(&self, rule: &Rule, versions: &mut Versions) -> Coverage {
        let [mut old, mut new] = [&self.before, &self.after].map(|side| self.subjects(rule, side));
        if old.iter().all(|subject| subject.is_empty) {
            // With no name and no earlier content in this file, an empty subject has nothing to be compared with.
            for side in [&mut old, &mut new] {
                side.retain(|subject| !(subject.is_empty && subject.name.is_empty()));
            }
        }
        let coverage = match (&rule.watches, self.lost_in_broken_part(rule, &mut old, &new)) {
            (_, Some(problem)) => {
                versions.unreadable.push((self.path.to_owned(), problem.to_string()));
                Coverage::Unreadable
            }
            (Watches::Words(words), None) => match self.after.hides(words) {
                Some(problem) => Coverage::Partial(problem.to_string()),
                // The change may have taken a restriction away.
                None if self.before.is_too_large() => Coverage::Partial("was too large before the change".to_owned()),
                None => Coverage::Whole,
            },
            _ => Coverage::Whole,
        };
        versions.is_incomplete |= !matches!(coverage, Coverage::Whole);
        versions.add(self.path, old, new);
        coverage
    }

    fn subjects(&self, rule: &Rule, side: &Side) -> Vec<Subject> {
        let parsed = side.parsed();
        if !side.has_text() || (parsed.documents.is_empty() && !parsed.broken.is_empty()) {
            return Vec::new();
        }
        let (documents, tagged) = (&parsed.documents, parsed.tagged.as_ref().unwrap_or(&parsed.documents));
        (rule.subjects)(&Source { path: self.repository_path, documents, tagged })
    }

    /// A subject that vanishes while a part of its file breaks is not taken for deleted, and so leaves `old`.
    fn lost_in_broken_part(&self, rule: &Rule, old: &mut Vec<Subject>, new: &[Subject]) -> Option<&Unreadable> {
        let broken = &self.after.parsed().broken;
        if !matches!(rule.watches, Watches::Words(_)) {
            return broken.first().map(|part| &part.problem).inspect(|_| old.clear());
        }
        let known: HashSet<&str> = self.before.parsed().broken.iter().map(|part| part.text.trim()).collect();
        let fresh = broken.iter().find(|part| !known.contains(part.text.trim()))?;
        let (names, count): (HashSet<&str>, _) = (new.iter().map(|subject| subject.name.as_str()).collect(), old.len());
        old.retain(|subject| subject.is_empty || names.contains(subject.name.as_str()));
        (old.len() < count).then_some(&fresh.problem)
    }
}
