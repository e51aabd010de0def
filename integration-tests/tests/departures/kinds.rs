//! Widens, narrows, replaces, and what is none of them.

use crate::{agree, assert_departs, run};
use integration_tests::{Fixture, as_each_user, rule};
use serde_json::json;

#[test]
fn more_than_planned_widens_and_is_undone() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let script = "echo a > a.txt; mkdir -p extra || true";
        fixture.write("docs/old.md", "old");
        let outcome = fixture.run_plan(json!({}), &[("create", "a.txt"), ("exec", script)]);
        assert_departs(outcome.stopped_by(rule::LEFT_BEHIND), "widens", "extra");
        let outcome = fixture.run_plan(json!({}), &[("create", "a.txt"), ("exec", "echo a > a.txt; rm docs/old.md")]);
        assert_departs(outcome.stopped_by(rule::WRITE_SCOPE), "widens", "docs/old.md");
        assert!(!fixture.exists("a.txt") && !fixture.exists("extra") && fixture.exists("docs/old.md"));
    });
}

#[test]
fn a_file_step_that_never_happened_narrows_and_the_work_is_kept() {
    as_each_user(|user| {
        for (action, target) in [("create", "new.txt"), ("update", "old.txt"), ("delete", "old.txt")] {
            let fixture = Fixture::new(user);
            fixture.write("old.txt", "old\n");
            // Writing the same bytes again is no update.
            let script = if action == "update" { "echo old > old.txt; echo a > a.txt" } else { "echo a > a.txt" };
            let outcome = fixture.run_plan(json!({}), &[(action, target), ("create", "a.txt"), ("exec", script)]);
            assert_departs(outcome.expect(75), "narrows", &format!("step P-1 ({action} {target}) never happened"));
            assert_eq!(outcome.report["result"], "parked");
            assert_eq!(fixture.read("a.txt"), "a\n");
        }
    });
}

#[test]
fn another_layout_replaces_the_agreed_one() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let steps = [("create", "src/parser/mod.rs"), ("exec", "echo fn > src/parser.rs")];
        let outcome = fixture.run_plan(json!({"write": ["src/"]}), &steps);
        assert_departs(outcome.expect(75), "replaces", "src/parser.rs stands in its place");
    });
}

#[test]
fn an_unmet_criterion_parks_and_a_met_one_is_evidence() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let criteria = json!({"acceptance": [
            {"id": "C-1", "description": "it greets", "command": "grep -q hello a.txt"},
            {"id": "C-2", "description": "it exists", "command": "test -f a.txt"},
        ]});
        agree(&fixture, json!({}), &[("create", "a.txt"), ("exec", "echo bye > a.txt")], criteria);
        let outcome = run(&fixture);
        assert_departs(outcome.expect(75), "narrows", "criterion C-1 is not met: it greets");
        let checked = &outcome.report["evidence"]["acceptance"];
        assert_eq!([&checked[0]["status"], &checked[1]["status"]], ["fail", "pass"]);
    });
}

#[test]
fn a_criterion_is_confined_like_a_step() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let criteria = json!({"acceptance": [{"id": "C-1", "description": "x", "command": "cat {outside}/secret"}]});
        agree(&fixture, json!({}), &[("exec", "true")], criteria);
        run(&fixture).stopped("read", "secret", rule::READ_SCOPE).prints("");
    });
}

#[test]
fn order_temporary_files_and_scratch_space_never_depart() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write(".gitignore", "build/\n").write("b.txt", "old\n").commit();
        let script = "sed -i s/old/new/ b.txt; echo a > a.txt.tmp; mv a.txt.tmp a.txt; \
                      touch build/a.txt $TMPDIR/left $HOME/left";
        let steps = [("exec", script), ("create", "a.txt"), ("update", "b.txt")];
        let outcome = fixture.run_plan(json!({"write": ["build/"]}), &steps);
        assert_eq!(outcome.expect(0).report["departures"], json!([]));
        assert_eq!((fixture.read("a.txt"), fixture.read("b.txt")), ("a\n".into(), "new\n".into()));
    });
}
