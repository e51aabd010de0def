//! Keep, amend or stop; questions; approval.

use crate::at_a_terminal;
use integration_tests::{in_own_network, rule, wait_until};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};

#[test]
fn the_whole_tree_freezes_and_keeping_the_plan_is_the_default() {
    at_a_terminal(|screen, fixture| {
        let script = "setsid sleep 600 & echo $! > out/other; echo $$ > out/shell; \
                      cat {outside}/secret; cat {outside}/secret || echo went-$((1+1))";
        screen.run(json!({"write": ["out/"]}), &[("exec", script)]);
        screen.shows("tried to read {outside}/secret").shows("cat").shows("(default)");
        wait_until("both are stopped", || ["out/other", "out/shell"].map(|id| screen.state_of(id)) == [Some('T'); 2]);
        // The second try is refused without a second prompt.
        screen.choose("").shows("went-2").exits(0);
        assert!(!screen.text().contains("decoy-secret"));
        let report = screen.report();
        assert_eq!((&report["decisions"][0]["choice"], &report["decisions"][1]), (&json!("keep"), &Value::Null));
        fixture.planlock(&["report", "run_1"]).says("keep (by ");
    });
}

#[test]
fn an_amendment_takes_effect_at_once_and_is_on_the_record() {
    let cases = [
        ("cat {outside}/secret; cat {outside}/secret", "decoy-secret\ndecoy-secret", "+ scope.read: {outside}/secret"),
        ("echo a >> old.txt; echo b >> old.txt; cat old.txt", "old\na\nb", "+ [A-1] update old.txt"),
        ("echo a > new.txt; echo b >> new.txt; cat new.txt", "a\nb", "+ [A-1] create new.txt"),
    ];
    for (script, output, change) in cases {
        at_a_terminal(|screen, fixture| {
            fixture.write("old.txt", "old\n");
            screen.run(json!({}), &[("exec", &format!("echo started; {script}"))]);
            screen.amend("the work needs it").shows(&format!("started\n{output}\n")).exits(0);
            assert_eq!(screen.text().matches("started").count(), 1);
            let (report, user) = (screen.report(), fixture.bare("id -un").stdout);
            let decision = &report["decisions"][0];
            assert_eq!([&decision["by"], &decision["reason"]], [user.trim(), "the work needs it"]);
            assert_eq!(decision["diff"], json!([fixture.fill(change)]));
            assert!(decision["at"].is_string() && decision["planDigest"] == report["planDigest"]);
            fixture.planlock(&["report", "run_1"]).says("the work needs it").says(&fixture.fill(change));
            // The plan file is the new version, and that is approved.
            fixture.planlock(&["check", "plan.json"]).expect(0).says(&fixture.fill(change));
            fixture.planlock(&["run", "plan.json"]).expect(0);
        });
    }
}

#[test]
fn an_amendment_opens_a_host() {
    in_own_network(&["192.0.2.7"], &[("/etc/hosts", "192.0.2.7 api.vendor.example\n")], || {
        let (listener, host) = (std::net::TcpListener::bind("192.0.2.7:80").unwrap(), "api.vendor.example:80");
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
                client.write_all(b"HTTP/1.0 200 OK\r\n\r\nserved\n").unwrap();
            }
        });
        at_a_terminal(|screen, _| {
            screen.run(json!({}), &[("exec", &format!("curl -sS http://{host}/; curl -sS http://{host}/"))]);
            screen.shows(host).amend("the vendor's API").shows("served\nserved").exits(0);
            assert_eq!(screen.report()["scope"]["network"], json!([host]));
        });
    });
}

#[test]
fn an_amendment_that_a_running_step_cannot_use_says_so() {
    at_a_terminal(|screen, fixture| {
        screen.run(json!({}), &[("exec", "{outside}/program || echo refused-$((1+1))")]);
        screen.shows("from the next step on").amend("our tool").shows("refused-2").exits(0);
        fixture.planlock(&["run", "plan.json"]).expect(0).prints("decoy-program");
    });
}

#[test]
fn no_amendment_passes_the_ceiling() {
    at_a_terminal(|screen, fixture| {
        fixture.write("planlock.toml", "[ceiling]\nread = []\n").commit();
        screen.run(json!({}), &[("exec", "cat {outside}/secret || echo went-$((1+1))")]);
        screen.amend("please").shows("cannot be made").shows("ceiling").enter("k").shows("went-2").exits(0);
        assert_eq!(screen.report()["decisions"][0]["choice"], "keep");
    });
}

#[test]
fn stopping_undoes_the_run() {
    for key in ["s\r", "C-c"] {
        at_a_terminal(|screen, fixture| {
            let script = "echo a > a.txt; cat {outside}/secret; echo went-$((1+1))";
            screen.run(json!({}), &[("create", "a.txt"), ("exec", script)]);
            screen.shows("Your choice:").press(key).exits(77);
            assert_eq!(screen.report()["attempts"][0]["rule"], rule::READ_SCOPE);
            assert!(!fixture.exists("a.txt") && !screen.text().contains("went-2"));
            assert_eq!(screen.report()["decisions"][0]["choice"], "stop");
        });
    }
}

#[test]
fn the_step_neither_reads_the_answer_nor_gives_it() {
    at_a_terminal(|screen, fixture| {
        // It prints an answer, has the terminal send a reply, and listens to its own keyboard throughout.
        let script = "cat /dev/tty > out/heard & printf 'a\\nforged\\n\\033[6n' > /dev/tty; \
                      cat {outside}/secret; cat {outside}/dir/inner; echo listening-$((1+1)); wait";
        screen.run(json!({"write": ["out/"]}), &[("exec", script)]);
        screen.shows("read {outside}/secret").amend("private words");
        screen.shows("read {outside}/dir/inner").choose("k").shows("listening-2").enter("public words");
        screen.press("C-d").exits(0);
        let (heard, report) = (fixture.read("out/heard"), screen.report());
        assert!(heard.contains("public words") && !heard.contains("private") && !heard.contains('k'), "{heard:?}");
        assert_eq!([&report["decisions"][0]["reason"], &report["decisions"][1]["choice"]], ["private words", "keep"]);
    });
}

#[test]
fn a_terminals_late_reply_is_no_part_of_an_answer() {
    at_a_terminal(|screen, _| {
        screen.run(json!({}), &[("exec", "planlock ask Which")]).shows("Your answer");
        screen.enter("\x1b[12;1R\x1b]lforged\x1b\\my \x1b]11;rgb\x07own").exits(0);
        assert_eq!(screen.report()["questions"][0]["answer"], "my own");
    });
}

#[test]
fn a_person_answers_a_question_or_parks_it() {
    at_a_terminal(|screen, _| {
        let steps =
            [("exec", "echo got-$(planlock ask Which --option red --option blue)"), ("exec", "planlock ask Next")];
        screen.run(json!({}), &steps).shows("2. blue").shows("Your answer").enter("2");
        screen.shows("asks: Next").shows("Your answer").enter("").exits(75).shows("got-blue");
        assert!(screen.report()["questions"][0]["answeredBy"].is_string());
    });
}

#[test]
fn a_person_grants_a_request() {
    at_a_terminal(|screen, fixture| {
        let script = "planlock request --write docs/ --reason 'to explain it' && echo a > docs/a.md";
        screen.run(json!({}), &[("exec", script)]).shows("to explain it").amend("fair").shows("granted").exits(0);
        assert_eq!(fixture.read("docs/a.md"), "a\n");
    });
}

#[test]
fn a_missing_step_parks_by_default_or_is_dropped() {
    at_a_terminal(|screen, fixture| {
        screen.run(json!({}), &[("exec", "true"), ("create", "a.txt")]).shows("narrows").choose("").exits(75);
        screen.enter("clear; planlock resume run_1");
        wait_until("the first prompt is gone", || !screen.text().contains("[75]"));
        screen.shows("drop P-2").amend("not needed").exits(0);
        assert!(!fixture.read("plan.json").contains("a.txt"));
    });
}

#[test]
fn unattended_never_asks_even_on_a_terminal() {
    at_a_terminal(|screen, _| {
        screen
            .enter("planlock wrap --unattended -- cat {outside}/secret")
            .shows("tried to read")
            .shows(rule::READ_SCOPE)
            .exits(77);
    });
}

#[test]
fn approval_takes_a_yes() {
    at_a_terminal(|screen, fixture| {
        fixture.plan(json!({"network": ["api.example"]}), &[("exec", "true")]);
        fixture.planlock(&["approve", "plan.json"]).expect(2).says("--yes");
        screen.enter("planlock approve plan.json").shows("+ scope.network: api.example").shows("[y/N]");
        screen.enter("").shows("not approved").exits(78);
        fixture.planlock(&["run", "plan.json"]).expect(78).says("plan.json is not approved");
        screen.enter("planlock approve plan.json");
        wait_until("it asks again", || screen.text().matches("[y/N]").count() == 2);
        screen.enter("y").shows("sha256").exits(0);
        fixture.planlock(&["run", "plan.json"]).expect(0);
    });
}

#[test]
fn signing_an_approved_plan_takes_a_yes() {
    at_a_terminal(|screen, fixture| {
        fixture.plan(json!({}), &[("exec", "true")]);
        fixture.approve().bare("ssh-keygen -qt ed25519 -N '' -f {outside}/key").expect(0);
        screen.enter("planlock approve plan.json --key {outside}/key").shows("Sign plan.json?");
        screen.enter("n").shows("not signed").exits(78);
        assert!(!fixture.exists("plan.json.sig"));
        screen.enter("planlock approve plan.json --key {outside}/key");
        wait_until("it asks again", || screen.text().matches("[y/N]").count() == 2);
        screen.enter("y").shows("sha256").exits(0);
        assert!(fixture.exists("plan.json.sig"));
    });
}
