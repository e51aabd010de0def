//! `planlock mcp`, through the official MCP client. `.ci/install.d/agents.sh` installs that.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, as_each_user, cannot_run, planlock, wait_until};
use serde_json::{Value, json};
use std::io::Write;
use std::process::Stdio;

const PYTHON: &str = "/opt/planlock-agents/mcp/bin/python";

/// A tool, its arguments, and words that its reply holds: `Ok` for a success and `Err` for an error.
type Exchange<'a> = (&'a str, Value, Result<&'a str, &'a str>);

fn with_client(user: User, test: impl FnOnce(&Fixture)) {
    if !std::path::Path::new(PYTHON).exists() {
        return cannot_run("the MCP client is not installed; run .ci/install.d/agents.sh");
    }
    test(Fixture::new(user).write("client.py", include_str!("client.py")));
}

fn calls(fixture: &Fixture, exchanges: &[Exchange<'_>]) -> String {
    fixture.fill(&Value::from_iter(exchanges.iter().map(|(tool, arguments, _)| json!([tool, arguments]))).to_string())
}

/// Returns the names of the tools on offer.
#[track_caller]
fn assert_replies(client: &Outcome, exchanges: &[Exchange<'_>]) -> Vec<String> {
    let (tools, replies): (_, Vec<(bool, String)>) = serde_json::from_str(&client.expect(0).stdout).unwrap();
    assert_eq!(replies.len(), exchanges.len());
    for ((tool, arguments, wanted), (succeeded, text)) in exchanges.iter().zip(replies) {
        let (Ok(words) | Err(words)) = wanted;
        assert!(succeeded == wanted.is_ok() && text.contains(words), "{tool} {arguments}: wanted {wanted:?}: {text}");
        assert!(text.len() < 40_000, "{tool} gave {} bytes", text.len());
    }
    tools
}

#[track_caller]
fn converse(fixture: &Fixture, exchanges: &[Exchange<'_>]) -> Vec<String> {
    let mut client = fixture.command(PYTHON);
    assert_replies(&Outcome::of(client.arg("client.py").arg(planlock()).arg(calls(fixture, exchanges))), exchanges)
}

fn plan(scope: Value, command: &str) -> Value {
    json!({"runId": "run_1", "scope": scope, "plan": [{"id": "P-1", "action": "exec", "target": command, "justification": "test"}]})
}

#[test]
fn an_agent_proposes_and_runs_and_a_person_approves() {
    as_each_user(|user| {
        with_client(user, |fixture| {
            // It would swallow the client's next message, and its output would break the protocol.
            let noisy = plan(json!({}), "cat; seq 200000; echo '{\"jsonrpc\":'");
            let tools = converse(
                fixture,
                &[
                    ("plan_schema", json!({}), Ok("runId")),
                    ("propose_plan", json!({"plan": plan(json!({}), "true")}), Ok("planlock approve plan.json")),
                    ("propose_plan", json!({"plan": noisy}), Ok("+ [P-1] exec")),
                    ("read_plan", json!({}), Err("no version of plan.json has been approved")),
                    ("run_plan", json!({}), Err("exit status: 78")),
                ],
            );
            assert_eq!(
                tools,
                ["ask", "check_plan", "plan_schema", "propose_plan", "read_plan", "read_report", "run_plan"]
            );
            fixture.commit().approve();
            converse(
                fixture,
                &[
                    ("check_plan", json!({}), Ok("It is approved")),
                    ("run_plan", json!({}), Ok("200000\n{\"jsonrpc\":")),
                    ("run_plan", json!({"preview": true}), Ok("planlock merge run_1")),
                    ("read_report", json!({"run": "run_1"}), Ok("\"result\": \"pass\"")),
                    ("read_report", json!({"run": "run_2"}), Err("did you mean run_1")),
                    ("propose_plan", json!({"plan": plan(json!({"network": ["api.example"]}), "true")}), Ok("--amend")),
                    ("read_plan", json!({}), Ok("seq 200000")),
                    ("run_plan", json!({}), Err("changed since it was approved")),
                ],
            );
        });
    });
}

#[test]
fn a_proposal_overwrites_nothing_and_stays_in_the_workspace() {
    with_client(User::Current, |fixture| {
        fixture.write("package.json", "{}").write(".vscode/tasks.json", "{}").plan(json!({}), &[("exec", "a draft")]);
        fixture.bare("ln -s {outside} away; ln -s {outside}/new dangling.plan.json; mkfifo pipe.plan.json").expect(0);
        let before = (fixture.snapshot("."), fixture.snapshot(&fixture.outside));
        let to =
            |path: &str, words| ("propose_plan", json!({"path": path, "plan": plan(json!({}), "true")}), Err(words));
        converse(
            fixture,
            &[
                to("package.json", "exists"),
                to("plan.json", "exists"),
                to("pipe.plan.json", "exists"),
                to("dangling.plan.json", "fix:"),
                to("../outside/plan.json", "inside the workspace"),
                to("{outside}/plan.json", "inside the workspace"),
                to("away/plan.json", "inside the workspace"),
                to("opencode.json", "NAME.plan.json"),
                to(".vscode/plan.json", "not hidden"),
                to("", "fix:"),
                ("propose_plan", json!({"path": "a.plan.json", "plan": {"runID": "x"}}), Err("runId")),
                ("check_plan", json!({"path": "away/secret"}), Err("inside the workspace")),
                ("check_plan", json!({"path": "pipe.plan.json"}), Err("no plan file")),
                ("run_plan", json!({"path": "/dev/stdin"}), Err("inside the workspace")),
            ],
        );
        assert_eq!((fixture.snapshot("."), fixture.snapshot(&fixture.outside)), before);
    });
}

#[test]
fn outside_a_step_only_a_recorded_answer_is_given() {
    with_client(User::Current, |fixture| {
        let mut plan = plan(json!({}), "planlock ask 'Which commit?'");
        plan["answers"] = json!([{"question": "Which layout?", "answer": "flat"}]);
        fixture.save_plan(&plan).approve().planlock(&["run", "plan.json"]).expect(75);
        fixture.planlock(&["answer", "run_1", "abc123"]).expect(0);
        plan["answers"] = json!([{"question": "May I?", "answer": "not approved"}]);
        converse(
            fixture.save_plan(&plan),
            &[
                ("ask", json!({"question": "which layout"}), Ok("flat")),
                ("ask", json!({"question": "Which commit?"}), Ok("abc123")),
                ("ask", json!({"question": "May I?"}), Err("there is no recorded answer")),
            ],
        );
    });
}

#[test]
fn inside_a_step_the_tools_reach_the_supervisor() {
    let exchanges = [
        ("read_plan", json!({}), Ok("Which layout?")),
        ("ask", json!({"question": "Which layout?"}), Ok("flat")),
        ("request_scope", json!({"net": ["api.example"], "reason": "docs"}), Err("refused")),
    ];
    as_each_user(|user| {
        with_client(user, |fixture| {
            let command = format!("{PYTHON} client.py planlock '{}'", calls(fixture, &exchanges));
            let mut plan = plan(json!({"read": ["/opt/planlock-agents/mcp"], "reads": "note"}), &command);
            plan["answers"] = json!([{"question": "Which layout?", "answer": "flat"}]);
            let outcome = fixture.save_plan(&plan).approve().reporting(&["run", "plan.json"], &[]);
            assert_eq!(assert_replies(&outcome, &exchanges), ["ask", "read_plan", "request_scope"]);
            assert_eq!(outcome.report["decisions"][0]["reason"], "docs");
        });
    });
}

#[test]
fn a_run_ends_when_its_call_is_cancelled_or_its_client_goes() {
    for cancels in [true, false] {
        let fixture = Fixture::new(User::Current);
        fixture.save_plan(&plan(json!({"write": ["out/"]}), "touch out/started; sleep 600")).approve();
        let mut command = fixture.planlock_command();
        let mut server = command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut input = server.stdin.take().unwrap();
        let mut send = |mut message: Value| {
            message["jsonrpc"] = json!("2.0");
            writeln!(input, "{message}").unwrap();
        };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        send(json!({"id": 1, "method": "initialize", "params": hello}));
        send(json!({"method": "notifications/initialized"}));
        send(json!({"id": 2, "method": "tools/call", "params": {"name": "run_plan", "arguments": {}}}));
        wait_until("the step has started", || fixture.exists("out/started"));
        if cancels {
            send(json!({"method": "notifications/cancelled", "params": {"requestId": 2}}));
        }
        let still_open = cancels.then_some(input);
        wait_until("the run's record is closed", || fixture.planlock(&["verify", "run_1"]).code == 0);
        fixture.planlock(&["runs"]).says("interrupted");
        drop(still_open);
        assert!(server.wait().unwrap().success());
    }
}
