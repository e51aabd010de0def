//! State that version 0.1.0 wrote must stay readable. Never regenerate `format-1/`; add a sample for a new format.

use integration_tests::{Fixture, Outcome, User, in_own_network, repository};
use nix::mount::{MsFlags, mount};
use serde_json::Value;

/// Whether `now` has all that `then` had. Later versions may add keys.
fn holds_all_of(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => then.iter().all(|(key, value)| holds_all_of(&now[key], value)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds_all_of(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn an_approval_a_journal_a_report_and_undo_data_of_format_1_open_whole() {
    in_own_network(&[], &[], || {
        // The sample holds absolute paths, so it goes back where it was made, on a disk that only this test sees.
        mount(Some("tmpfs"), "/srv", Some("tmpfs"), MsFlags::empty(), None::<&str>).unwrap();
        let mut fixture = Fixture::new(User::Current);
        fixture
            .set("XDG_STATE_HOME", "/srv/state")
            .set("SAMPLE", repository().join("integration-tests/tests/runner/format-1"));
        fixture.bare("cp -R \"$SAMPLE\"/. /srv && chmod -R u=rwX,go=rX /srv").expect(0);
        let planlock =
            |arguments: &[&str]| Outcome::of(fixture.planlock_command().args(arguments).current_dir("/srv/project"));
        let parse = |outcome: Outcome| serde_json::from_str::<Value>(&outcome.expect(0).stdout).unwrap();

        planlock(&["verify", "sample"]).expect(0);
        let stored = parse(fixture.bare("cat /srv/state/planlock/*/runs/sample/1/report.json"));
        let report = parse(planlock(&["report", "sample", "--format", "json"]));
        assert!(holds_all_of(&report, &stored), "{report:#}\n{stored:#}");

        planlock(&["undo", "sample"]).expect(0);
        fixture.bare("cd /srv/project && ls && cat kept removed").prints("kept\nplan.json\nremoved\nold\ngone");
        planlock(&["run", "plan.json"]).expect(0);
    });
}
