use crate::{places, plan, step, with};
use policy::attempt::Invariant::{self, Network, Permissions};
use policy::config::Config;
use policy::diff::PlanDiff;
use policy::gate;
use policy::report::Check;
use policy::widening::Places;
use serde_json::{Value, json};

fn failures(checks: &[Check]) -> Vec<(Invariant, &str)> {
    let failed = checks.iter().filter(|check| check.has_failed());
    failed.flat_map(|check| check.evidence.iter().map(|line| (check.invariant, line.as_str()))).collect()
}

fn against(old: Value, new: Value) -> Vec<Check> {
    gate::against_previous(Some((&plan(old), &places())), &plan(new), &places(), "AMEND")
}

fn under_ceiling(toml: &str, keys: Value) -> Vec<Check> {
    let repository = Places { workspace: "/srv".into(), ..places() };
    gate::ceiling(&plan(keys), &places(), &Config::parse(toml.as_bytes()).unwrap(), &repository)
}

#[test]
fn a_step_may_narrow_the_scope_but_not_pass_it() {
    let judged = |own: Value| {
        let scope = json!({ "write": ["out/"], "hide": [".env"], "limits": { "seconds": 9, "processes": 9 } });
        let steps = [with(step("P-1", "exec", "true"), "scope", own)];
        gate::step_scopes(&plan(json!({ "scope": scope, "plan": steps })), &places())
    };
    assert_eq!(failures(&judged(json!({ "write": ["out/a/"], "limits": { "seconds": 1 } }))), []);
    assert_eq!(
        failures(&judged(json!({ "hide": [], "network": ["a.example"] }))),
        [(Permissions, "step P-1: no longer hidden: .env"), (Network, "step P-1: new outbound host: a.example")]
    );
}

#[test]
fn a_rule_with_nothing_to_judge_gives_no_evidence() {
    let plain = plan(json!({}));
    assert_eq!(gate::step_scopes(&plain, &places()), []);
    assert_eq!(under_ceiling("", json!({})), []);
    assert_eq!(gate::claimed_diff(&plain, &PlanDiff::default()), None);
    assert_eq!(gate::against_previous(None, &plain, &places(), "AMEND"), []);
}

#[test]
fn the_ceiling_bounds_only_the_keys_that_it_gives() {
    let keys = json!({ "scope": { "network": ["a.ours.example", "b.example"], "env": ["KEY"], "write": ["/opt/"] } });
    let checks = under_ceiling("ceiling.network = ['*.ours.example']", keys);
    assert_eq!(failures(&checks), [(Network, "new outbound host: b.example")]);
    let checks = under_ceiling("ceiling.limits.seconds = 60", json!({}));
    assert_eq!(failures(&checks), [(Permissions, "limit raised: seconds 60 -> none")]);
}

#[test]
fn the_ceiling_starts_at_the_repository_and_bounds_file_steps() {
    let steps = [step("P-1", "create", "src/a.rs"), step("P-2", "update", "Makefile")];
    let checks = under_ceiling("ceiling.write = ['app/src/']", json!({ "plan": steps }));
    assert_eq!(failures(&checks), [(Permissions, "step P-2: new writable path: Makefile")]);
}

#[test]
fn a_false_claim_fails_and_gives_the_true_one() {
    let judged = |added: &str| {
        let plan = plan(json!({ "planDiff": { "added": [added] } }));
        gate::claimed_diff(&plan, &PlanDiff::new(None, &plan)).unwrap()
    };
    assert!(!judged("P-1").has_failed());
    assert_eq!(
        judged("P-2").required_actions,
        [r#"set planDiff to {"added":["P-1"],"changed":[],"removed":[]}, or remove it"#]
    );
}

#[test]
fn a_new_host_needs_an_amendment() {
    let hosts = |hosts: &[&str]| json!({ "scope": { "network": hosts } });
    let checks = against(hosts(&["a.example"]), hosts(&["a.example", "b.example"]));
    assert_eq!(
        failures(&checks),
        [
            (Network, "new outbound host: b.example"),
            (Network, "egress policy updated from allowlist[1] -> allowlist[2]")
        ]
    );
    assert!(checks[1].required_actions[0].ends_with("AMEND"));
    assert_eq!(failures(&against(hosts(&["a.example", "b.example"]), hosts(&["A.example.:443"]))), []);
}

#[test]
fn a_declared_widening_needs_an_amendment_once() {
    let declares = |adds: &str| json!({ "widens": [{ "file": "app.yml", "adds": adds, "reason": "needed" }] });
    for (adds, invariant) in [("b.example", Network), ("10.0.0.0/8", Network), ("repo:write", Permissions)] {
        let what = format!("the plan means to add {adds} to app.yml");
        assert_eq!(failures(&against(json!({}), declares(adds))), [(invariant, what.as_str())]);
        assert_eq!(failures(&against(declares(adds), declares(adds))), []);
    }
}

#[test]
fn a_dropped_agreement_needs_an_amendment() {
    let checks = against(json!({ "roadmap": { "item": "R-1" } }), json!({}));
    assert_eq!(failures(&checks), [(Permissions, "roadmap item \"R-1\" is dropped")]);
}
