//! The content rules, from tables of files before and after.

mod aws;
mod cost;
mod engine;
mod helm;
mod kubernetes;
mod network;
mod permissions;
mod properties;
mod reading;
mod workflows;

use policy::content::Review;
use policy::plan::IntendedWidening;
use policy::report::Check;

const AMEND: &str = "planlock approve plan.json --amend REASON";

type File<'a> = (&'a str, Option<&'a str>, Option<&'a str>);

/// Before, after, and what the change adds. `ABSENT` stands for no file.
type Case<'a> = (&'a str, &'a str, &'a [&'a str]);
const ABSENT: &str = "absent";

fn review(files: &[File], intended: &[IntendedWidening]) -> (Vec<Check>, Vec<String>) {
    let mut review = Review::new(&["egress/*".to_owned()], intended, AMEND);
    for (path, before, after) in files {
        review.file(path, path, before.map(str::as_bytes), after.map(str::as_bytes));
    }
    review.finish()
}

/// The `widens` entries that the required actions spell out.
fn entries(checks: &[Check]) -> Vec<IntendedWidening> {
    let parse = |action: &String| -> Vec<IntendedWidening> {
        assert!(action.ends_with(AMEND), "{action}");
        serde_json::from_str(&format!("[{}]", &action[action.find('{').unwrap()..=action.rfind('}').unwrap()])).unwrap()
    };
    checks.iter().flat_map(|check| &check.required_actions).flat_map(parse).collect()
}

fn adds(files: &[File]) -> Vec<String> {
    entries(&review(files, &[]).0).into_iter().map(|entry| entry.adds).collect()
}

/// Checks each case, then that declaring it passes, and that its first file may move but not break.
fn table(path: &str, wrap: impl Fn(&str) -> String, cases: &[Case]) {
    for (before, after, expected) in cases {
        let [old, new] = [before, after].map(|part| (*part != ABSENT).then(|| wrap(part)));
        let files = [(path, old.as_deref(), new.as_deref())];
        let (checks, lines) = review(&files, &[]);
        assert_eq!(adds(&files), *expected, "{before} -> {after}: {checks:#?}");
        assert!(!lines.iter().any(|line| line.contains("not judged")), "{lines:?}");
        assert!(checks.iter().all(|check| check.file.as_deref() == check.has_failed().then_some(path)));

        let (declared, _) = review(&files, &entries(&checks));
        assert!(!declared.iter().any(Check::has_failed), "{before} -> {after}: {declared:#?}");
        assert_eq!(declared.iter().filter(|check| check.evidence[0].contains("plan declares")).count(), expected.len());
    }
    let text = wrap(cases[0].0);
    let moved = path.replace("/a.", "/b.");
    assert_eq!(adds(&[(&moved, None, Some(&text)), (path, Some(&text), None)]), [""; 0]);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(adds(&[(path, Some(&text), Some(&windows))]), [""; 0]);
    let broken = if path.ends_with(".txt") { "\0" } else { "{ [" };
    assert_eq!(adds(&[(path, Some(&text), Some(broken))]), ["unreadable content"]);
}
