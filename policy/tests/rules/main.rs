//! Reading plans and judging them. Nothing here touches a file, a process or the network.

mod config;
mod departure;
mod details;
mod diff;
mod folders;
mod gate;
mod git;
mod hints;
mod host;
mod http;
mod network;
mod pattern;
mod plan_file;
mod protected;
mod verdicts;
mod widening;

use policy::plan::{Document, Plan};
use policy::scope::Scope;
use policy::widening::Places;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// A valid plan's JSON, with these keys added or replaced.
fn plan_json(keys: Value) -> Value {
    let mut plan = json!({ "runId": "run_1", "plan": [step("P-1", "exec", "true")] });
    plan.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    plan
}

fn plan(keys: Value) -> Plan {
    Document::from_json(&plan_json(keys)).unwrap().plan
}

fn step(id: &str, action: &str, target: &str) -> Value {
    json!({ "id": id, "action": action, "target": target, "justification": "needed" })
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

fn scope(keys: Value) -> Scope {
    plan(json!({ "scope": keys })).scope
}

fn places() -> Places {
    Places { workspace: "/srv/app".into(), home: "/home/dana".into(), ..Places::default() }
}

fn same_every_time(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
