//! Each test's verdict, from what its runner printed or wrote.

use crate::shell::Result;
use quick_xml::events::Event;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Starts the line that gives the verdict of one of a project's `checks`.
pub const CHECK: &str = "compat-check-";

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Cargo,
    Go,
    Tap,
    Automake,
    /// The runner's status says all.
    Checks,
    /// The JUnit XML files in this folder.
    Junit(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Passed,
    Failed,
    Skipped,
}

/// A name can come more than once.
#[derive(Default)]
pub struct Results(BTreeMap<String, Vec<Verdict>>);

impl Results {
    pub fn read(format: &Format, output: &str, work: &Path) -> Result<Self> {
        let mut results = Self::default();
        if let Format::Junit(folder) = format {
            let files = std::fs::read_dir(work.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path());
            for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "xml")) {
                results.read_junit(&std::fs::read_to_string(file)?)?;
            }
        }
        for (name, word) in output.lines().filter_map(|line| name_and_word(format, line)) {
            let verdict = match word {
                "ok" | "PASS" => Verdict::Passed,
                "SKIP" => Verdict::Skipped,
                _ if word.starts_with("ignored") => Verdict::Skipped,
                _ => Verdict::Failed,
            };
            results.0.entry(name.to_owned()).or_default().push(verdict);
        }
        results.0.values_mut().for_each(|verdicts| verdicts.sort());
        Ok(results)
    }

    fn read_junit(&mut self, text: &str) -> Result {
        let (mut reader, mut name, mut verdict) = (quick_xml::Reader::from_str(text), String::new(), Verdict::Passed);
        reader.config_mut().expand_empty_elements = true;
        loop {
            match reader.read_event()? {
                Event::Start(tag) => match tag.name().as_ref() {
                    b"testcase" => {
                        let parts = ["classname", "name"].map(|key| tag.try_get_attribute(key).ok().flatten());
                        let parts = parts.iter().flatten().map(|part| String::from_utf8_lossy(&part.value));
                        (name, verdict) = (parts.collect::<Vec<_>>().join("."), Verdict::Passed);
                    }
                    b"failure" | b"error" => verdict = Verdict::Failed,
                    b"skipped" => verdict = Verdict::Skipped,
                    _ => {}
                },
                Event::End(tag) if tag.name().as_ref() == b"testcase" => {
                    self.0.entry(name.clone()).or_default().push(verdict);
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    pub fn passed(&self) -> usize {
        self.0.values().flatten().filter(|verdict| **verdict == Verdict::Passed).count()
    }

    pub fn differences(&self, sandboxed: &Self) -> Vec<String> {
        let names: BTreeSet<&String> = self.0.keys().chain(sandboxed.0.keys()).collect();
        let differs = |name: &String| {
            let [bare, other] = [self, sandboxed].map(|side| side.0.get(name).map_or(&[][..], Vec::as_slice));
            (bare != other).then(|| format!("{name}: {bare:?} bare, {other:?} under planlock"))
        };
        names.into_iter().filter_map(differs).collect()
    }
}

fn name_and_word<'a>(format: &Format, line: &'a str) -> Option<(&'a str, &'a str)> {
    match format {
        _ if line.starts_with(CHECK) => line.split_once(' '),
        Format::Cargo => line.strip_prefix("test ")?.split_once(" ... "),
        Format::Go => {
            let (word, rest) = line.trim_start().strip_prefix("--- ")?.split_once(": ")?;
            Some((rest.split(' ').next()?, word))
        }
        // An assertion's text may hold a temporary path, so its number names it.
        Format::Tap => ["ok", "not ok"]
            .into_iter()
            .find_map(|word| Some((line.strip_prefix(word)?.strip_prefix(' ')?.split(' ').next()?, word))),
        Format::Automake => {
            let (word, name) = line.split_once(": ")?;
            ["PASS", "FAIL", "SKIP", "ERROR"].contains(&word).then_some((name, word))
        }
        Format::Checks | Format::Junit(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_or_missing_verdict_is_a_difference() {
        let read = |output| Results::read(&Format::Cargo, output, Path::new("")).unwrap();
        let bare = read("test a ... ok\ntest b ... ok\ntest c ... ignored\ntest d ... ok");
        assert_eq!((bare.count(), bare.passed()), (4, 3));
        assert_eq!(
            bare.differences(&read("test c ... ignored\ntest b ... FAILED\ntest a ... ok")),
            ["b: [Passed] bare, [Failed] under planlock", "d: [Passed] bare, [] under planlock"]
        );
    }

    #[test]
    fn junit_verdicts_come_from_child_elements() {
        let mut results = Results::default();
        let cases = r#"<s><testcase name="a"/><testcase name="b"><error/></testcase><testcase name="c"><skipped/></testcase></s>"#;
        results.read_junit(cases).unwrap();
        assert_eq!(
            results.0.into_values().flatten().collect::<Vec<_>>(),
            [Verdict::Passed, Verdict::Failed, Verdict::Skipped]
        );
    }
}
