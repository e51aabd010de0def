//! Judges what a change says, by parsing each changed file before and after.

mod cover;
mod mentions;
mod pairing;
mod parse;
mod rule;
mod rules;
mod value;
mod verdict;

use crate::pattern::Pattern;
use crate::plan::IntendedWidening;
use crate::report::Check;
use crate::text::printable;
use mentions::Mentions;
use pairing::Versions;
use parse::{Format, Side, Unreadable};
use rule::{Rule, Watches};
use std::path::Path;
use verdict::Verdict;

/// The largest file that is parsed.
pub const MAX_BYTES: usize = 4 << 20;

/// Takes the changed files one by one, and judges them together so that a move is no widening.
pub struct Review {
    allow_lists: Vec<Pattern>,
    verdict: Verdict,
    rules: Vec<(&'static Rule, Versions)>,
    mentions: Mentions,
    unjudged: Vec<String>,
    saw_a_file: bool,
}

/// What a review found.
#[derive(Debug, Default)]
pub struct Findings {
    pub checks: Vec<Check>,
    /// Files that could hold something a rule reads, and were not read in full. They block nothing.
    pub unjudged: Vec<String>,
    /// New hosts in ordinary text, for the reviewer.
    pub mentions: Vec<String>,
}

impl Review {
    /// `allow_lists` holds globs relative to the repository root.
    pub fn new(allow_lists: &[String], intended: &[IntendedWidening], amend_command: &str) -> Self {
        let root = Path::new("/");
        let runs = |rule: &&Rule| !matches!(rule.watches, Watches::AllowLists) || !allow_lists.is_empty();
        Self {
            allow_lists: allow_lists.iter().map(|glob| Pattern::parse(glob, root, root)).collect(),
            verdict: Verdict { intended: intended.to_vec(), amend_command: amend_command.to_owned() },
            rules: rules::ALL.iter().filter(runs).map(|rule| (rule, Versions::default())).collect(),
            mentions: Mentions::default(),
            unjudged: Vec::new(),
            saw_a_file: false,
        }
    }

    /// `path` is relative to the workspace, `repository_path` to the repository root. `None` means no such file.
    pub fn file(&mut self, path: &str, repository_path: &str, before: Option<&[u8]>, after: Option<&[u8]>) {
        self.saw_a_file = true;
        if before == after {
            return;
        }
        let format = Format::of(repository_path);
        let (before, after) = (Side::new(before, format), Side::new(after, format));
        let is_allow_list = self.is_allow_list(repository_path);
        if !is_allow_list {
            self.mentions.file(path, before.text(), after.text());
        }
        let mut unjudged = None;
        let mut fails = false;
        for (rule, versions) in &mut self.rules {
            let (named, resembles) = match rule.watches {
                Watches::Path(matches) => (matches(repository_path), false),
                Watches::AllowLists => (is_allow_list, false),
                Watches::Words(_) if !matches!(format, Format::Json | Format::Yaml) => continue,
                Watches::Words(words) => (false, before.mentions(words) || after.mentions(words)),
            };
            let could_hide_words =
                matches!(rule.watches, Watches::Words(_)) && (before.is_opaque() || after.is_opaque());
            if !(named || resembles || could_hide_words) {
                continue;
            }
            let old = before.documents().map(rule.subjects).unwrap_or_default();
            match after.documents() {
                Ok(documents) => versions.add(path, old, (rule.subjects)(documents)),
                Err(problem) if named || !old.is_empty() => {
                    versions.unreadable.push((path.to_owned(), problem.to_string()));
                    fails = true;
                }
                Err(problem) if resembles || *problem == Unreadable::TooLarge => {
                    versions.is_incomplete = true;
                    unjudged = Some(problem);
                }
                Err(_) => {}
            }
        }
        if let Some(problem) = unjudged.filter(|_| !fails) {
            self.unjudged.push(printable(&format!("{path} was not judged: it {problem}")));
        }
    }

    /// Whether any rule could read a file of this name.
    pub fn watches(&self, repository_path: &str) -> bool {
        self.rules.iter().any(|(rule, _)| match rule.watches {
            Watches::Path(matches) => matches(repository_path),
            Watches::AllowLists => self.is_allow_list(repository_path),
            Watches::Words(_) => matches!(Format::of(repository_path), Format::Json | Format::Yaml),
        })
    }

    /// Records a change whose content is not at hand, so that no rule claims to have found nothing.
    pub fn cannot_judge(&mut self, path: &str, why: &str) {
        self.saw_a_file = true;
        self.unjudged.push(printable(&format!("{path} was not judged: it {why}")));
        self.rules.iter_mut().for_each(|(_, versions)| versions.is_incomplete = true);
    }

    pub fn findings(self) -> Findings {
        if !self.saw_a_file {
            return Findings::default();
        }
        Findings {
            checks: self.rules.iter().flat_map(|(rule, versions)| self.verdict.checks(rule, versions)).collect(),
            unjudged: verdict::capped(self.unjudged, "files that were not judged"),
            mentions: verdict::capped(self.mentions.lines(), "new hosts in text"),
        }
    }

    /// The checks, and lines for the reviewer that block nothing.
    pub fn finish(self) -> (Vec<Check>, Vec<String>) {
        let Findings { checks, unjudged, mentions } = self.findings();
        (checks, [unjudged, mentions].concat())
    }

    fn is_allow_list(&self, repository_path: &str) -> bool {
        self.allow_lists.iter().any(|glob| glob.matches(&Path::new("/").join(repository_path)))
    }
}
