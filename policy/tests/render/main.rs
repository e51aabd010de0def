//! Every format, with ordinary reports and with hostile ones.

mod hostile;
mod samples;

use policy::render::{Format, Options, diff, github_annotations, render, summary};
use policy::report::{Mode, Report};
use samples::{failed, parked, passed, stopped};

const VERSION: &str = concat!('"', env!("CARGO_PKG_VERSION"), '"');

fn plain(report: &Report, format: Format) -> String {
    render(report, format, Options::default())
}

/// `UPDATE_EXPECT=1 cargo test -p policy` rewrites these files.
fn snapshot(name: &str, text: String) {
    expect_test::expect_file![format!("{}/tests/render/expected/{name}.txt", env!("CARGO_MANIFEST_DIR"))]
        .assert_eq(&text);
}

#[test]
fn a_stopped_run_in_each_format() {
    for name in ["text", "yaml", "markdown", "sarif", "junit"] {
        snapshot(name, plain(&stopped(), name.parse().unwrap()).replace(VERSION, "\"VERSION\""));
    }
}

#[test]
fn summaries() {
    let checked = Report { mode: Mode::Check, review: Vec::new(), ..passed() };
    snapshot(
        "summaries",
        [passed(), checked, stopped(), parked(), failed()].map(|report| summary(&report, false)).join("\n"),
    );
}

#[test]
fn diff_lines_take_the_colour_of_their_sign() {
    let lines = ["+ a", "~ b", "- c", "> d"].map(String::from);
    assert_eq!(diff(&lines, false), "+ a\n~ b\n- c\n> d\n");
    assert_eq!(diff(&lines, true), "\x1b[32m+ a\x1b[0m\n\x1b[33m~ b\x1b[0m\n\x1b[31m- c\x1b[0m\n\x1b[36m> d\x1b[0m\n");
}

#[test]
fn annotations_appear_only_when_a_run_does_not_pass() {
    assert_eq!(github_annotations(&passed()), "");
    snapshot("annotations", github_annotations(&stopped()) + &github_annotations(&parked()));
}

#[test]
fn the_page_shows_the_run_and_its_patch() {
    let page = render(&stopped(), Format::Html, Options { patch: Some(samples::PATCH), ..Options::default() });
    for part in [
        "default-src 'none'",
        "was stopped",
        "left: 80.1%; width: 19.9%",
        "granted but not used",
        "<span class=\"create\">+    input.chars().next()</span>",
    ] {
        assert!(page.contains(part), "{part} is missing from {page}");
    }
}

#[test]
fn notes_are_listed_only_on_request() {
    let listed = render(&stopped(), Format::Text, Options { notes: true, ..Options::default() });
    assert!(listed.contains("  rule: does not exist\n    - [P-3] /usr/bin/git: read /etc/gitattributes (4 times)\n"));
    assert!(!plain(&stopped(), Format::Text).contains("gitattributes"));
}

#[test]
fn a_file_name_gives_the_format() {
    let cases = [
        ("a.txt", Some(Format::Text)),
        ("out/a.YML", Some(Format::Yaml)),
        ("sarif.json", Some(Format::Json)),
        ("a.Sarif.json", Some(Format::Sarif)),
        ("a.md", Some(Format::Markdown)),
        ("a.xml", Some(Format::Junit)),
        ("a.htm", Some(Format::Html)),
        ("a.pdf", None),
        ("json", None),
        ("a.json/b", None),
    ];
    assert_eq!(cases.map(|(name, _)| (name, Format::from_extension(name))), cases);
    assert!("pdf".parse::<Format>().unwrap_err().contains("text, yaml, json"));
}

#[test]
fn an_attempt_that_a_person_allowed_is_not_blamed() {
    let mut report = stopped();
    report.decisions[0].at = report.finished_at.unwrap();
    assert!(!summary(&report, false).contains("curl") && !plain(&report, Format::Sarif).contains("curl"));
}

#[test]
fn every_format_takes_a_report_with_nothing_in_it() {
    let bare = Report { run_id: "run_0".into(), ..Report::default() };
    for name in Format::NAMES {
        assert!(plain(&bare, name.parse().unwrap()).contains("run_0"), "{name}");
    }
}
