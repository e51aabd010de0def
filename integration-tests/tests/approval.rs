//! The reviewer sees all that is approved.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, as_each_user, has_programs};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

fn writing(action: &str, target: &str, content: &str) -> Value {
    let step = json!({"id": "P-1", "action": action, "target": target, "justification": "Set up", "content": content});
    json!({"runId": "run_1", "plan": [step]})
}

fn check(fixture: &Fixture, plan: &Value) -> Outcome {
    fixture.save_plan(plan).reporting(&["check", "plan.json"], &[])
}

fn mcp_check(fixture: &Fixture) -> String {
    let mut server =
        fixture.planlock_command().arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "check_plan", "arguments": {}}}),
    ];
    messages.iter().for_each(|message| writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap());
    let reply = BufReader::new(server.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    server.wait().unwrap();
    serde_json::from_str::<Value>(&reply).unwrap()["result"]["content"][0]["text"].as_str().expect(&reply).to_owned()
}

#[test]
fn each_command_shows_the_justification_and_the_content() {
    let shown = "+ [P-1] create .envrc (content: 2 lines)\n    justification: Set up\n";
    let content = "    content:\n    | +export A=\\u{200b}1\\r\n    | +. ./b\n    | \\ No newline at end of file\n";
    as_each_user(|user| {
        let (fixture, plan) = (Fixture::new(user), writing("create", ".envrc", "export A=\u{200b}1\r\n. ./b"));
        fixture.write("old.json", fixture.plan(json!({}), &[("exec", "true")]).to_string().replace("P-1", "P-0"));
        let checked = check(&fixture, &plan);
        checked.expect(0).prints(&format!("{shown}{content}  runId: run_1"));
        assert_eq!(checked.report["diff"], json!(["+ [P-1] create .envrc (content: 2 lines)"]));
        assert!(mcp_check(&fixture).starts_with(&checked.stdout));
        fixture.planlock(&["diff", "old.json", "plan.json"]).expect(0).says(shown).says(content);
        fixture.planlock(&["check", "plan.json", "--against", "old.json"]).expect(0).says(shown).says(content);
        fixture.planlock(&["approve", "plan.json", "--yes"]).expect(0).prints(checked.stdout.trim_end());
        fixture.planlock(&["check", "plan.json"]).expect(0).prints(checked.stdout.trim_end());
    });
}

#[test]
fn an_update_is_compared_with_the_file_and_a_change_with_the_approved_version() {
    let fixture = Fixture::new(User::Unprivileged);
    let lines: String = (1..=20).map(|number| format!("line {number}\n")).collect();
    let (first, second) = (lines.replace("line 9\n", "nine\n"), lines.replace("line 9\n", "NINE\n"));
    fixture.write("app.txt", &lines);
    let checked = check(&fixture, &writing("update", "app.txt", &first));
    assert!(!checked.says("    |  line 8\n    | -line 9\n    | +nine\n").stdout.contains("line 20"));
    fixture.approve();
    check(&fixture, &writing("update", "app.txt", &second)).says("    | -nine\n    | +NINE\n");
    fixture.approve().planlock(&["check", "plan.json"]).says("    | -nine\n    | +NINE\n");
    check(&fixture, &writing("create", ".profile", &second)).says("| +line 20");
}

#[test]
fn a_plan_cannot_have_a_file_printed_that_its_steps_may_not_read() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("planlock.toml", "[ceiling]\nhide = ['capped']\n").commit();
        for name in ["open", "capped", ".env", "keys/a", "real", "dropped", ".git/token"] {
            fixture.write(name, "decoy-secret\n");
        }
        fixture.write("large", "decoy-secret\n".repeat(400_000)).write("binary", b"decoy-secret\n\xff");
        fixture.bare("ln -s real link.pem && ln {outside}/secret hard && git add -A && mkfifo pipe").expect(0);
        fixture.write("untracked", "decoy-secret\n");
        let mut plan = writing("update", "open", "new\n");
        plan["scope"] = json!({"hide": ["capped", ".env", "keys/", "*.pem", "dropped"]});
        check(&fixture, &plan).expect(0).says("| -decoy-secret");
        fixture.approve().write("old.json", plan.to_string());
        plan["scope"]["hide"] = json!([".env", "keys/", "*.pem"]);
        for target in [
            "capped",
            "./.env",
            "keys/a",
            "real",
            "dropped",
            ".git/token",
            "large",
            "binary",
            "hard",
            "pipe",
            "untracked",
        ] {
            plan["plan"][0]["target"] = json!(target);
            let checked = check(&fixture, &plan);
            assert!(!checked.says("content, in full (").says("| +new").stdout.contains("decoy"), "{checked}");
        }
        fixture.bare("ln -s {outside}/secret soft && ln -s {outside}/dir folder && cat soft folder/inner").expect(0);
        for target in ["soft", "folder/inner"] {
            fixture.save_plan(&writing("update", target, "new\n"));
            let compared = fixture.planlock(&["diff", "old.json", "plan.json"]);
            assert!(!compared.expect(0).says("| +new").stdout.contains("decoy"), "{compared}");
        }
    });
}

#[test]
fn a_signer_sees_the_whole_plan() {
    if !has_programs(&["ssh-keygen"]) {
        return;
    }
    let (fixture, mut plan) = (Fixture::new(User::Current), writing("update", ".envrc", "export A=1\n"));
    let sign = || fixture.approve().planlock(&["approve", "plan.json", "--key", "{outside}/key"]);
    fixture.write(".envrc", "export A=1\n").bare("ssh-keygen -qt ed25519 -N '' -f {outside}/key").expect(0);
    fixture.save_plan(&plan);
    sign().expect(0).says("| +export A=1");
    plan["runId"] = json!("run_2");
    fixture.save_plan(&plan);
    let signed = sign();
    signed.expect(0).says("runId: run_1 -> run_2").says("  = [P-1] update .envrc").says("| +export A=1");
    assert!(signed.stdout.lines().all(|line| line.starts_with("  ")) && fixture.exists("plan.json.sig"), "{signed}");
}
