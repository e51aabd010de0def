//! Once, this file, this folder, or always.

use crate::{approve, at_a_terminal, changed, report, start, unattended};
use serde_json::json;

const TASK: &str = "task one update src/a; echo 1 > src/a";

/// As agents save a file: a temporary name, its mode, a rename, and a plain write if that fails.
const SAVE: &str = r#"save() { python3 -c '
import os, sys
file, text = sys.argv[1:]
name = f"{file}.tmp.{os.getpid()}.3fa9c1"
try:
    with open(name, "w") as out: out.write(text); os.fchmod(out.fileno(), 0o644)
    os.rename(name, file)
except OSError:
    if os.path.exists(name): os.remove(name)
    open(file, "w").write(text)' "$@" 2> /dev/null; }"#;

#[test]
fn one_edit_takes_one_prompt_under_its_real_name() {
    for (file, edit) in [("docs/c", "save docs/c x"), ("src/b", "save src/b x"), ("docs/c", "sed -i s/c/x/ docs/c")] {
        for (key, has_changed) in [("o", true), ("k", false)] {
            at_a_terminal(|screen, fixture| {
                approve(start(screen, "", &format!("{SAVE}\n{TASK}; {edit}; planlock done")), "one");
                screen.shows(&format!("tried to write {{workspace}}/{file}\n")).choose(key).exits(0);
                let report = report(fixture, "one");
                assert_eq!(report["decisions"].as_array().unwrap().len(), 1, "{report}");
                assert_eq!(fixture.read(file).contains('x'), has_changed);
            });
        }
    }
}

#[test]
fn each_answer_lasts_as_long_as_it_says() {
    // A prompt that has been answered still shows for a moment, so each comes from a program of its own.
    const EDITS: &str = "echo 1 > docs/c; echo 2 | tee -a docs/c; rm docs/d; planlock done; echo 3 >> docs/c; true";
    const APPEND: &str = "(tee -a docs/c)";
    const DELETE: &str = "(rm docs/d)";
    for (key, asking) in [("o", &[APPEND, DELETE][..]), ("f", &[DELETE]), ("d", &[])] {
        at_a_terminal(|screen, fixture| {
            start(screen.enter("echo > docs/d"), "", &format!("{TASK}; {EDITS}"));
            approve(screen, "one").shows("docs/c\n").choose(key);
            for command in asking {
                screen.shows(command).choose("o");
            }
            screen.exits(0);
            let report = report(fixture, "one");
            assert_eq!(report["decisions"].as_array().unwrap().len(), 1 + asking.len(), "{report}");
            assert_eq!(
                (changed(&report), fixture.read("docs/c")),
                (json!(["docs/c", "docs/d", "src/a"]), "1\n2\n".into())
            );
        });
    }
}

#[test]
fn what_is_always_allowed_is_listed_and_can_be_revoked() {
    at_a_terminal(|screen, fixture| {
        approve(start(screen, "", &format!("{TASK}; echo 1 > docs/c")), "one").choose("w").exits(0);
        fixture.planlock(&["grants"]).expect(0).says("write  docs/c");
        unattended(fixture, &[], "echo 2 > docs/c").expect(0).says("always:   write docs/c");
        fixture.wrap(&[], "echo x > docs/c").expect(77);
        fixture.planlock(&["grants", "--revoke", "docs/x"]).expect(2).says("not remembered");
        fixture.planlock(&["grants", "--revoke", "docs/c"]).expect(0);
        unattended(fixture, &[], "echo 3 > docs/c").expect(1);
        assert_eq!(fixture.read("docs/c"), "2\n");
    });
}

#[test]
fn a_remembered_grant_lapses_when_its_name_becomes_a_link() {
    at_a_terminal(|screen, fixture| {
        approve(start(screen, "", &format!("{TASK}; echo 1 > docs/c")), "one").choose("w").exits(0);
        fixture.bare("ln -sf ../src/b docs/c").expect(0);
        unattended(fixture, &[], "echo 2 > docs/c").expect(1).says("lapsed:   write docs/c");
        assert_eq!(fixture.read("src/b"), "b\n");
    });
}

#[test]
fn ctrl_c_at_a_prompt_refuses_and_the_session_goes_on() {
    at_a_terminal(|screen, fixture| {
        let text = format!("{TASK}; echo 1 > docs/c; planlock why; planlock ask Which; planlock done");
        approve(start(screen, "", &text), "one").shows("Your choice:").press("C-c");
        screen.shows("Your answer").press("C-c").shows("the person was asked, and said no").exits(0);
        assert_eq!([fixture.read("src/a"), fixture.read("docs/c")], ["1\n", "c\n"]);
        screen
            .enter("clear; planlock wrap --write src/ -- sh -c 'echo 2 > src/a; echo 2 > docs/c; echo went-$((1+1))'");
        screen.shows("Your choice:").press("C-c").shows("went-2").exits(0);
        assert_eq!([fixture.read("src/a"), fixture.read("docs/c")], ["2\n", "c\n"]);
    });
}

#[test]
fn a_protected_file_is_offered_only_as_a_step() {
    at_a_terminal(|screen, fixture| {
        start(screen, "--write ./", "echo 1 > .envrc").shows("add a step: create .envrc");
        assert!(!["[o]", "[d]", "[w]"].iter().any(|key| screen.text().contains(key)), "{}", screen.text());
        screen.choose("a").exits(0);
        assert_eq!(fixture.read(".envrc"), "1\n");
    });
}
