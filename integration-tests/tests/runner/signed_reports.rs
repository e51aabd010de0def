//! `--report-key` and `verify --report`.

use crate::keys::{no_scope, with_keys};
use integration_tests::{Fixture, Outcome, User, as_each_user, rule};
use serde_json::json;

fn signed_run(fixture: &Fixture) -> Outcome {
    fixture.approve().planlock(&[
        "run",
        "plan.json",
        "--report=report.json",
        "--report=report.html",
        "--report-key={outside}/trusted",
    ])
}

fn verify(fixture: &Fixture, more: &[&str]) -> Outcome {
    fixture.planlock(&[&["verify", "--signers", "{outside}/signers"], more].concat())
}

#[test]
fn a_signed_report_verifies_until_it_is_edited() {
    let fixture = with_keys(User::Current);
    fixture.plan(no_scope(), &[("exec", "false")]);
    signed_run(&fixture).expect(1);
    for file in ["report.json", "report.html"] {
        verify(&fixture, &["--report", file]).expect(0).says("signed by trusted@example.test");
        let openssh = "ssh-keygen -Y verify -f {outside}/signers -I trusted@example.test -n planlock-report";
        fixture.bare(&format!("{openssh} -s {file}.sig < {file}")).expect(0);
        fixture.write(file, fixture.read(file).replace("fail", "pass"));
        verify(&fixture, &["--report", file]).expect(77).says("has changed since it was signed");
    }
    fixture.planlock(&["report", "run_1", "--report=later.md", "--report-key={outside}/stranger"]).expect(0);
    verify(&fixture, &["--report", "later.md"]).expect(77).says("not a signature by anyone");
    verify(&fixture, &["--report", "plan.json"]).expect(77).says("there is no signature");
}

#[test]
fn a_signed_report_exposes_a_journal_that_was_replaced_whole() {
    let fixture = with_keys(User::Current);
    fixture.plan(no_scope(), &[("exec", "true")]);
    signed_run(&fixture).expect(0);
    verify(&fixture, &["run_1", "--report", "report.json"]).expect(0).says("the signature covers");
    verify(&fixture, &["run_1", "--report", "report.html"]).expect(2).says("not a JSON report");
    std::fs::remove_dir_all(fixture.run_folder("run_1")).unwrap();
    fixture.planlock(&["run", "plan.json"]).expect(0);
    fixture.planlock(&["verify", "run_1"]).expect(0);
    verify(&fixture, &["run_1", "--report", "report.json"]).expect(77).says("is not the one");
}

#[test]
fn a_run_that_does_not_verify_is_not_signed() {
    let fixture = with_keys(User::Current);
    fixture.run_plan(no_scope(), &[("exec", "true")]).expect(0);
    std::fs::remove_file(fixture.run_folder("run_1").join("report.json")).unwrap();
    fixture
        .planlock(&["report", "run_1", "--report=late.json", "--report-key={outside}/trusted"])
        .expect(77)
        .says("the journal has no end");
    assert!(!fixture.exists("late.json.sig"));
}

#[test]
fn no_grant_lets_a_step_read_the_key() {
    let commands = [
        "cat {outside}/trusted",
        "ln {outside}/trusted {outside}/copy; cat {outside}/copy",
        "mv {outside}/trusted {outside}/copy; cat {outside}/copy",
    ];
    as_each_user(|user| {
        for (reads, command) in ["stop", "block"].into_iter().flat_map(|reads| commands.map(|command| (reads, command)))
        {
            let fixture = with_keys(user);
            let scope = json!({"read": ["{outside}/trusted"], "write": ["{outside}/"], "reads": reads});
            fixture.plan(scope, &[("exec", &format!("cat {{outside}}/secret; {command}"))]);
            let outcome = signed_run(&fixture);
            // Unwatched reads fail with no stop. A link or a rename is always seen.
            if reads == "block" && command.starts_with("cat") {
                outcome.expect(1).says("Permission denied");
            } else {
                outcome.stopped_by(rule::OWN_STATE);
            }
            outcome.prints("decoy-secret");
            verify(&fixture, &["--report", "report.json"]).expect(0);
        }
    });
}

#[test]
fn naming_the_public_key_seals_the_private_one() {
    let fixture = with_keys(User::Current);
    let flags = ["--read={outside}", "--report=report.md", "--report-key={outside}/trusted.pub"];
    fixture.wrap(&flags, "cat {outside}/trusted").stopped("read", "trusted", rule::OWN_STATE).prints("");
}

#[test]
fn a_key_that_cannot_be_sealed_is_refused_before_anything_runs() {
    let fixture = with_keys(User::Current);
    fixture.bare("cp {outside}/trusted inside && ln {outside}/stranger {outside}/twin").expect(0);
    for (key, why) in [("inside", "inside the workspace"), ("{outside}/twin", "second name"), ("absent", "not a file")]
    {
        fixture.wrap(&["--report-key", key], "echo ran").expect(2).prints("").says(why);
    }
}
