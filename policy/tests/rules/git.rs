use policy::git::{commands_in, commits_in, is_harmless, programs_in};
use policy::shell;

#[test]
fn a_setting_runs_its_program_and_not_its_arguments() {
    let cases: [(&str, &str, &[&str]); 9] = [
        ("core.fsmonitor", "tools/watch --all", &["tools/watch"]),
        ("core.fsmonitor", "true", &[]),
        ("filter.a.b.clean", "\"my env/bin/python3.12\" -u clean.py data/x", &["my env/bin/python3.12", "clean.py"]),
        ("diff.x.textconv", "LANG=C env A=b node tools/show.js", &["tools/show.js"]),
        ("core.pager", "make lint && ./ci/run | less", &["./ci/run"]),
        ("credential.helper", "!f() { ./go.sh \"$@\"; }; f", &["./go.sh"]),
        ("core.editor", "cat docs/a.md", &[]),
        ("alias.test", "!./gradlew test", &[]),
        ("remote.origin.url", "../other", &[]),
    ];
    for (key, value, programs) in cases {
        assert_eq!(programs_in(key, value), programs, "{key} = {value}");
    }
}

#[test]
fn an_unknown_setting_is_not_harmless() {
    assert!(is_harmless("core.bare", "true") && is_harmless("remote.a.b.url", "../other"));
    assert!(
        !is_harmless("remote.a.url", "ext::sh") && !is_harmless("core.worktree", ".") && !is_harmless("new.key", "")
    );
}

#[test]
fn a_to_do_list_may_only_pick_commits() {
    let list = "pick 1a2b one\r\n\n# exec no\n; x no\n  x make\nfixup -C 3c4d two\nexec\tsh\nbreak\nnovel 5e6f\n";
    assert_eq!(commands_in("rebase-merge/git-rebase-todo".as_ref(), list), ["x make", "exec\tsh", "novel 5e6f"]);
    assert!(["1a2b", "3c4d"].iter().all(|commit| commits_in(list).contains(commit)));
    assert_eq!(commands_in("rebase-merge/strategy".as_ref(), "ort\n../../own\n"), ["../../own"]);
    assert_eq!(
        commands_in("sequencer/opts".as_ref(), "[options]\n\tedit = true\n\tStrategy = own\n"),
        ["Strategy = own"]
    );
}

#[test]
fn a_hook_runs_the_paths_that_stand_where_a_command_does() {
    let cases: [(&str, &[&str]); 7] = [
        ("if ! ./lint src/a; then exec tools/fix; fi", &["./lint", "tools/fix"]),
        (". \"$(dirname -- \"$0\")/lib.sh\"\r\nsource ${ROOT}/env", &["$_/lib.sh", "${ROOT}/env"]),
        ("out=$(tools/list `bin/top`)", &["bin/top", "tools/list"]),
        ("eslint \\\n  src/a.js\n  # one; ./c", &[]),
        ("case $1 in\n src/*) ./one ;; docs/*|web/*) true ;; esac", &["./one"]),
        ("grep -E 'a|src/b' x >/dev/null 2>&1", &[]),
        ("npx lint-staged && python -m pytest", &[]),
    ];
    for (script, programs) in cases {
        let found: Vec<String> = shell::programs_in(script).into_iter().map(|program| program.path).collect();
        assert_eq!(found, programs, "{script}");
    }
    assert!(shell::is_script("#!/usr/bin/env bash\n") && shell::is_script("npm test"));
    assert!(!shell::is_script("#!/usr/bin/python3\n") && !shell::is_script("\x7fELF\0"));
}
