//! `PLANLOCK_LOG` and `PLANLOCK_DISABLE`.

use integration_tests::{Fixture, Outcome, User, as_each_user, rule};

fn logged(user: User, level: &str, script: &str) -> Outcome {
    let mut fixture = Fixture::new(user);
    fixture.write("own", "own\n").write("out/kept", "");
    fixture.set("PLANLOCK_LOG", level).set("TOKEN", "it's \"a\"\thunter\\2");
    fixture.wrap(&["--write", "out/", "--env", "TOKEN"], script)
}

#[track_caller]
fn assert_line(outcome: &Outcome, parts: &[&str]) {
    assert!(outcome.stderr.lines().any(|line| parts.iter().all(|part| line.contains(part))), "{parts:?}: {outcome}");
}

#[test]
fn each_call_is_logged_within_its_run_and_step() {
    as_each_user(|user| {
        let outcome = logged(user, "trace", "cat own > out/copy; cat {outside}/missing; cat {outside}/secret");
        outcome.stopped("read", "secret", rule::READ_SCOPE);
        let within = ["run{id=wrap_", "mode=wrap}", "step{id=P-1}", "call{name=openat"];
        assert_line(&outcome, &[&within[..], &["path=own}", "continued", "why=WallChecksRead"]].concat());
        assert_line(&outcome, &[&within[..], &["path=out/copy}", "allowed", "operation=create"]].concat());
        assert_line(&outcome, &[&within[..], &["noted", "outside/missing", "rule=it does not exist"]].concat());
        assert_line(&outcome, &[&within[..], &["attempt", "outside/secret", "rule=outside scope.read"]].concat());
        assert_line(&outcome, &["step{id=P-1}", "ended", "ending=Stopped"]);
    });
}

#[test]
fn a_level_shows_no_more_than_it_names() {
    assert_eq!(logged(User::Current, "warn", "cat own").expect(0).stderr, "");
    let steps = logged(User::Current, "info", "cat own");
    assert!(!steps.expect(0).says("started").stderr.contains("call{"), "{steps}");
    logged(User::Current, "loud", "cat own").expect(0).prints("own").says("use warn, info, debug or trace");
}

#[test]
fn the_log_holds_no_secret_and_no_control_character() {
    let script =
        "{ cat \"$TMPDIR/$TOKEN\" \"{outside}/$TOKEN\" \"$(printf '\\033[2J\\nforged')\"; } 2> /dev/null; true";
    let outcome = logged(User::Current, "trace", script);
    let log = &outcome.expect(0).says("outside/[redacted]").says("path=\\u{1b}[2J\\nforged").stderr;
    assert!(!log.contains("hunter") && !log.contains('\x1b') && !log.contains("\nforged"), "{outcome}");
}

#[test]
fn an_unknown_fast_path_is_refused_before_anything_runs() {
    let mut fixture = Fixture::new(User::Current);
    fixture.set("PLANLOCK_DISABLE", "read-cache").wrap(&[], "echo ran").expect(0).prints("ran");
    let refused = fixture.set("PLANLOCK_DISABLE", "read-cache,cash").wrap(&[], "echo ran");
    refused.expect(2).prints("").says("\"cash\"").says("read-cache");
}
