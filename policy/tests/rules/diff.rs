use crate::{plan, step, with};
use policy::diff::PlanDiff;
use serde_json::{Value, json};

fn between(old: Value, new: Value) -> PlanDiff {
    PlanDiff::new(Some(&plan(old)), &plan(new))
}

fn added_changed_and_removed() -> PlanDiff {
    between(
        json!({ "plan": [step("P-2", "exec", "make deploy"), step("P-3", "exec", "cargo test")] }),
        json!({ "plan": [step("P-3", "exec", "cargo test -p policy"), step("P-7", "update", "src/limits.rs")] }),
    )
}

#[test]
fn steps_are_matched_by_id() {
    let diff = added_changed_and_removed();
    let expected = [
        "+ [P-7] update src/limits.rs",
        r#"~ [P-3] exec "cargo test" -> "cargo test -p policy""#,
        r#"- [P-2] exec "make deploy""#,
    ];
    assert_eq!(diff.lines, expected);
    assert_eq!(json!(diff.ids), json!({ "added": ["P-7"], "changed": ["P-3"], "removed": ["P-2"] }));
}

#[test]
fn a_first_version_is_all_new_and_an_equal_one_has_no_diff() {
    let first = plan(json!({ "scope": { "env": ["KEY"] } }));
    assert_eq!(PlanDiff::new(None, &first).lines, ["+ [P-1] exec \"true\"", "+ scope.env: KEY"]);
    assert_eq!(PlanDiff::new(Some(&first), &first), PlanDiff::default());
}

#[test]
fn moving_one_step_shows_only_that_step() {
    let ordered = |ids: [&str; 4]| json!({ "plan": ids.map(|id| step(id, "create", id)) });
    let diff = between(ordered(["a", "b", "c", "d"]), ordered(["b", "c", "d", "a"]));
    assert_eq!(diff.lines, ["> [a] create a moved from position 1 to 4"]);
    assert_eq!(diff.ids, Default::default());
}

#[test]
fn scope_lines_follow_the_steps() {
    let diff = between(
        json!({ "scope": { "network": ["a.example", "b.example"], "limits": { "seconds": 5 } } }),
        json!({ "scope": { "network": ["c.example", "a.example"], "reads": "note" }, "plan": [step("P-1", "delete", "x")] }),
    );
    let expected = [
        "~ [P-1] exec \"true\" -> delete x",
        "+ scope.network: c.example",
        "+ scope.reads: note",
        "- scope.network: b.example",
        "- scope.limits.seconds: 5",
    ];
    assert_eq!(diff.lines, expected);
}

#[test]
fn a_change_that_leaves_the_target_alone_is_still_shown() {
    let cases = [
        ("exec", "scope", json!({ "network": [] }), r#"(scope: the plan's -> {"network":[]})"#),
        ("exec", "kind", json!("test"), r#"(kind: null -> "test")"#),
        ("create", "content", json!("a\nb\n"), "(content: 2 lines)"),
        ("create", "justification", json!("other"), r#"(justification: "other")"#),
    ];
    for (action, key, value, detail) in cases {
        let old = step("P-1", action, "x");
        let diff = between(json!({ "plan": [old] }), json!({ "plan": [with(old, key, value)] }));
        assert!(diff.ids.changed == ["P-1"] && diff.lines[0].ends_with(detail), "{diff:?}");
    }
}

#[test]
fn a_target_cannot_forge_a_line() {
    let forged = plan(json!({ "plan": [step("P-1", "create", "a\n- [P-2] \x1b[2K")] }));
    assert_eq!(PlanDiff::new(None, &forged).lines, ["+ [P-1] create a\\n- [P-2] \\u{1b}[2K"]);
}

#[test]
fn a_claim_must_be_the_whole_truth() {
    let diff = added_changed_and_removed();
    assert!(diff.false_claims(&diff.ids).is_empty());
    let claim = serde_json::from_value(json!({ "added": ["P-7", "P-9"], "changed": ["P-3"] })).unwrap();
    let expected = ["planDiff claims that P-9 is added, but it is not", "planDiff omits that P-2 is removed"];
    assert_eq!(diff.false_claims(&claim), expected);
}
