//! A parked run goes on where it stopped, and a person's edits survive it.

use crate::{agree, resume, run};
use integration_tests::{Fixture, User, as_each_user, rule};
use serde_json::json;

const AROUND_A_QUESTION: [(&str, &str); 4] = [
    ("update", "log.txt"),
    ("exec", "echo first >> log.txt"),
    ("exec", "answer=$(planlock ask 'Which?'); echo $answer >> log.txt"),
    ("exec", "echo last >> log.txt"),
];

#[test]
fn finished_steps_are_not_repeated_and_undo_covers_both_sittings() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("log.txt", "").run_plan(json!({}), &AROUND_A_QUESTION).expect(75);
        assert_eq!(fixture.read("log.txt"), "first\n");
        // Neither the temporary folder nor the cache need last until another day.
        fixture.bare("rm -rf $TMPDIR/* {home}/.cache").expect(0);
        fixture.planlock(&["answer", "run_1", "this"]).expect(0);
        resume(&fixture).expect(0);
        assert_eq!(fixture.read("log.txt"), "first\nthis\nlast\n");
        resume(&fixture).expect(2).says("not parked");
        fixture.planlock(&["undo", "run_1"]).expect(0);
        assert_eq!(fixture.read("log.txt"), "");
    });
}

#[test]
fn a_parked_preview_goes_on_in_its_checkout() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("log.txt", "").commit().plan(json!({}), &AROUND_A_QUESTION);
        fixture.approve().planlock(&["preview", "plan.json"]).expect(75);
        fixture.planlock(&["merge", "run_1"]).expect(75);
        fixture.planlock(&["answer", "run_1", "this"]).expect(0);
        resume(&fixture).expect(0);
        assert_eq!(fixture.read("log.txt"), "");
        fixture.planlock(&["merge", "run_1"]).expect(0);
        assert_eq!(fixture.read("log.txt"), "first\nthis\nlast\n");
    });
}

#[test]
fn an_edit_made_while_parked_survives_a_later_violation() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let steps = [
            ("exec", "echo run | tee notes/a notes/b"),
            ("exec", "planlock ask 'Go on?'"),
            ("exec", "echo again | tee -a notes/a notes/c; cat {outside}/secret"),
        ];
        fixture.write("notes/a", "old\n").run_plan(json!({"write": ["notes/"]}), &steps).expect(75);
        fixture.write("notes/a", "mine\n").write("notes/c", "mine too\n");
        fixture.planlock(&["answer", "run_1", "yes"]).expect(0);
        resume(&fixture).stopped("read", "secret", rule::READ_SCOPE);
        assert_eq!((fixture.read("notes/a"), fixture.read("notes/c")), ("mine\n".into(), "mine too\n".into()));
        assert!(!fixture.exists("notes/b"));
    });
}

#[test]
fn a_missing_step_is_settled_by_hand_or_by_amendment() {
    let steps = [("exec", "echo ran"), ("update", "a.txt")];
    let parked = || {
        let fixture = Fixture::new(User::Current);
        fixture.write("a.txt", "old\n").run_plan(json!({}), &steps).expect(75).prints("ran");
        fixture.planlock(&["parked"]).says("narrows").says("a.txt");
        fixture.planlock(&["answer", "run_1", "x"]).expect(2).says("no open question");
        resume(&fixture).expect(75).prints("");
        fixture
    };
    let by_hand = parked();
    resume(by_hand.write("a.txt", "mine\n")).expect(0).prints("");
    assert_eq!(by_hand.read("a.txt"), "mine\n");

    let amended = parked();
    amended.plan(json!({}), &steps[..1]);
    let outcome = resume(amended.approve());
    assert_eq!(outcome.expect(0).prints("").report["departures"][0]["settled"], true);
}

#[test]
fn a_criterion_is_checked_again() {
    let fixture = Fixture::new(User::Current);
    let criteria = json!({"acceptance": [{"id": "C-1", "description": "signed off", "command": "test -f ok"}]});
    agree(&fixture, json!({}), &[("exec", "echo ran")], criteria);
    run(&fixture).expect(75);
    resume(fixture.write("ok", "")).expect(0).prints("");
}

#[test]
fn a_finished_step_that_an_amendment_changes_runs_again() {
    let fixture = Fixture::new(User::Current);
    let mut plan = fixture.plan(json!({}), &[("create", "a.txt"), ("exec", "echo one"), ("exec", "planlock ask Go")]);
    plan["plan"][0]["content"] = json!("draft");
    run(fixture.save_plan(&plan).approve()).expect(75).prints("one");
    (plan["plan"][0]["content"], plan["plan"][1]["target"]) = (json!("final"), json!("echo two"));
    fixture.save_plan(&plan).approve().planlock(&["answer", "run_1", "yes"]).expect(0);
    resume(&fixture).expect(0).prints("two\nyes");
    assert_eq!(fixture.read("a.txt"), "final");
}
