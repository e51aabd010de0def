//! Criteria, the roadmap item and written answers bind later versions, and the run.

use crate::{agree, assert_departs, run};
use integration_tests::{Fixture, User, as_each_user};
use serde_json::{Value, json};

fn agreements() -> Value {
    json!({
        "acceptance": [{"id": "C-1", "description": "it works", "command": "true", "file": "docs/criteria.md"}],
        "roadmap": {"item": "One crate", "file": "docs/roadmap.md"},
        "answers": [{"question": "Which layout?", "answer": "flat", "file": "docs/answers.md"}],
    })
}

#[test]
fn dropping_or_changing_one_needs_an_amendment() {
    let edit_of_its_file = json!({"id": "P-1", "action": "update", "target": "docs/roadmap.md", "justification": "x"});
    let cases = [
        ("/acceptance", json!([]), "criterion C-1 is dropped"),
        ("/acceptance/0/command", json!("exit 0"), "criterion C-1 is changed"),
        ("/roadmap", Value::Null, "roadmap item \"One crate\" is dropped"),
        ("/roadmap/item", json!("Two crates"), "roadmap item \"One crate\" is changed"),
        ("/answers", json!([]), "the answer to \"Which layout?\" is dropped"),
        ("/answers/0/answer", json!("nested"), "the answer to \"Which layout?\" is changed"),
        ("/plan/0", edit_of_its_file, "a new step edits docs/roadmap.md"),
    ];
    for (place, value, words) in cases {
        let fixture = Fixture::new(User::Current);
        let mut plan = agree(&fixture, json!({}), &[("exec", "true")], agreements());
        *plan.pointer_mut(place).unwrap() = value;
        plan.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        fixture.save_plan(&plan);
        fixture.planlock(&["check", "plan.json"]).expect(77).says(words);
        fixture.planlock(&["approve", "plan.json", "--yes"]).expect(77).says(words).says("--amend");
        run(&fixture).expect(78).says("has changed since it was approved");
        fixture.planlock(&["approve", "plan.json", "--yes", "--amend", "we changed our minds"]).expect(0);
    }
}

#[test]
fn adding_one_needs_no_amendment() {
    let fixture = Fixture::new(User::Current);
    let mut plan = agree(&fixture, json!({}), &[("exec", "true")], json!({}));
    plan.as_object_mut().unwrap().extend(agreements().as_object().unwrap().clone());
    fixture.save_plan(&plan).planlock(&["approve", "plan.json", "--yes"]).expect(0);
}

#[test]
fn a_run_that_edits_the_file_of_one_parks() {
    let cases = [
        ("echo x >> docs/criteria.md", "docs/criteria.md"),
        ("rm docs/roadmap.md", "docs/roadmap.md"),
        ("mv docs/answers.md docs/old.md", "docs/answers.md"),
    ];
    as_each_user(|user| {
        for (script, file) in cases {
            let fixture = Fixture::new(user);
            fixture.write(file, "agreed\n");
            agree(&fixture, json!({"write": ["docs/"]}), &[("exec", script)], agreements());
            assert_departs(run(&fixture).expect(75), "replaces", &format!("the run changed {file}"));
        }
    });
}

#[test]
fn a_step_that_names_the_file_may_edit_it() {
    let fixture = Fixture::new(User::Current);
    fixture.write("docs/roadmap.md", "- [ ] One crate\n");
    let steps = [("update", "docs/roadmap.md"), ("exec", "echo '- [x] One crate' > docs/roadmap.md")];
    agree(&fixture, json!({}), &steps, agreements());
    run(&fixture).expect(0);
}
