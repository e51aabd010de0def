use crate::{plan, step, with};
use policy::diff::{Details, PlanDiff};
use policy::render::detailed_diff;
use policy::text::printable;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

fn shown_within(time: Duration, old: Option<Value>, new: Value, file: &str) -> String {
    let (old, new) = (old.map(plan), plan(new));
    let diff = PlanDiff::new(old.as_ref(), &new);
    let details = Details::new(old.as_ref(), &new, &diff.ids, &mut |_| Ok(file.to_owned()), Instant::now() + time);
    detailed_diff(&diff.lines, &details, false)
}

fn shown(old: Option<Value>, new: Value, file: &str) -> String {
    shown_within(Duration::from_secs(600), old, new, file)
}

fn writing(action: &str, content: &str) -> Value {
    json!({ "plan": [with(step("P-1", action, "x"), "content", json!(content))] })
}

fn quoted(shown: &str) -> Vec<&str> {
    shown.lines().filter_map(|line| line.strip_prefix("    | ")).collect()
}

#[test]
fn what_cannot_be_seen_is_escaped_and_other_scripts_are_not() {
    let unseen = "\u{ad}\u{a0}\u{34f}\u{115f}\u{180e}\u{2003}\u{200b}\u{200d}\u{2060}\u{2800}\u{3000}\u{3164}\u{e000}\
                  \u{fe0f}\u{feff}\u{ffa0}\u{fff9}\u{e0041}\u{e0100}";
    assert_eq!(printable(unseen), unseen.escape_unicode().to_string());
    let ordinary = "Grüße e\u{301} привет 日本語、한국어 हिन्दी ไทย مرحبا שלום 🙂 a\\b";
    assert_eq!(printable(ordinary), ordinary);
}

#[test]
fn contents_that_differ_never_look_alike() {
    let text = shown(None, writing("create", "a\u{200b}\na\\u{200b}\n\tb\r\nc\rd\ne \\ \nf"), "");
    let expected =
        [r"+a\u{200b}", r"+a\\u{200b}", r"+\tb\r", r"+c\rd", r"+e \\\u{20}", "+f", r"\ No newline at end of file"];
    assert_eq!(quoted(&text), expected);
    let ends = shown(None, writing("update", "a\r\nb\n"), "a\nb");
    assert_eq!(quoted(&ends), ["@@ -1 +1 @@", "-a", "-b", r"\ No newline at end of file", r"+a\r", "+b"]);
}

#[test]
fn details_cannot_forge_a_step_or_a_workflow_command() {
    let hostile = "+ [P-9] exec\n[P-9] exec\n::error::x\r::error::y\u{2028}##[error]z\x1b[2K";
    let mut new = writing("update", hostile);
    new["plan"][0]["justification"] = json!(hostile);
    let text = shown(None, new, "[P-8] exec\n");
    let is_forged = |line: &str| line.trim_start().starts_with(['+', '~', '-', '>', ':']) || line.contains("##[");
    assert!(!text.lines().skip(1).any(is_forged) && !text.contains(['\r', '\x1b', '\u{2028}']), "{text}");
    assert_eq!(quoted(&text).len(), 6);
}

#[test]
fn a_diff_that_runs_out_of_time_still_holds_every_new_line() {
    let numbered = |step: usize| (0..20_000).map(|line| format!("{}\n", line * step % 20_011)).collect::<String>();
    let text = shown_within(Duration::ZERO, None, writing("update", &numbered(7)), &numbered(1));
    let after = quoted(&text).into_iter().filter_map(|line| line.strip_prefix([' ', '+']));
    assert!(after.eq(numbered(7).lines()));
}

#[test]
fn details_follow_their_own_step() {
    let old = json!({ "plan": [step("P-1", "exec", "a"), step("P-2", "exec", "b")] });
    let added = with(step("P-3", "exec", "c"), "kind", json!("test"));
    let new =
        json!({ "runId": "run_2", "plan": [with(step("P-1", "exec", "z"), "justification", json!("new")), added] });
    let expected = "+ [P-3] exec \"c\"\n    justification: needed\n    kind: test\n    position: 2 of 2\n\
                    ~ [P-1] exec \"a\" -> \"z\" (justification: \"new\")\n    justification: new\n\
                    - [P-2] exec \"b\"\n  runId: run_1 -> run_2\n";
    assert_eq!(shown(Some(old.clone()), new, ""), expected);
    assert_eq!(shown(Some(old.clone()), old, ""), "");
}

#[test]
fn a_change_that_no_line_tells_shows_the_whole_list() {
    let [yes, no] = ["yes", "no"].map(|answer| json!({ "question": "Deploy?", "answer": answer }));
    let answers = |list: &[&Value]| json!({ "answers": list });
    let in_order = format!("  answers, in full and in order:\n  | {yes}\n  | {no}\n");
    assert_eq!(shown(Some(answers(&[&no, &yes])), answers(&[&yes, &no]), ""), in_order);
    assert!(shown(Some(answers(&[&no])), answers(&[&yes, &no]), "").ends_with(&in_order));
    assert_eq!(shown(Some(answers(&[&no])), answers(&[&no, &yes]), ""), "+ answer to \"Deploy?\": yes\n");
    let [apart, joined] = [json!({ "item": "a", "file": "b" }), json!({ "item": "a in b" })];
    assert!(shown(Some(json!({ "roadmap": apart })), json!({ "roadmap": joined }), "").contains(&joined.to_string()));
}
