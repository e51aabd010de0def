//! `planlock audit` changes nothing, and finds all that would have been stopped.

use integration_tests::{Far, Fixture, Outcome, User, as_each_user, planlock, rule, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

fn audit(fixture: &Fixture, flags: &[&str], script: &str) -> Outcome {
    fixture.reporting(&[&["audit"], flags].concat(), &["--", "sh", "-c", script])
}

/// Runs `script` under the `wrap` line that an audit printed.
fn enforced(fixture: &Fixture, audited: &Outcome, script: &str) -> Outcome {
    let line = audited.stderr.lines().find_map(|line| line.strip_prefix("planlock wrap ")?.strip_suffix("..."));
    fixture.bare(&format!("{} wrap {} sh -c '{script}'", planlock().display(), line.expect("a scope is printed")))
}

fn targets(audited: &Outcome) -> Vec<String> {
    let attempts = audited.report["attempts"].as_array().unwrap().iter();
    attempts.map(|it| format!("{} {}", it["operation"].as_str().unwrap(), it["target"].as_str().unwrap())).collect()
}

#[test]
fn an_audited_command_runs_as_it_does_bare() {
    let script = "env | sort; umask; ulimit -a; id; pwd; cat - ../outside/secret <&7; ls /proc/self/fd
        grep -E '^(Sig(Blk|Ign)|Cap)' /proc/self/status; echo kept > ~/note; unshare -U true; echo $?; exit 9";
    as_each_user(|user| {
        let mut fixture = Fixture::new(user);
        fixture.set("API_TOKEN", "decoy-token").write("script.sh", script);
        let run = |lead: &str| fixture.bare(&format!("trap '' USR1; {lead} sh script.sh 7< {{outside}}/dir/inner"));
        let (bare, _) = (run("").expect(9).stdout.clone(), std::fs::remove_file(fixture.home.join("note")));
        run(&format!("{} audit --", planlock().display())).expect(9).prints(bare.trim_end());
        assert_eq!(fixture.read(fixture.home.join("note")), "kept\n");
        audit(&fixture, &[], "kill -TERM $$").expect(143);
        fixture.planlock(&["audit", "--", "no-such-program"]).expect(127);
    });
}

#[test]
fn one_pass_lists_every_stop_and_its_scope_lets_the_command_pass() {
    let script = "cat {outside}/dir/inner && {outside}/program && mkdir -p gen && echo 1 > gen/a && echo 2 >> kept &&
        rm old && echo 3 > {outside}/made";
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("kept", "1\n").write("old", "").commit();
        let audited = audit(&fixture, &[], script);
        audited.expect(0).says("nothing was enforced").says("would stop, unless you");
        let found = targets(&audited).join("\n");
        for name in ["dir/inner", "outside/program", "work/gen", "work/kept", "work/old", "outside/made"] {
            assert!(found.contains(name), "{name}: {audited}");
        }
        fixture.bare("git checkout -q . && git clean -qfd && rm {outside}/made").expect(0);
        fixture.wrap(&[], script).stopped_by(rule::READ_SCOPE);
        enforced(&fixture, &audited, script).expect(0);
        enforced(&fixture, &audited, "cat {outside}/secret").stopped_by(rule::READ_SCOPE);
    });
}

#[test]
fn an_audit_is_never_taken_for_an_enforced_run() {
    let fixture = Fixture::new(User::Current);
    fixture.commit();
    let audited = audit(&fixture, &["--write", "new"], "echo 1 > new");
    let (report, id) = (&audited.expect(0).report, audited.report["runId"].as_str().unwrap());
    assert_eq!((&report["mode"], &report["attempts"]), (&json!("audit"), &json!([])));
    assert!(report.as_object().unwrap().values().next().unwrap().as_str().unwrap().contains("othing was enforced"));
    assert!(report["invariants"].as_object().unwrap().values().all(|it| it["status"] == "skipped"), "{report}");
    for format in ["yaml", "markdown", "html", "sarif", "junit"] {
        let shown = fixture.planlock(&["report", id, "--format", format]);
        assert!(!shown.expect(0).says("nothing").says("enforced").stdout.contains('✅'), "{shown}");
    }
    for command in ["merge", "undo", "resume"] {
        fixture.planlock(&[command, id]).expect(2).says("audit");
    }
    assert!(fixture.exists("new"));
}

#[test]
fn no_printed_scope_opens_a_secret_or_a_protected_file() {
    let fixture = Fixture::new(User::Current);
    fixture.write(fixture.home.join(".ssh/id_ed25519"), "decoy").commit();
    let audited = audit(&fixture, &[], "cat {home}/.ssh/id_ed25519; echo true > .git/hooks/pre-commit");
    audited.expect(0).says("even under that scope");
    assert_eq!(targets(&audited).len(), 2, "{audited}");
    assert!(!audited.report["neededScope"].to_string().contains(".ssh"), "{audited}");
    assert!(!audited.report["neededScope"].to_string().contains("hooks"), "{audited}");
}

#[test]
fn an_audit_names_the_hosts_that_were_reached() {
    Far::serve(|far| {
        as_each_user(|user| {
            let (fixture, script) = (far.client(user), "curl -sSL https://api.test/redirect");
            let audited = audit(&fixture, &[], script);
            assert_eq!(
                audited.expect(0).prints("hello").report["neededScope"]["network"],
                json!(["api.test", "cdn.test"])
            );
            fixture.wrap(&[], script).stopped_by(rule::NETWORK_SCOPE);
            enforced(&fixture, &audited, script).expect(0).prints("hello");
        })
    });
}

#[test]
fn a_signal_reaches_the_command_and_a_server_outlives_the_audit() {
    let fixture = Fixture::new(User::Current);
    let waits = "trap 'exit 5' TERM; touch ready; for i in $(seq 600); do sleep 0.1; done";
    let mut child = fixture.planlock_command().args(["audit", "--", "sh", "-c", waits]).spawn().unwrap();
    wait_until("the command is ready", || fixture.exists("ready"));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(5));

    let server = "(for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done; cat ready > late) > /dev/null 2>&1 &";
    audit(&fixture, &[], server).expect(0).says("still running");
    fixture.write("go", "");
    wait_until("the server has written", || fixture.exists("late"));
}

#[test]
fn a_package_from_the_users_own_cache_gets_a_warning_and_no_grant() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("package.json", "{}").write("../home/.npm/_cacache/entry", "cached");
        let warm = audit(&fixture, &["--profile", "node"], "cat ~/.npm/_cacache/entry");
        warm.expect(0).says("packages came from your own cache (node)");
        assert_eq!(targets(&warm), [""; 0]);
        assert!(!audit(&fixture, &["--profile", "node"], "true").expect(0).stderr.contains("own cache"));
    });
}
