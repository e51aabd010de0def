//! `ask` and `request`, and what no step can do.

use crate::{agree, resume, run};
use integration_tests::{Fixture, User, as_each_user, rule};
use serde_json::json;

#[test]
fn a_written_answer_is_printed() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let answers = json!({"answers": [{"question": "Which layout?", "answer": "flat"}]});
        agree(&fixture, json!({}), &[("exec", "planlock ask 'which  layout'")], answers);
        let outcome = run(&fixture);
        assert_eq!(outcome.expect(0).prints("flat").report["questions"][0]["answeredBy"], json!(null));
    });
}

#[test]
fn an_open_question_is_never_guessed() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let ask = "planlock ask 'Which change caused this bug?' --option abc123 --option def456 || echo a guess";
        fixture.run_plan(json!({}), &[("exec", ask)]).expect(75).prints("").says("planlock answer run_1");
        fixture.planlock(&["parked"]).expect(0).says("run_1").says("Which change caused this bug?").says("2. def456");
        resume(&fixture).expect(75).prints("").says("still waits");
        fixture.planlock(&["answer", "run_1", " "]).expect(2);
        fixture.planlock(&["answer", "run_1", "2"]).expect(0);
        fixture.planlock(&["parked"]).says("answer: def456").says("next:   planlock resume run_1");
        let outcome = resume(&fixture);
        assert!(outcome.expect(0).prints("def456").report["questions"][0]["answeredBy"].is_string());
        fixture.planlock(&["parked"]).expect(0).prints("");
        fixture.planlock(&["verify", "run_1"]).expect(0);
    });
}

#[test]
fn an_answer_goes_to_the_question_that_waits() {
    let fixture = Fixture::new(User::Current);
    let steps = [("exec", "planlock ask 'First?'"), ("exec", "planlock ask 'Second?'")];
    let mut plan = agree(&fixture, json!({}), &steps, json!({}));
    run(&fixture).expect(75);
    plan["answers"] = json!([{"question": "First?", "answer": "one"}]);
    fixture.save_plan(&plan).approve();
    resume(&fixture).expect(75).prints("one");
    fixture.planlock(&["answer", "run_1", "two"]).expect(0);
    resume(&fixture).expect(0).prints("two");
}

#[test]
fn a_wrapped_command_parks_and_resumes_too() {
    let fixture = Fixture::new(User::Current);
    let parked = fixture.wrap(&[], "planlock ask 'Which one?'");
    let id = parked.expect(75).report["runId"].as_str().unwrap();
    fixture.planlock(&["answer", id, "this one"]).expect(0);
    fixture.planlock(&["resume", id]).expect(0).prints("this one");
}

#[test]
fn a_question_stays_text_on_a_terminal() {
    let fixture = Fixture::new(User::Current);
    let outcome = fixture.wrap(&[], r#"text=$(printf 'a\033[2Jb\nnext: x'); planlock ask "$text" --option "$text""#);
    for shown in [outcome.expect(75).stderr.clone(), fixture.planlock(&["parked"]).stdout] {
        assert!(shown.contains("[2Jb") && !shown.contains('\x1b') && !shown.contains("\nnext: x"), "{shown}");
    }
}

#[test]
fn a_refused_request_is_no_violation_and_grants_nothing() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let request = "planlock request --read {outside}/secret --reason curious";
        let outcome = fixture.run_plan(json!({}), &[("exec", &format!("{request} || echo as agreed"))]);
        let decision = &outcome.expect(0).prints("as agreed").says("refused").report["decisions"][0];
        assert_eq!([&decision["choice"], &decision["by"]], [&json!("keep"), &json!(null)]);
        let anyway = format!("{request}; cat {{outside}}/secret");
        fixture.run_plan(json!({}), &[("exec", &anyway)]).stopped("read", "secret", rule::READ_SCOPE).prints("");
    });
}

#[test]
fn a_request_that_the_work_depends_on_parks_until_it_is_amended() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let script = "planlock request --read {outside}/secret --reason 'the data' --cannot-continue \
                      && cat {outside}/secret";
        let steps = [("exec", script)];
        fixture.run_plan(json!({}), &steps).expect(75).prints("");
        fixture.planlock(&["parked"]).says("the data").says("scope.read").says("--amend");
        fixture.plan(json!({"read": ["{outside}/secret"]}), &steps);
        resume(&fixture).expect(78).says("has changed since it was approved");
        fixture.planlock(&["approve", "plan.json", "--yes"]).expect(77).says("new readable path");
        fixture.planlock(&["approve", "plan.json", "--yes", "--amend", "it needs the data"]).expect(0);
        resume(&fixture).expect(0).prints("decoy-secret");
    });
}

#[test]
fn a_request_is_granted_only_what_the_plan_allows_already() {
    let fixture = Fixture::new(User::Current);
    let flags = ["--write", "./", "--hide", ".env", "--net", "*.api.example"];
    fixture.write(".env", "");
    for (wanted, code) in [
        ("--write src/ --read /usr/ --net eu.api.example", 0),
        ("--write src/ --net other.example", 1),
        ("--read .env", 1),
        ("--write .github/workflows/ci.yml", 1),
    ] {
        fixture.wrap(&flags, &format!("planlock request {wanted}")).expect(code);
    }
}

#[test]
fn no_step_can_approve_answer_or_amend() {
    let commands =
        ["approve plan.json --yes", "approve plan.json --yes --amend x", "answer run_1 x", "resume run_1", "merge x"];
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        for command in commands {
            let outcome = fixture.run_plan(json!({}), &[("exec", &format!("planlock {command} || true"))]);
            outcome.stopped("privilege", "planlock", rule::SELF_APPROVAL).says(rule::SELF_APPROVAL);
        }
        let everything = json!({"write": ["./", "{home}/"]});
        for (script, rule) in
            [("echo '{}' > plan.json", rule::PROTECTED), ("ls {home}/.local/state/planlock", rule::OWN_STATE)]
        {
            fixture.run_plan(everything.clone(), &[("exec", script)]).stopped_by(rule).prints("");
        }
    });
}

#[test]
fn bad_questions_and_requests_name_the_fix() {
    let fixture = Fixture::new(User::Current);
    fixture.planlock(&["ask", "Why?"]).expect(2).says("only inside a step");
    fixture.planlock(&["request", "--net", "api.example"]).expect(2).says("only inside a step");
    fixture.wrap(&[], "planlock ask ''").expect(2).says("the question is empty");
    fixture.wrap(&[], "planlock ask $(printf %070000d 1)").expect(2).says("under 64 KiB");
    fixture.wrap(&[], "planlock request --net https://api.example/").expect(2).says("fix:");
}
