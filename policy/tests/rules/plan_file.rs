use crate::{plan_json, same_every_time, step, with};
use policy::attempt::Grant;
use policy::plan::{Action, Document, MAX_BYTES, MAX_STEPS};
use proptest::prelude::*;
use serde_json::{Value, json};

const MINIMAL: &str = include_str!("../plans/minimal.json");
const SCOPED: &str = include_str!("../plans/scoped.json");

fn digest(bytes: impl AsRef<[u8]>) -> String {
    Document::parse(bytes.as_ref()).unwrap().digest()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, place: &str, problem: &str, fix: &str) {
    let Err(error) = Document::parse(bytes.as_ref()) else { panic!("accepted; expected {place}: {problem}") };
    assert!(error.place.starts_with(place) && error.problem.contains(problem) && error.fix.contains(fix), "{error}");
}

#[test]
fn the_example_plans_parse_as_they_are() {
    let (minimal, scoped) = (Document::parse(MINIMAL.as_bytes()).unwrap(), Document::parse(SCOPED.as_bytes()).unwrap());
    assert_eq!((minimal.plan.steps[0].action, minimal.plan.scope.is_unset()), (Action::Create, true));
    let last = scoped.plan.steps[3].scope_within(&scoped.plan.scope);
    assert_eq!((last.network, last.write), (Some(vec![]), Some(vec!["target/".to_owned()])));
}

#[test]
fn encoding_and_layout_do_not_change_the_digest() {
    let marked = format!("\u{feff}{SCOPED}");
    let parsed: Value = serde_json::from_str(SCOPED).unwrap();
    let reversed: Value = parsed.as_object().unwrap().clone().into_iter().rev().collect();
    let spellings: [Vec<u8>; 7] = [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
        SCOPED.replace('\n', "\r\n").into(),
        SCOPED.replace("rust", "\\u0072ust").into(),
        format!("{parsed:#}").into(),
        reversed.to_string().into(),
    ];
    assert_eq!(spellings.map(digest), [(); 7].map(|()| digest(SCOPED)));
    assert_ne!(digest(SCOPED.replace("Prove it", "Prove  it")), digest(SCOPED));
}

#[test]
fn broken_json_names_the_place_and_the_fix() {
    assert_refused(&MINIMAL[..120], "plan[0]", "cut off", "whole file");
    assert_refused("", "line 1", "cut off", "whole file");
    assert_refused(format!("{MINIMAL} x"), "line 11", "trailing", "plain JSON");
    assert_refused("{ // why\n}", "line 1", "key must be a string", "no comments");
    assert_refused(b"{\"runId\": \"\xff\"}", "the plan", "not UTF-8", "save it as UTF-8");
}

#[test]
fn a_repeated_key_is_refused_at_any_depth() {
    let repeat = |old: &str, new: &str| MINIMAL.replacen(old, new, 1);
    assert_refused(repeat("{", r#"{"runId": "other","#), "line 2", "duplicate", "keep one \"runId\"");
    assert_refused(repeat(r#""id""#, r#""target": "x", "id""#), "plan[0]", "duplicate", "keep one \"target\"");
    let claim = repeat(r#""tests": []"#, r#""tests": [{"run": {"ok": false, "ok": true}}]"#);
    assert_refused(claim, "evidence.tests[0].run", "duplicate", "keep one \"ok\"");
}

#[test]
fn bad_values_name_the_place_and_the_fix() {
    let one = |step: Value| json!({ "plan": [step] });
    let exec = || step("P-1", "exec", "true");
    let cases = [
        (json!({ "scope": { "netwrok": [] } }), "scope.netwrok", "unknown field", "did you mean \"network\"?"),
        (json!({ "zzz": 1 }), "zzz", "unknown field", "use one of"),
        (one(step("P-1", "exce", "true")), "plan[0].action", "unknown variant", "did you mean \"exec\"?"),
        (one(json!({ "id": "P-1" })), "plan[0]", "missing field", "add \"action\""),
        (json!({ "plan": [] }), "plan", "no steps", "at least one"),
        (json!({ "plan": [exec(), exec()] }), "plan[1].id", "repeated", "its own"),
        (one(step("P-1", "create", "../x")), "plan[0].target", "outside the workspace", "relative"),
        (one(step("P-1", "update", "/srv/x")), "plan[0].target", "outside the workspace", "relative"),
        (one(step("P-1", "delete", "./")), "plan[0].target", "names no file", "relative"),
        (one(step("P-1", "create", "out/")), "plan[0].target", "is a folder", "scope.write"),
        (one(step("P-1", "exec", " ")), "plan[0].target", "empty", "shell command"),
        (one(with(exec(), "content", json!("x"))), "plan[0].content", "no content", "create or update"),
        (json!({ "runId": "../run" }), "runId", "cannot name a run", "a path is not a name"),
        (json!({ "baseCommit": "main" }), "baseCommit", "not a commit hash", "rev-parse"),
        (json!({ "formatVersion": 2 }), "formatVersion", "unknown", "use 1"),
        (json!({ "scope": { "network": ["https://a.example"] } }), "scope.network[0]", "is a URL", "host:port"),
        (json!({ "scope": { "write": ["src/[a"] } }), "scope.write[0]", "not a valid glob", "a glob"),
        (json!({ "scope": { "limits": { "seconds": 0 } } }), "scope.limits.seconds", "nonzero", "schema"),
        (json!({ "invariants": { "networkScopeCannotWiden": false } }), "invariants.network", "switched off", "true"),
        (json!({ "widens": [{ "file": "/x", "adds": "a", "reason": "b" }] }), "widens[0].file", "outside", "relative"),
    ];
    for (keys, place, problem, fix) in cases {
        assert_refused(plan_json(keys).to_string(), place, problem, fix);
    }
}

#[test]
fn a_list_cannot_stand_in_for_an_object() {
    let cases = [
        (json!({ "scope": [] }), "scope"),
        (json!({ "scope": [[], ["/"]] }), "scope"),
        (json!({ "scope": { "limits": [5] } }), "scope.limits"),
        (json!({ "plan": [["P-1", "exec", "true", "needed"]] }), "plan[0]"),
    ];
    for (keys, place) in cases {
        assert_refused(plan_json(keys).to_string(), place, "expected an object", "schema");
    }
}

#[test]
fn an_error_shows_no_secret_and_no_escape_sequence() {
    let error = |keys| Document::from_json(&plan_json(keys)).unwrap_err().to_string();
    assert!(!error(json!({ "scope": { "env": ["KEY=hunter2"] } })).contains("hunter2"));
    assert!(!error(json!({ "\x1b[2J`a`\x1b": 1 })).contains('\x1b'));
}

#[test]
fn size_and_depth_are_bounded() {
    assert_refused(vec![b' '; MAX_BYTES + 1], "the plan", "over 16 MiB", "split");
    let steps = (0..=MAX_STEPS).map(|id| format!(r#"{{"id":"{id}","action":"exec","target":"x","justification":""}}"#));
    let long = format!(r#"{{"runId":"r","plan":[{}]}}"#, steps.collect::<Vec<_>>().join(","));
    assert_refused(long, "plan", "more than 100,000 steps", "split");
    let deep = MINIMAL.replace(r#""tests": []"#, &format!(r#""tests": {}"#, "[".repeat(100_000)));
    assert_refused(deep, "evidence.tests", "nests deeper", "flatten");
}

#[test]
fn a_grant_reaches_the_plan_and_the_step_that_narrows_it() {
    let scoped = Document::parse(SCOPED.as_bytes()).unwrap();
    let next = scoped.granting(&Grant::Network("b.example".into()), "P-4", "needed").unwrap().json();
    assert_eq!(next["scope"]["network"], json!(["api.model.example", "b.example"]));
    assert_eq!(next["plan"][3]["scope"]["network"], json!(["b.example"]));
}

#[test]
fn extreme_numbers_have_a_digest() {
    let keys =
        json!({ "scope": { "limits": { "seconds": u64::MAX } }, "evidence": { "tests": [i64::MIN, 1e308, -0.0] } });
    assert_eq!(digest(plan_json(keys).to_string()).len(), 64);
}

/// Approvals and signatures bind these bytes, so they may never change.
#[test]
fn the_canonical_form_sorts_by_utf16_and_writes_numbers_as_doubles() {
    let claim = json!({ "\u{fb33}": -0.0, "\u{1f600}": 4.50, "9": 1e21, "10": [u64::MAX, "\u{7f}\t/"] });
    let document = Document::from_json(&plan_json(json!({ "evidence": { "tests": [claim] } }))).unwrap();
    let claim = "{\"10\":[18446744073709552000,\"\u{7f}\\t/\"],\"9\":1e+21,\"\u{1f600}\":4.5,\"\u{fb33}\":0}";
    assert!(document.canonical().starts_with(format!("{{\"evidence\":{{\"tests\":[{claim}]}},\"plan\":[").as_bytes()));
}

proptest! {
    #![proptest_config(same_every_time(1000))]

    #[test]
    fn any_bytes_give_a_plan_or_advice(
        at in 0..SCOPED.len(),
        removed in prop_oneof![0..4_usize, Just(SCOPED.len())],
        inserted in prop_oneof![any::<Vec<u8>>(), "[ -~]{0,3}".prop_map(String::into_bytes)],
    ) {
        let mut bytes = SCOPED.as_bytes().to_vec();
        bytes.splice(at..SCOPED.len().min(at + removed), inserted.clone());
        for bytes in [bytes, inserted] {
            match Document::parse(&bytes) {
                Ok(document) => prop_assert_eq!(digest(document.canonical()), document.digest()),
                Err(error) => prop_assert!(!error.place.is_empty() && !error.fix.is_empty()),
            }
        }
    }
}
