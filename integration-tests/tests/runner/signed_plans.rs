//! `approve --key` and `run --signers`.

use crate::keys::{no_scope, sign, sign_plan, with_keys};
use integration_tests::{Fixture, Outcome, User, as_each_user, has_programs, rule, wait_until};
use serde_json::json;
use std::process::Stdio;

fn run(fixture: &Fixture) -> Outcome {
    fixture.reporting(&["run", "plan.json", "--signers", "{outside}/signers"], &[])
}

#[test]
fn a_signed_plan_runs_on_a_machine_with_no_state() {
    as_each_user(|user| {
        let fixture = with_keys(user);
        sign_plan(&fixture, "trusted", no_scope(), "echo ran");
        let outcome = run(&fixture);
        outcome.expect(0).prints("ran");
        assert!(outcome.report["invariants"].to_string().contains("signed by trusted@example.test"), "{outcome}");
        fixture.commit().planlock(&["preview", "plan.json", "--signers", "{outside}/signers"]).expect(0).prints("ran");
    });
}

#[test]
fn ssh_keygen_accepts_our_signatures_and_we_accept_its() {
    let fixture = with_keys(User::Current);
    sign_plan(&fixture, "trusted", no_scope(), "echo ran");
    fixture.write("canonical", fixture.planlock(&["canonical", "plan.json"]).expect(0).stdout.as_bytes());
    let verify = "ssh-keygen -Y verify -f {outside}/signers -I trusted@example.test -n planlock -s plan.json.sig";
    fixture.bare(&format!("{verify} < canonical")).expect(0);
    let sign_as = |namespace: &str| {
        format!("ssh-keygen -Y sign -f {{outside}}/trusted -n {namespace} < canonical > plan.json.sig")
    };
    fixture.bare(&sign_as("planlock")).expect(0);
    run(&fixture).expect(0);
    for namespace in ["git", "planlock-report"] {
        fixture.bare(&sign_as(namespace)).expect(0);
        run(&fixture).expect(78).says("was not signed for this use").prints("");
    }
}

#[test]
fn layout_is_not_signed_but_content_is() {
    let fixture = with_keys(User::Current);
    let mut plan = fixture.plan(no_scope(), &[("exec", "echo ran")]);
    sign(&fixture, "trusted");
    fixture.write("plan.json", format!("\u{feff}{plan}\r\n"));
    run(&fixture).expect(0);
    plan["scope"] = json!({"network": ["example.test"]});
    run(fixture.save_plan(&plan)).expect(78).prints("").says("has changed since it was signed");
}

#[test]
fn with_signers_only_a_listed_signature_counts() {
    let fixture = with_keys(User::Current);
    fixture.plan(no_scope(), &[("exec", "echo ran")]);
    run(fixture.approve()).expect(78).prints("").says("there is no signature");
    for junk in ["", "-----BEGIN SSH SIGNATURE-----\nAAAA\n-----END SSH SIGNATURE-----\n"] {
        run(fixture.write("plan.json.sig", junk)).expect(78).says("is not a signature by anyone").prints("");
    }
    sign(&fixture, "stranger");
    run(&fixture).expect(78).prints("").says("is not a signature by anyone in");
    sign(&fixture, "trusted");
    let key = fixture.read(fixture.outside.join("trusted.pub"));
    for (options, code, why) in [
        ("namespaces=\"planlock\"", 0, "passed"),
        ("namespaces=\"git\"", 78, "was not signed for this use"),
        ("valid-before=\"20000101\"", 78, "is not a signature by anyone"),
    ] {
        run(fixture.write(fixture.outside.join("signers"), format!("*@example.test {options} {key}")))
            .expect(code)
            .says(why);
    }
    fixture.planlock(&["run", "plan.json", "--signers", "absent"]).expect(2).says("absent");
}

#[test]
fn a_key_that_cannot_sign_approves_nothing() {
    let fixture = with_keys(User::Current);
    fixture.plan(no_scope(), &[("exec", "echo ran")]);
    for key in ["{outside}/absent", "{outside}/secret"] {
        fixture.planlock(&["approve", "plan.json", "--yes", "--key", key]).expect(2).says("cannot sign with");
    }
    assert!(!fixture.exists("plan.json.sig"));
    fixture.planlock(&["run", "plan.json"]).expect(78).says("plan.json is not approved");
}

#[test]
fn an_encrypted_key_signs_with_its_passphrase() {
    let mut fixture = with_keys(User::Current);
    fixture.bare("ssh-keygen -q -p -a 1 -P '' -N open-sesame -f {outside}/trusted").expect(0);
    let asker = fixture.outside.join("program");
    fixture.set("SSH_ASKPASS", &asker).set("SSH_ASKPASS_REQUIRE", "force");
    fixture.plan(no_scope(), &[("exec", "echo ran")]);
    fixture.planlock(&["approve", "plan.json", "--yes", "--key", "{outside}/trusted"]).expect(2).says("passphrase");
    sign(fixture.write(&asker, "#!/bin/sh\necho open-sesame\n"), "trusted");
    run(&fixture).expect(0);
}

#[test]
fn a_key_in_ssh_agent_signs_by_its_public_file() {
    if !has_programs(&["ssh-agent", "ssh-add"]) {
        return;
    }
    let mut fixture = with_keys(User::Current);
    let socket = fixture.outside.join("agent");
    let mut agent = fixture.command("ssh-agent").args(["-D", "-a"]).arg(&socket).stdout(Stdio::null()).spawn().unwrap();
    fixture.set("SSH_AUTH_SOCK", &socket).plan(no_scope(), &[("exec", "echo ran")]);
    wait_until("the agent has the key", || fixture.bare("ssh-add {outside}/trusted && rm {outside}/trusted").code == 0);
    let approved = fixture.planlock(&["approve", "plan.json", "--yes", "--key", "{outside}/trusted.pub"]);
    agent.kill().and_then(|()| agent.wait()).unwrap();
    approved.expect(0);
    run(&fixture).expect(0);
}

#[test]
fn a_link_in_the_checkout_cannot_move_a_signed_grant() {
    let fixture = with_keys(User::Current);
    sign_plan(&fixture, "trusted", json!({"write": ["out/"]}), "echo changed > out/main.rs");
    fixture.write("src/main.rs", "kept").bare("ln -s src out").expect(0);
    run(&fixture).expect(78).says("a signature does not bind where a link leads");
    assert_eq!(fixture.read("src/main.rs"), "kept");
}

#[test]
fn a_step_cannot_change_the_signers_or_the_signature() {
    for target in ["{outside}/signers", "plan.json.sig"] {
        let fixture = with_keys(User::Current);
        sign_plan(&fixture, "trusted", json!({"write": ["{outside}/", "./"]}), &format!("echo more >> {target}"));
        run(&fixture).stopped("write", &fixture.fill(target), rule::PROTECTED);
    }
}

#[test]
fn a_committed_plan_may_name_the_commit_before_its_own() {
    let fixture = with_keys(User::Current);
    let base = fixture.write("code", "one").commit().bare("git rev-parse HEAD").stdout;
    let mut plan = fixture.plan(no_scope(), &[("exec", "echo ran")]);
    plan["baseCommit"] = base.trim().into();
    sign(fixture.save_plan(&plan), "trusted");
    run(fixture.commit()).expect(0).prints("ran");
    run(fixture.write("code", "two").commit()).expect(78).says("stale");
}

#[test]
fn a_parked_run_stays_under_its_signers() {
    let fixture = with_keys(User::Current);
    sign_plan(&fixture, "trusted", no_scope(), "planlock ask 'Which one?'");
    run(&fixture).expect(75);
    fixture.planlock(&["answer", "run_1", "this"]).expect(0);
    fixture.plan(no_scope(), &[("exec", "echo replaced")]);
    fixture.approve().planlock(&["resume", "run_1"]).expect(78).says("has changed since it was signed").prints("");
    sign(&fixture, "trusted");
    fixture.planlock(&["resume", "run_1"]).expect(0).prints("replaced");
}
