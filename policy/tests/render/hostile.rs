//! Whatever a step puts in a name, a command or a question stays text.

use crate::samples::saying;
use policy::render::{Format, Options, diff, github_annotations, render, summary};
use policy::report::Report;
use serde_json::{Value, json};

const TEXTS: [&str; 12] = [
    "\x1b[2J\x1b]0;title\x07\u{9b}31m\x7f\0",
    "a\n::error::forged\r::add-mask::x\u{85}::b",
    "::stop-commands::token",
    "x ##[error]forged",
    "gpj.\u{202e}exe\u{2028}\u{2066}",
    "\u{fffe}\u{ffff}",
    "```\n# heading | cell",
    "`` @someone [link](https://a.example) <img src=x> `",
    "</style></title><script>alert(1)</script>\" onload=\"x",
    "]]><!-- &amp; {{ 7 * 7 }} {0}",
    "100%0A, a: b\\",
    "",
];

fn all_of(text: &str, format: Format) -> String {
    render(&saying(text), format, Options { colour: false, notes: true, patch: Some(text) })
}

#[test]
fn no_output_steers_a_terminal_or_a_runner() {
    for text in TEXTS {
        let formats = Format::NAMES.map(|name| all_of(text, name.parse().unwrap()));
        for output in formats.into_iter().chain([summary(&saying(text), false), diff(&[text.to_owned()], false)]) {
            let active =
                |c: char| c.is_control() && c != '\n' || "\u{202e}\u{2028}\u{2066}\u{fffe}\u{ffff}".contains(c);
            assert!(!output.contains(active) && !output.contains("##["), "{text:?} in {output}");
            assert!(!output.lines().any(|line| line.trim_start().starts_with("::")), "{text:?} in {output}");
        }
    }
}

#[test]
fn yaml_and_json_read_back_to_the_same_report() {
    for text in
        TEXTS.into_iter().chain([" padded ", "# a: b", "- x", "'", "*alias", "\u{feff}x", "é🙂", "a\u{e0041}1\u{a0}"])
    {
        let expected = json!(saying(text));
        assert_eq!(serde_json::from_str::<Value>(&all_of(text, Format::Json)).unwrap(), expected);
        assert_eq!(serde_saphyr::from_str::<Value>(&all_of(text, Format::Yaml)).unwrap(), expected);
    }
}

#[test]
fn yaml_quotes_what_a_1_1_reader_would_take_for_another_type() {
    let digits = "1".repeat(64);
    for text in ["no", "On", "1e3", "null", "~", "0123", "0x1f", "1_000", "1:30", "2026-03-01", "=", "<<", &digits] {
        let yaml = all_of(text, Format::Yaml);
        assert_eq!(yaml.lines().next().unwrap().replace('\'', "\""), format!("runId: \"{text}\""));
    }
}

#[test]
fn annotations_escape_data_and_properties() {
    assert_eq!(
        github_annotations(&Report { workspace: "/srv/app".into(), ..saying("1%0A,a::b\n") }),
        "::error file=1%250A%2Ca%3A%3Ab\\n,title=planlock%3A run 1%250A%2Ca%3A%3Ab\\n was stopped::\
         why: 1%250A,a::b\\n%0Anetwork_scope_cannot_widen failed%0Anext: 1%250A,a::b\\n\n"
    );
}

#[test]
fn markdown_holds_the_text_only_in_code_that_it_cannot_close() {
    let text = "`` @someone [link](https://a.example) <img src=x> | `";
    let markdown = all_of(text, Format::Markdown);
    // Spans and the fence both use three ticks here, so every second piece is code.
    let prose: String = markdown.split("```").step_by(2).collect();
    assert!(markdown.contains(text));
    assert!(!prose.contains(['@', '[', '<', '|']), "{prose}");
    assert!(all_of("```", Format::Markdown).contains("```diff\n? ```\n"));
}

#[test]
fn markup_gains_no_element_or_attribute() {
    for format in [Format::Html, Format::Junit] {
        let marks = |text: &str| all_of(text, format).matches(['<', '"']).count();
        assert_eq!(marks("</style><script>\" onload=\"]]><!--"), marks("plain"));
    }
}

#[test]
fn sarif_results_have_an_encoded_location_and_no_links() {
    let mut report = saying("[a](1) {0}");
    (report.workspace, report.plan_file) = ("/srv/app".into(), Some("/srv/app/a b#é:.json".into()));
    report.changes.clear();
    let log: Value = serde_json::from_str(&render(&report, Format::Sarif, Options::default())).unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap();
    assert_eq!(results.len(), 2);
    for result in results {
        assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "a%20b%23%C3%A9%3A.json");
        assert!(result["message"]["text"].as_str().unwrap().contains("\\[a\\](1) {{0}}"));
    }
}

#[test]
fn a_huge_report_still_fits_a_comment_and_a_screen() {
    fn repeat_items(value: &mut Value) {
        match value {
            Value::Array(items) => *items = items.iter().cycle().take(60).cloned().collect(),
            Value::Object(keys) => keys.values_mut().for_each(repeat_items),
            _ => {}
        }
    }
    for text in ["`".repeat(700), "🙂".repeat(400), "x".repeat(280)] {
        let mut huge = json!(saying(&text));
        repeat_items(&mut huge);
        let huge: Report = serde_json::from_value(huge).unwrap();
        let (comment, summary) = (render(&huge, Format::Markdown, Options::default()), summary(&huge, false));
        assert!(comment.len() < 65_536 && comment.contains(" more\n"));
        assert!(summary.lines().count() < 40 && summary.contains("and 55 more"), "{summary}");
    }
}
