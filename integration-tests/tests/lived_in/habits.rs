//! What scripts and tools do in passing, which needs no flag.

use super::{project, with_toolchains};
use integration_tests::{User, as_each_user, has_programs, rule};

#[test]
fn a_scratch_name_in_the_workspace_is_served_and_never_stays() {
    as_each_user(|user| {
        let fixture = project(user, &[("data.json", "old"), ("tmp.kept", "tracked")]);
        let script = "echo new > tmp.json && mv tmp.json data.json && touch $(mktemp -dp .)/file Tool.tmp .toolcache";
        fixture.wrap(&["--write", "data.json"], script).expect(0).says("by-products were removed").says(".toolcache");
        fixture.bare("git status --porcelain && git checkout -q .").prints(" M data.json");

        fixture.wrap(&[], "echo new > tmp.json && mv tmp.json data.json").stopped(
            "rename",
            "data.json",
            rule::WRITE_SCOPE,
        );
        fixture.wrap(&[], "echo > tmp.kept").stopped("write", "tmp.kept", rule::WRITE_SCOPE);
        fixture.wrap(&[], "echo > template.json").stopped("create", "template.json", rule::WRITE_SCOPE);
    });
}

#[test]
fn the_list_of_installed_packages_is_readable() {
    if has_programs(&["dpkg-query"]) {
        as_each_user(|user| {
            _ = project(user, &[]).wrap(&[], "dpkg-query -Wf '${Package}' dash").expect(0).prints("dash")
        });
    }
}

#[test]
fn a_step_has_a_tmux_of_its_own() {
    if has_programs(&["tmux"]) {
        let script = "SHELL=/bin/sh tmux -L $PPID new -ds job cat && tmux -L $PPID ls -F '#S' && tmux -L $PPID kill-session -t job";
        project(User::Unprivileged, &[]).wrap(&[], script).expect(0).prints("job");
    }
}

#[test]
fn a_copy_into_a_folder_that_planlock_made_is_warned_of_and_the_hint_gives_the_bare_result() {
    let copy = |grant, script| project(User::Current, &[("docs/guide", "")]).wrap(&["--write", grant], script);
    let script = "cp -r docs out && ls out";
    copy("out/", script).expect(0).prints("docs").says("grant out with no final slash");
    assert_eq!(copy("out", script).expect(0).prints("guide").stderr, "");
    assert_eq!(copy("out/", "mkdir out && cp -r docs out").expect(0).stderr, "");
}

#[test]
fn a_lock_file_may_be_saved_unchanged_and_in_no_other_way() {
    as_each_user(|user| {
        let fixture = project(user, &[("package-lock.json", "same\n"), ("other.json", "same\n")]);
        let (node, about) = (["--profile", "node"], || fixture.bare("stat -c '%i %a %y' package-lock.json").stdout);
        let before = about();
        fixture.wrap(&node, "echo same > package-lock.json; cat package-lock.json").expect(0).prints("same");
        for script in ["echo new > $f; cat $f", "exec 3> $f; echo new >&3", "echo same >> $f", "printf S 1<> $f"] {
            let script = format!("f=package-lock.json; {script}");
            fixture.wrap(&node, &script).stopped("write", "package-lock.json", rule::WRITE_SCOPE).prints("");
        }
        assert_eq!(about(), before);
        fixture.wrap(&node, "echo same > other.json").stopped("write", "other.json", rule::WRITE_SCOPE);
        fixture.wrap(&["--profile", "node", "--hide", "package-lock.json"], "echo same > package-lock.json").stopped(
            "write",
            "package-lock.json",
            rule::HIDDEN,
        );
        fixture.bare("git diff --exit-code").expect(0);
    });
}

#[test]
fn npm_install_needs_no_flag_while_its_lock_file_is_up_to_date() {
    if has_programs(&["npm"]) {
        let manifest = r#"{"dependencies": {"dep": "file:dep"}}"#;
        let fixture = with_toolchains(&[("package.json", manifest), ("dep/package.json", r#"{"version": "1.0.0"}"#)]);
        fixture.bare("npm install --offline && rm -r node_modules").expect(0);
        let install = || fixture.wrap(&["--profile", "node"], "npm install --offline >&2 && ls node_modules");
        install().expect(0).prints("dep");
        fixture.write("dep/package.json", r#"{"version": "2.0.0"}"#);
        install().stopped("write", "package-lock.json", rule::WRITE_SCOPE);
    }
}
