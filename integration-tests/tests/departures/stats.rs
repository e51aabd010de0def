//! `stats`.

use crate::resume;
use integration_tests::{Fixture, User, wait_until};
use serde_json::{Value, json};

#[test]
fn runs_departures_rules_questions_and_time_parked_are_counted() {
    let fixture = Fixture::new(User::Current);
    let stats = || serde_json::from_str::<Value>(&fixture.planlock(&["stats", "--json"]).expect(0).stdout).unwrap();
    assert_eq!(stats()["runs"], json!({}));

    let stopped = [(); 2].map(|()| fixture.wrap(&[], "cat {outside}/secret"));
    fixture.run_plan(json!({}), &[("exec", "planlock ask Which")]).expect(75);
    wait_until("the wait is counted", || stats()["parkedSeconds"] != 0);
    fixture.planlock(&["answer", "run_1", "this"]).expect(0);
    resume(&fixture).expect(0);
    assert_ne!(stats()["parkedSeconds"], 0);
    fixture.run_plan(json!({}), &[("create", "a.txt"), ("exec", "true")]).expect(75);

    let (counted, rule) = (stats(), stopped[0].report["attempts"][0]["rule"].as_str().unwrap());
    assert_eq!(counted["runs"], json!({"fail": 2, "parked": 1, "pass": 1}));
    assert_eq!(counted["departures"], json!({"narrows": 1, "widens": 2}));
    assert_eq!(counted["rules"], json!({rule: 2}));
    assert_eq!(counted["questions"], json!({"asked": 1, "answeredByAPerson": 1}));
    fixture.planlock(&["stats"]).says(&format!("2  {rule}")).says("1 asked, 1 answered by a person");
}
