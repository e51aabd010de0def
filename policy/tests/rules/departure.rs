use crate::{plan, step};
use policy::departure::{Departure, between_versions, of_edited_agreements, of_missing_steps};
use policy::plan::{Action, Step};
use policy::report::ChangedPath;
use serde_json::{Value, json};

fn changed(change: Action, path: &str) -> ChangedPath {
    ChangedPath { path: path.to_owned(), change, granted_by: None }
}

fn described(departures: Vec<Departure>) -> Vec<String> {
    departures.iter().map(|departure| format!("{}: {}", departure.kind, departure.what)).collect()
}

fn criterion(command: &str) -> Value {
    json!([{ "id": "AC-1", "description": "works", "command": command, "file": "./check.sh" }])
}

#[test]
fn a_missing_step_narrows_unless_a_like_change_stands_in() {
    let steps = ["src/a.rs", "src/b.rs", "src/c.rs"].map(|path| Step::new("P", Action::Create, path, ""));
    let unplanned = [
        changed(Action::Create, "other.rs"),
        changed(Action::Create, "lib/a.rs"),
        changed(Action::Update, "lib/c.rs"),
        changed(Action::Create, "c.rs/"),
    ];
    let expected = [
        "replaces: step P (create src/a.rs) never happened; lib/a.rs stands in its place",
        "replaces: step P (create src/b.rs) never happened; other.rs stands in its place",
        "narrows: step P (create src/c.rs) never happened",
    ];
    assert_eq!(described(of_missing_steps(&steps.each_ref(), &unplanned)), expected);
}

#[test]
fn editing_a_criterion_departs_unless_a_step_names_the_file() {
    let changes = [changed(Action::Update, "check.sh")];
    let unplanned = plan(json!({ "acceptance": criterion("true") }));
    let expected = ["replaces: the run changed ./check.sh, which holds criterion AC-1"];
    assert_eq!(described(of_edited_agreements(&unplanned, &changes)), expected);
    let planned = plan(json!({ "acceptance": criterion("true"), "plan": [step("P-1", "update", "check.sh")] }));
    assert_eq!(of_edited_agreements(&planned, &changes), []);
}

#[test]
fn a_new_version_may_add_agreements_but_not_drop_or_change_them() {
    let old =
        plan(json!({ "acceptance": criterion("make"), "answers": [{ "question": "Keep it?", "answer": "yes" }] }));
    assert_eq!(between_versions(&plan(json!({})), &old), []);
    let new = plan(json!({ "acceptance": criterion("true"), "plan": [step("P-1", "update", "check.sh")] }));
    let expected = [
        "replaces: criterion AC-1 is changed",
        "narrows: the answer to \"Keep it?\" is dropped",
        "replaces: a new step edits ./check.sh, which holds criterion AC-1",
    ];
    assert_eq!(described(between_versions(&old, &new)), expected);
}
