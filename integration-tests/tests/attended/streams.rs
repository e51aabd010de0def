//! What a plan's steps show, and how a person ends them.

use crate::at_a_terminal;
use integration_tests::wait_until;
use serde_json::json;

#[test]
fn a_quiet_step_gets_a_progress_line_that_leaves_no_trace() {
    at_a_terminal(|screen, _| {
        screen.run(json!({}), &[("exec", "true"), ("exec", "read line")]).shows("s [P-2] 2 of 2: read line");
        screen.enter("go").shows("passed").exits(0);
        assert!(!screen.text().contains("2 of 2"));
    });
}

#[test]
fn ctrl_c_kills_the_whole_tree_even_if_the_step_traps_it() {
    at_a_terminal(|screen, fixture| {
        let script = "trap '' INT TERM HUP; setsid sleep 600 & echo $! > out/other; echo $$ > out/shell; \
                      echo ready-$((1+1)); sleep 600";
        screen.run(json!({"write": ["out/"]}), &[("exec", script), ("exec", "touch out/later")]);
        screen.shows("ready-2").press("C-c").exits(130);
        assert_eq!(["out/other", "out/shell"].map(|id| screen.state_of(id)), [None; 2]);
        assert!(!fixture.exists("out/later"));
        assert_eq!(screen.report()["state"], "interrupted");
    });
}

#[test]
fn ctrl_c_reaches_an_audited_command_once() {
    at_a_terminal(|screen, fixture| {
        let script = "n=0; trap 'n=$((n + 1))' INT; echo ready-$((1+1)); while [ $n = 0 ]; do sleep 0.1; done
            sleep 0.3; echo got-$n; exit 7";
        fixture.write("script.sh", script);
        screen.enter("planlock audit -- sh script.sh").shows("ready-2").press("C-c").shows("got-1").exits(7);
    });
}

#[test]
fn ctrl_c_pressed_again_and_again_ends_a_step_that_took_the_key() {
    at_a_terminal(|screen, _| {
        screen.run(json!({}), &[("exec", "stty -isig; echo ready-$((1+1)); sleep 600")]).shows("ready-2");
        screen.tmux(&["send-keys", "C-c", "C-c", "C-c"]);
        screen.exits(130);
    });
}

#[test]
fn ctrl_z_suspends_the_whole_tree_until_fg() {
    at_a_terminal(|screen, _| {
        let script = "setsid sleep 600 & echo $! > out/other; echo ready-$((1+1)); read line; echo got-$line";
        screen.run(json!({"write": ["out/"]}), &[("exec", script)]);
        screen.shows("ready-2").press("C-z").shows("Stopped").exits(148);
        wait_until("the other process is stopped", || screen.state_of("out/other") == Some('T'));
        screen.enter("fg");
        wait_until("it goes on", || screen.state_of("out/other") == Some('S'));
        screen.enter("it").shows("got-it").exits(0);
    });
}

#[test]
fn piped_output_is_untouched_even_by_a_prompt() {
    at_a_terminal(|screen, fixture| {
        let script = r"printf 'a\n\033[1m\r\377'; cat {outside}/secret; printf b";
        fixture.plan(json!({}), &[("exec", script)]);
        fixture.approve();
        screen.enter("planlock run plan.json | cat > {home}/piped").choose("k").shows("passed").exits(0);
        assert_eq!(std::fs::read(fixture.home.join("piped")).unwrap(), b"a\n\x1b[1m\r\xffb");
    });
}

#[test]
fn closing_the_terminal_ends_the_run() {
    at_a_terminal(|screen, _| {
        let script = "trap '' HUP; echo $$ > out/shell; cat {outside}/secret; sleep 600";
        screen.run(json!({"write": ["out/"]}), &[("exec", script)]).shows("Your choice:");
        let shell = format!("/proc/{}", screen.fixture.read("out/shell").trim());
        screen.tmux(&["respawn-pane", "-k"]);
        wait_until("the run has a verdict", || screen.report()["state"] != "running");
        assert!(!std::path::Path::new(&shell).exists());
        assert_eq!(screen.report()["result"], "fail");
    });
}

#[test]
fn a_prompt_on_dev_tty_gets_the_keyboard_although_the_input_is_a_pipe() {
    at_a_terminal(|screen, fixture| {
        let script = "exec 3<> /dev/tty; stty -echo <&3; echo ask-$((1+1)) >&3; read word <&3; stty echo <&3
                      echo got-${#word}-$(cat) >&3; read more <&3; echo and-${#more} >&3";
        fixture.write("ask.sh", script);
        for (round, streams) in ["", "> /dev/null 2>&1"].iter().enumerate() {
            screen.enter(&format!("clear; echo round-$(({round})); echo piped | planlock wrap -- sh ask.sh {streams}"));
            screen.shows(&format!("round-{round}\nask-2")).enter("unseen").shows("got-6-piped");
            screen.enter("visible").shows("visible\nand-7").exits(0);
            assert!(!screen.text().contains("unseen"));
        }
    });
}
