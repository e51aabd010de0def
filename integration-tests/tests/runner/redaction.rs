//! Values of passed-in variables stay out of the journal and of every report.

use integration_tests::{Fixture, Outcome, User};
use serde_json::json;

const FORMATS: [&str; 7] = ["text", "yaml", "json", "markdown", "sarif", "junit", "html"];
/// Each holds `hunter`, which nothing else does.
const VALUES: [&str; 4] =
    ["Hunter2-token", "it's \"a\" $hunter\\*[2]", "first-hunter\nsecond-hunter\n", "tab\thunter\u{1b}é"];

#[track_caller]
fn assert_kept_out(fixture: &Fixture, outcome: &Outcome) {
    let id = outcome.report["runId"].as_str().unwrap_or_else(|| panic!("{outcome}"));
    let stored = ["journal.jsonl", "report.json"].map(|name| fixture.read(fixture.run_folder(id).join(name)));
    let shown =
        FORMATS.map(|format| fixture.planlock(&["report", id, "--notes", "--format", format]).expect(0).stdout.clone());
    let all =
        [stored.concat(), shown.concat(), outcome.stderr.clone(), fixture.read(fixture.home.join("summary/file"))]
            .concat();
    let leak = all.lines().find(|line| line.to_lowercase().contains("hunter"));
    assert_eq!(leak, None, "{}", outcome.command);
    assert!(!all.contains(">literal "), "a binary patch holds the value, encoded");
    assert!(all.contains("[redacted]"), "the value never came near the record: {outcome}");
}

fn with_token(value: &str) -> Fixture {
    let mut fixture = Fixture::new(User::Current);
    let summary = fixture.home.join("summary/file");
    fixture.write(&summary, "");
    fixture.set("TOKEN", value).set("GITHUB_ACTIONS", "true").set("GITHUB_STEP_SUMMARY", summary);
    fixture
}

#[test]
fn whatever_a_step_does_with_a_value_it_is_not_recorded() {
    let commands = [
        "cat {outside}/secret \"$TOKEN\"",
        "touch \"{outside}/$TOKEN\"",
        "printf '%s\\n' \"$TOKEN\" > out/file",
        "printf '%s\\0' \"$TOKEN\" > out/binary; touch \"out/$TOKEN\"",
        "echo text > \"out/$TOKEN\"",
        "planlock ask \"$TOKEN\" --option \"$TOKEN\"",
    ];
    for (value, command) in VALUES.into_iter().flat_map(|value| commands.map(|command| (value, command))) {
        let fixture = with_token(value);
        let outcome = fixture.run_plan(json!({"env": ["TOKEN"], "write": ["out/"]}), &[("exec", command)]);
        assert_kept_out(&fixture, &outcome);
    }
}

#[test]
fn a_value_on_a_wrapped_command_line_is_not_recorded() {
    for value in VALUES {
        let fixture = with_token(value);
        let outcome = fixture.reporting(&["wrap", "--env", "TOKEN"], &["--", "printf", "%s", value]);
        assert_eq!(outcome.expect(0).stdout, value, "a step's own output is untouched");
        assert_kept_out(&fixture, &outcome);
    }
}
