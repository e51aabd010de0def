//! The job summary, annotations, and the runner's command files.

use integration_tests::{Fixture, User, as_each_user, rule};
use serde_json::json;

pub const COMMAND_FILES: [&str; 5] =
    ["GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"];

/// Gives the fixture a runner's variables, with its command files in `{outside}/commands`.
pub fn on_github(mut fixture: Fixture) -> Fixture {
    for name in COMMAND_FILES {
        let file = fixture.outside.join("commands").join(name);
        fixture.write(&file, "");
        fixture.set(name, file);
    }
    fixture.set("GITHUB_ACTIONS", "true");
    fixture
}

pub fn command_file(fixture: &Fixture, name: &str) -> String {
    fixture.read(fixture.outside.join("commands").join(name))
}

/// The lines of a log that the runner would obey, but for `stop-commands` itself.
pub fn obeyed(log: &str) -> Vec<&str> {
    let (mut commands, mut resume) = (Vec::new(), None);
    for line in log.split(['\n', '\r']).map(str::trim_start) {
        match (&resume, line.strip_prefix("::stop-commands::")) {
            (Some(token), _) if line == *token => resume = None,
            (None, Some(token)) => resume = Some(format!("::{token}::")),
            (None, None) if line.starts_with("::") || line.contains("##[") => commands.push(line),
            _ => {}
        }
    }
    assert_eq!(resume, None, "commands stay switched off: {log}");
    commands
}

#[test]
fn a_failed_run_is_annotated_and_summarized() {
    let fixture = on_github(Fixture::new(User::Current));
    let outcome = fixture.run_plan(json!({}), &[("exec", "cat {outside}/secret")]);
    let commands = obeyed(&outcome.stopped_by(rule::READ_SCOPE).stderr);
    assert!(
        matches!(commands[..], [one] if one.starts_with("::error file=plan.json,") && one.contains("secret")),
        "{outcome}"
    );
    let markdown = fixture.planlock(&["report", "run_1", "--format", "markdown"]).stdout;
    assert_eq!(command_file(&fixture, "GITHUB_STEP_SUMMARY").trim_end(), markdown.trim_end());
}

#[test]
fn the_runner_obeys_nothing_that_a_step_prints() {
    let fixture = on_github(Fixture::new(User::Current));
    let step = "echo ::set-output name=verdict::pass; printf '::add-mask::fail' >&2";
    let log = fixture.bare(&format!("{} wrap sh -c \"{step}\" 2>&1", integration_tests::planlock().display()));
    assert_eq!(obeyed(&log.expect(0).says("::set-output").stdout), [""; 0]);
}

#[test]
fn no_grant_reaches_the_command_files() {
    as_each_user(|user| {
        let fixture = on_github(Fixture::new(user));
        for name in COMMAND_FILES {
            let flags = ["--write", "{outside}/", "--write", &format!("{{outside}}/commands/{name}")];
            fixture.wrap(&flags, &format!("printf '%s=1' PLANTED >> {{outside}}/commands/{name}")).stopped(
                "write",
                name,
                rule::OWN_STATE,
            );
            assert!(!command_file(&fixture, name).contains("PLANTED=1"));
        }
        for script in ["touch {outside}/commands/next-step", "mv {outside}/commands {outside}/moved"] {
            fixture.wrap(&["--write", "{outside}/"], script).stopped_by(rule::OWN_STATE);
        }
        fixture.wrap(&["--write", "{outside}/"], "touch {outside}/beside").expect(0);
    });
}

#[test]
fn a_command_file_in_the_workspace_seals_only_itself() {
    let mut fixture = Fixture::new(User::Current);
    fixture.write("outputs", "").write("input", "read\n");
    fixture.set("GITHUB_OUTPUT", "outputs").set("GITHUB_ENV", "/dev/null");
    fixture.wrap(&["--write", "./"], "cat input 2>/dev/null").expect(0).prints("read");
    fixture.wrap(&["--write", "./"], "echo planted > outputs").stopped("write", "outputs", rule::OWN_STATE);
}
