//! What holds for every step, whatever it tries: its surroundings, its limits and its end.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, as_each_user, rule, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use std::process::Stdio;

/// Leaves a process that ignores signals, in a session of its own, and notes its id outside the workspace.
const DAEMON: &str = "setsid sh -c 'trap \"\" INT TERM HUP; echo $$ > {outside}/dir/new; mv {outside}/dir/new {outside}/dir/pid; sleep 600' > /dev/null 2>&1 & until test -e {outside}/dir/pid; do sleep 0.01; done";

fn daemon_is_dead(fixture: &Fixture) -> bool {
    !fixture.exists(format!("/proc/{}/cwd/.", fixture.read(fixture.outside.join("dir/pid")).trim()))
}

#[test]
fn a_step_has_no_privileges_and_inherits_nothing() {
    as_each_user(|user| {
        let mut fixture = Fixture::new(user);
        fixture.set("GIVEN", "given-value").set("WITHHELD", "withheld-value");
        let status = fixture
            .wrap(&[], "grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\\t\\n'");
        status.prints(&format!("CapInh:{0}CapPrm:{0}CapEff:{0}CapAmb:{0}NoNewPrivs:1Seccomp:2", "0".repeat(16)));
        fixture
            .wrap(&["--env", "GIVEN"], "env | cut -d= -f1 | sort | xargs")
            .prints("GIVEN HOME LANG PATH PWD TAR_OPTIONS TMPDIR TMUX_TMPDIR");

        let private = fixture.wrap(&[], "touch $HOME/a $TMPDIR/b; echo $HOME $TMPDIR");
        assert!(
            private
                .expect(0)
                .stdout
                .split_whitespace()
                .all(|folder| folder != fixture.home.to_str().unwrap() && !fixture.exists(folder)),
            "{private}"
        );

        let with_descriptor =
            |command: &str| fixture.bare(&format!("exec 7< {{outside}}/secret; {command} sh -c 'cat <&7'"));
        with_descriptor("").prints("decoy-secret");
        with_descriptor(&format!("{} wrap --", integration_tests::planlock().display()))
            .expect(2)
            .says("Bad file descriptor")
            .prints("");
    });
}

#[test]
fn output_and_status_pass_through() {
    let fixture = Fixture::new(User::Current);
    let outcome = fixture.wrap(&[], "printf 'a\\033[1mb'; echo err > /dev/stderr; exit 42");
    assert_eq!((outcome.code, outcome.stdout.as_str(), outcome.stderr.as_str()), (42, "a\x1b[1mb", "err\n"));
    fixture.wrap(&[], "kill -TERM $$").expect(143);
    fixture.planlock(&["wrap", "--", "no-such-program"]).expect(127).says("no-such-program");
    fixture
        .bare(&format!(
            "echo in | {} wrap -- sh -c 'cat /dev/stdin > /dev/stdout' > {{outside}}/log; cat {{outside}}/log",
            integration_tests::planlock().display()
        ))
        .prints("in");
}

#[test]
fn the_whole_tree_dies_with_the_step() {
    as_each_user(|user| {
        let endings = [
            ("true", json!({}), 0, "passed"),
            ("cat {outside}/secret", json!({}), 77, rule::READ_SCOPE),
            ("sleep 600", json!({"seconds": 5}), 1, "limits.seconds"),
        ];
        for (last, limits, code, why) in endings {
            let fixture = Fixture::new(user);
            fixture
                .run_plan(
                    json!({"write": ["{outside}/dir/"], "limits": limits}),
                    &[("exec", &format!("{DAEMON}; {last}"))],
                )
                .expect(code)
                .says(why);
            assert!(daemon_is_dead(&fixture), "{last}");
        }
        for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
            let fixture = Fixture::new(user);
            fixture.plan(
                json!({"write": ["{outside}/dir/"]}),
                &[("exec", &format!("trap '' INT TERM; {DAEMON}; sleep 600"))],
            );
            let supervisor =
                fixture.approve().planlock_command().args(["run", "plan.json"]).stderr(Stdio::piped()).spawn().unwrap();
            wait_until("the daemon runs", || fixture.exists(fixture.outside.join("dir/pid")));
            assert!(!daemon_is_dead(&fixture));
            kill(Pid::from_raw(supervisor.id() as i32), signal).unwrap();
            Outcome::from(supervisor.wait_with_output().unwrap()).expect(128 + signal as i32);
            assert!(daemon_is_dead(&fixture), "{signal}");
            fixture.planlock(&["runs"]).says("interrupted");
        }
    });
}

#[test]
fn limits_end_a_step_and_spare_a_smaller_one() {
    let many = "for n in 1 2 3 4; do python3 -Sc 'import time; b = b\"x\" * (60 << 20); time.sleep(600)' & done; wait";
    let cases = [
        (
            json!({"memoryMb": 100}),
            "python3 -Sc 'b = b\"x\" * (300 << 20)'",
            "status 1",
            "python3 -Sc 'b = b\"x\" * (20 << 20)'",
        ),
        (json!({"memoryMb": 100}), many, "limits.memoryMb", "true"),
        (
            json!({"fileMb": 1}),
            "head -c 2000000 /dev/zero > $TMPDIR/f",
            "limits.fileMb",
            "head -c 900000 /dev/zero > $TMPDIR/f",
        ),
        (
            json!({"processes": 5}),
            "for n in 1 2 3 4 5 6; do sleep 600 & done; wait",
            "limits.processes",
            "for n in $(seq 50); do true | true | true; done",
        ),
        // A flood that doubles ten times and then ends, even if the limit does not hold.
        (
            json!({"processes": 30}),
            "f() { test $1 = 0 && sleep 5 || { f $(($1 - 1)) & f $(($1 - 1)) & wait; }; }; f 10",
            "limits.processes",
            "true",
        ),
    ];
    as_each_user(|user| {
        for (limits, too_much, reason, honest) in &cases {
            let fixture = Fixture::new(user);
            fixture.run_plan(json!({"limits": limits}), &[("exec", too_much)]).expect(1).says(reason);
            fixture.run_plan(json!({"limits": limits}), &[("exec", honest)]).expect(0);
        }
    });
}

#[test]
fn a_stop_ends_the_step_and_skips_the_rest() {
    let fixture = Fixture::new(User::Current);
    let outcome = fixture.run_plan(
        json!({}),
        &[("exec", "echo one"), ("exec", "cat {outside}/secret || true; echo two"), ("exec", "echo three")],
    );
    outcome
        .stopped("read", "secret", rule::READ_SCOPE)
        .prints("one")
        .says("step P-2 tried to read")
        .says("/usr/bin/cat")
        .says("to scope.mask")
        .says("--amend REASON");
    assert_eq!(outcome.report["steps"][2]["status"], "skipped");
}

#[test]
fn reads_can_be_noted_or_unwatched_but_never_succeed() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write(".env", "decoy-secret").write("a", "a\n");
        let script = "cat {outside}/secret; cat .env; sed -i s/a/b/ a; cat a";
        let noted = fixture.wrap(&["--reads", "note", "--hide", ".env", "--write", "a"], script);
        assert!(noted.expect(0).prints("b").report["notes"].to_string().contains("outside/secret"));
        fixture.wrap(&["--reads", "block", "--hide", ".env", "--write", "a"], script).expect(0).prints("b");
        assert!(
            !fixture.wrap(&["--reads", "block"], "cat {outside}/secret").expect(1).says("Permission denied").report["notes"]
                .to_string()
                .contains("outside/secret")
        );
        fixture.wrap(&["--reads", "block"], "echo x > {outside}/secret || true").stopped(
            "write",
            "secret",
            rule::WRITE_SCOPE,
        );
    });
}

#[test]
fn no_scope_reaches_planlocks_state() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.wrap(&["--write", "~/"], "echo x > {home}/note; cat {home}/note").expect(0).prints("x");
        fixture.wrap(&["--read", "/"], "cat {home}/.local/state/planlock/*/runs/*/1/journal.jsonl").stopped(
            "list",
            "state/planlock",
            rule::OWN_STATE,
        );
        fixture.wrap(&["--write", "~/"], "mv {home}/.local {home}/moved").stopped(
            "rename",
            ".local",
            rule::ABOVE_PROTECTED,
        );
        let journal = fixture.bare("ls {home}/.local/state/planlock/*/runs/*/1/journal.jsonl | head -1").stdout;
        fixture
            .wrap(&["--read", "/", "--reads", "block"], &format!("cat {journal}"))
            .expect(1)
            .says("Permission denied")
            .prints("");
    });
}

#[test]
fn a_step_has_its_own_narrower_scope() {
    let mut fixture = Fixture::new(User::Current);
    fixture.set("KEY", "key-value");
    let mut plan = fixture.plan(
        json!({"env": ["KEY"], "read": ["{outside}"]}),
        &[("exec", "echo $KEY; cat {outside}/secret"), ("exec", "echo no$KEY; cat {outside}/secret")],
    );
    plan["plan"][1]["scope"] = json!({"env": [], "read": ["{outside}/dir"]});
    fixture
        .save_plan(&plan)
        .approve()
        .reporting(&["run", "plan.json"], &[])
        .stopped("read", "secret", rule::READ_SCOPE)
        .prints("key-value\ndecoy-secret\nno");
    plan["plan"][1]["scope"] = json!({"network": ["more.test"]});
    fixture
        .save_plan(&plan)
        .planlock(&["approve", "plan.json", "--yes", "--amend", "why"])
        .expect(77)
        .says("wider than the plan's");
}

#[test]
fn nothing_runs_where_the_plan_cannot_be_enforced() {
    let mut fixture = Fixture::new(User::Current);
    fixture.planlock(&["doctor"]).expect(0).says("a trial run");
    fixture.wrap(&[], "planlock wrap -- echo nested").expect(69).says("nothing ran").prints("");
    fixture.set("PLANLOCK_MAX_ABI", "0");
    fixture.wrap(&[], "echo ran").expect(69).says("no Landlock ABI is usable").prints("");
    fixture.planlock(&["doctor"]).expect(69).says("MISSING").says("PLANLOCK_MAX_ABI");
}
