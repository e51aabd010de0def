//! Reading a journal that was tampered with, or that is still being written.

use integration_tests::{Fixture, Outcome, User, rule};
use serde_json::json;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// A failed run, its journal's path and that journal's lines.
fn recorded() -> (Fixture, PathBuf, Vec<String>) {
    let fixture = Fixture::new(User::Current);
    fixture.run_plan(json!({}), &[("exec", "true"), ("exec", "cat {outside}/secret")]).stopped_by(rule::READ_SCOPE);
    let file = fixture.run_folder("run_1").join("journal.jsonl");
    let lines = fixture.read(&file).split_inclusive('\n').map(str::to_owned).collect();
    (fixture, file, lines)
}

const CUT_OFF: &str = "the end was cut off";

fn out_of_order(line: usize) -> String {
    format!("line {line} does not follow the line before it")
}

/// Spoils the journal at each line in turn. `found` gives the message from that line's number, and whether it is the last.
fn is_found_at_every_line(found: impl Fn(usize, bool) -> String, spoil: impl Fn(&mut Vec<String>, usize)) {
    let (fixture, file, lines) = recorded();
    for index in 0..lines.len() {
        let mut spoilt = lines.clone();
        spoil(&mut spoilt, index);
        let message = found(index + 1, index + 1 == lines.len());
        fixture.write(&file, spoilt.concat()).planlock(&["verify", "run_1"]).expect(77).says(&message).prints("");
    }
    fixture.write(&file, lines.concat()).planlock(&["verify", "run_1"]).expect(0);
}

#[test]
fn an_edited_line_is_found() {
    is_found_at_every_line(
        |line, _| format!("line {line} was edited"),
        |lines, index| lines[index] = lines[index].replacen("\"at\":\"2", "\"at\":\"1", 1),
    );
}

#[test]
fn a_dropped_line_is_found() {
    is_found_at_every_line(
        |line, is_last| if is_last { CUT_OFF.to_owned() } else { out_of_order(line) },
        |lines, index| drop(lines.remove(index)),
    );
}

#[test]
fn a_repeated_line_is_found() {
    is_found_at_every_line(|line, _| out_of_order(line + 1), |lines, index| lines.insert(index, lines[index].clone()));
}

#[test]
fn reordered_lines_are_found() {
    is_found_at_every_line(
        |line, is_last| out_of_order(if is_last { 1 } else { line }),
        |lines, index| {
            let next = (index + 1) % lines.len();
            lines.swap(index, next);
        },
    );
}

#[test]
fn a_cut_is_found_between_lines_and_within_one() {
    is_found_at_every_line(|_, _| CUT_OFF.to_owned(), |lines, index| lines.truncate(index));
    is_found_at_every_line(
        |_, _| CUT_OFF.to_owned(),
        |lines, index| {
            lines.truncate(index + 1);
            lines[index].truncate(20);
        },
    );
}

#[test]
fn a_cut_is_found_when_the_stored_report_went_with_it() {
    let (fixture, file, lines) = recorded();
    std::fs::remove_file(file.with_file_name("report.json")).unwrap();
    fixture.write(&file, lines[..3].concat()).planlock(&["verify", "run_1"]).expect(77).says("has no end");
}

#[test]
fn an_edited_stored_report_is_found() {
    let (fixture, file, _) = recorded();
    let report = file.with_file_name("report.json");
    fixture.write(&report, fixture.read(&report).replacen("\"fail\"", "\"pass\"", 1));
    fixture.planlock(&["verify", "run_1"]).expect(77).says("report was edited");
}

#[test]
fn the_report_carries_the_digest_and_the_last_hash() {
    let (fixture, _, lines) = recorded();
    let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let report = parse(&fixture.planlock(&["report", "run_1", "--format", "json"]).stdout);
    assert_eq!(report["journalHash"], parse(lines.last().unwrap())["hash"]);
    let digest = fixture.bare(&format!("{} canonical plan.json | sha256sum", integration_tests::planlock().display()));
    assert_eq!(report["planDigest"], digest.stdout[..64]);
}

/// Asks for the report, and does `meanwhile` just as planlock opens `file`.
fn report_while(fixture: &Fixture, file: &Path, meanwhile: impl FnOnce()) -> Outcome {
    let content = fixture.read(file);
    fixture.bare(&format!("rm {0} && mkfifo {0}", file.display())).expect(0);
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fixture.planlock(&["report", "run_1", "--format", "json"]));
        let mut pipe = File::options().write(true).open(file).unwrap();
        std::fs::remove_file(file).unwrap();
        fixture.write(file, &content);
        meanwhile();
        pipe.write_all(content.as_bytes()).unwrap();
        drop(pipe);
        reader.join().unwrap()
    })
}

#[test]
fn a_run_that_ends_while_it_is_read_is_not_taken_for_cut_off() {
    let (fixture, file, lines) = recorded();
    fixture.write(&file, lines[..3].concat());
    report_while(&fixture, &file.with_file_name("report.json"), || _ = fixture.write(&file, lines.concat()))
        .expect(0)
        .says("outside/secret");
}

#[test]
fn a_run_that_ends_while_it_is_read_is_not_taken_for_killed() {
    let (fixture, file, lines) = recorded();
    std::fs::remove_file(file.with_file_name("report.json")).unwrap();
    fixture.write(&file, lines[..3].concat()).planlock(&["report", "run_1"]).says("planlock was killed");
    let alive = File::open(file.parent().unwrap()).unwrap();
    alive.lock().unwrap();
    report_while(&fixture, &file, || alive.unlock().unwrap()).expect(0).says(r#""state": "running""#);
}
