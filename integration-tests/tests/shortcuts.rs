//! What makes a run quick must change no result, and lose no attempt.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, User, as_each_user, has_programs, planlock, rule};
use std::time::Duration;

/// An answer is kept only once the files that it came from have been still for a moment.
fn settle() {
    std::thread::sleep(Duration::from_millis(50));
}

#[test]
fn the_usual_start_runs_no_git_and_walks_no_tree() {
    if !has_programs(&["strace"]) {
        return;
    }
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write(".gitignore", "out/\n").write("package.json", "{}").write("app/src/main.c", "").commit();
        fixture
            .bare("mkdir out; git pack-refs --all; git config --global include.path more; echo '[core]' > ~/more")
            .expect(0);
        settle();
        let calls = |flags: &str, traced: &str| {
            let wrap = format!("{} wrap --write out/ {flags} -- true", planlock().display());
            fixture.bare(&format!("strace -f -y -e trace={traced} {wrap}")).expect(0).stderr.clone()
        };
        let starts_git = |flags: &str| calls(flags, "execve").contains("/git\"");
        assert!(starts_git(""));
        let profiles = ["c", "node", "python", "rust", "git", "auto"].map(|name| format!("--profile {name}"));
        for flags in profiles.iter().map(String::as_str).chain(["--write ./", "--mask .env", "--hide .env"]) {
            let lists_tree = || calls(flags, "getdents64").contains("/app/src>");
            let _ = lists_tree();
            assert!(!starts_git(flags) && !lists_tree(), "{flags}");
        }
        fixture.bare("git config http.extraHeader 'AUTHORIZATION: decoy-token'").expect(0);
        settle();
        assert!(starts_git("") && starts_git(""));
        fixture.bare("grep -r decoy-token ~/.local/state").expect(1);
    });
}

#[test]
fn a_change_to_gits_settings_counts_at_the_next_start() {
    let changes = [
        "git config core.hooksPath run",
        "git config --global core.hooksPath run",
        "echo '[core] hooksPath = run' > ~/absent",
        "echo '[core] hooksPath = run' > ~/present",
        "ln -sf other ~/present",
    ];
    for change in changes {
        let fixture = Fixture::new(User::Current);
        fixture.write("../home/present", "[core] hooksPath = nil\n").write("../home/other", "[core] hooksPath = run\n");
        let includes = "[include]\npath = present\npath = absent";
        fixture.write("run/keep", "").commit().bare(&format!("echo '{includes}' >> ~/.gitconfig")).expect(0);
        settle();
        let plant = || fixture.wrap(&["--write", "./"], "touch run/pre-commit && rm run/pre-commit");
        plant().expect(0);
        fixture.bare(change).expect(0);
        plant().stopped_by(rule::PROTECTED);
    }
}

#[test]
fn a_folder_that_git_no_longer_ignores_is_undone_at_the_next_start() {
    let cases = [
        ("echo out/ > .gitignore", "echo uot/ > .gitignore"),
        ("echo out/ > .gitignore", "git add -f out/kept"),
        ("echo out/ > .git/info/exclude", "rm .git/info/exclude"),
        ("echo out/ > ~/rules; git config core.excludesFile '~/rules'", "echo > ~/rules"),
    ];
    for (ignore, change) in cases {
        let fixture = Fixture::new(User::Current);
        fixture.commit().write("out/kept", "").bare(ignore).expect(0);
        settle();
        let stays = |name: &str| {
            fixture.wrap(&["--write", "out/"], &format!("touch out/{name}; cat {{outside}}/secret")).expect(77);
            fixture.exists(format!("out/{name}"))
        };
        assert!(stays("first"), "{ignore}");
        fixture.bare(change).expect(0);
        assert!(!stays("second"), "{change}");
    }
}

#[test]
fn a_reference_that_was_changed_between_runs_counts_at_the_next_start() {
    let changes = [
        "git update-ref refs/remotes/origin/main strict",
        "git rev-parse strict > .git/refs/remotes/origin/main",
        "git update-ref refs/remotes/origin/main strict && git pack-refs --all",
    ];
    for change in changes {
        let mut fixture = Fixture::new(User::Current);
        fixture.commit().bare("git update-ref refs/remotes/origin/main HEAD").expect(0);
        fixture.write("planlock.toml", "[ceiling]\nwrite = []\n").commit().bare("git branch strict").expect(0);
        fixture.set("GITHUB_BASE_REF", "main");
        settle();
        (0..2).for_each(|_| _ = fixture.wrap(&["--write", "out/"], "true").expect(0));
        fixture.bare(change).expect(0);
        fixture.wrap(&["--write", "out/"], "true").expect(77);
    }
}

#[test]
fn a_file_that_git_has_come_to_track_cannot_be_masked() {
    let fixture = Fixture::new(User::Current);
    fixture.write("kept", "").commit().write(".env", "A=1");
    settle();
    (0..2).for_each(|_| _ = fixture.wrap(&["--mask", ".env"], "true").expect(0));
    fixture.bare("git add -f .env").expect(0);
    fixture.wrap(&["--mask", ".env"], "true").expect(2).says("which git tracks");
}

#[test]
fn a_project_or_a_namesake_that_has_come_since_is_found() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write(".gitignore", "build/\n").write("libs/one/main.c", "").commit().write(".env", "");
        settle();
        let build =
            || fixture.wrap(&["--profile", "c", "--hide", ".env"], "mkdir libs/one/build; touch libs/one/build/x");
        (0..2).for_each(|_| assert!(!build().expect(0).stderr.contains("is hidden in one place")));
        assert!(!fixture.exists("libs/one/build"));
        fixture.write("libs/one/CMakeLists.txt", "").write("libs/one/.env", "");
        build().expect(0).says("is hidden in one place");
        assert!(fixture.exists("libs/one/build/x"));
    });
}

#[test]
fn a_private_file_that_has_come_to_another_member_is_closed_at_the_next_start() {
    if !has_programs(&["strace"]) {
        return;
    }
    let changes = [
        ("echo decoy > empty/deep/.env", "empty/deep/.env"),
        ("echo decoy > util/new.local", "util/new.local"),
        ("echo notes >> util/.gitignore", "util/notes"),
        ("echo notes > .git/info/exclude", "util/notes"),
        ("git rm -q --cached util/old.local", "util/old.local"),
    ];
    as_each_user(|user| {
        for (change, private) in changes {
            let mut fixture = Fixture::new(user);
            fixture.write("app/package.json", "{}").write("util/old.local", "decoy").commit();
            fixture.write("util/.gitignore", "*.local\n").write("util/notes", "decoy");
            fixture.bare("mkdir -p empty/deep .git/info").expect(0);
            fixture.workspace.push("app");
            settle();
            let read = "cat ../util/notes ../util/old.local";
            let traced = format!("strace -f -e trace=execve {} wrap --profile node -- {read}", planlock().display());
            let lists = || fixture.bare(&traced).expect(0).stderr.contains("\"ls-files\"");
            assert!(lists());
            fixture.bare("touch own.js").expect(0);
            assert!(!lists(), "{change}");
            fixture.bare(&format!("cd ..; {change}; cat {private}")).prints("decoy");
            let after = fixture.wrap(&["--profile", "node"], &format!("cat ../{private}"));
            after.stopped("read", private, rule::READ_SCOPE);
        }
    });
}

#[test]
fn a_link_that_is_moved_to_a_known_folders_name_hides_no_attempt() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        for put in ["mv -T link known", "ln -P link known"] {
            let read = "dd status=none iflag=nofollow if=known/secret";
            let script = |to: &str| {
                let begin = "cd $(mktemp -d); mkdir known other; echo own | tee known/secret > other/secret";
                format!("{begin}; ln -s {to} link; {read} >&2; rm -r known; {put}; {read}")
            };
            fixture.bare(&script("{outside}")).prints("decoy-secret");
            fixture.wrap(&[], &script("other")).expect(0).prints("own");
            fixture.wrap(&[], &script("{outside}")).stopped("read", "secret", rule::READ_SCOPE);
        }
    });
}

#[test]
fn a_run_leaves_no_spare_behind_however_soon_it_ends() {
    as_each_user(|user| {
        let mut fixture = Fixture::new(user);
        let tmp = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&tmp, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
        fixture.set("TMPDIR", tmp.path()).write("tracked", "").commit();
        for _ in 0..10 {
            fixture
                .wrap(&[], "ls $TMPDIR/..; echo $TMPDIR")
                .expect(0)
                .says("planlock-spares-")
                .says(tmp.path().to_str().unwrap());
            fixture.wrap(&["--mask", "tracked"], "true").expect(2);
        }
        assert_eq!(std::fs::read_dir(&tmp).unwrap().count(), 0);
    });
}

#[test]
fn a_program_that_was_linked_onto_path_since_runs_and_the_last_is_closed() {
    as_each_user(|user| {
        let mut fixture = Fixture::new(user);
        let install = "mkdir -p ~/links ~/tools; for n in 1 2; do printf '#!/bin/sh\\necho %s' $n > ~/tools/$n; done";
        fixture.bare(&format!("{install}; chmod +x ~/tools/*")).expect(0);
        let path = format!("{}/links:/usr/bin:/bin", fixture.home.display());
        fixture.set("PATH", path);
        for (version, other) in [("1", "2"), ("2", "1")] {
            fixture.bare(&format!("ln -sf ../tools/{version} ~/links/tool")).expect(0);
            settle();
            (0..2).for_each(|_| _ = fixture.wrap(&[], "tool").expect(0).prints(version));
            fixture.wrap(&[], &format!("{{home}}/tools/{other}")).expect(77);
            fixture.bare(&format!("{{home}}/tools/{other}")).prints(other);
        }
        fixture.bare("for kept in ~/.local/state/planlock/*/listed-*; do truncate -s -3 $kept; done").expect(0);
        fixture.wrap(&[], "tool").expect(0).prints("2");
    });
}

#[test]
fn a_download_cache_is_walked_only_when_it_has_changed() {
    if !has_programs(&["strace"]) {
        return;
    }
    let fixture = Fixture::new(User::Current);
    let own = "{home}/.cache/planlock/*/tools/maven/org/lib";
    let wrap = format!("strace -f -y -e trace=getdents64 {} wrap --profile java -- true", planlock().display());
    for file in ["1/lib-1.jar", "1/lib-1.pom", "2-SNAPSHOT/lib.jar", "2-SNAPSHOT/lib.jar"] {
        let text = format!("{:?}", std::time::SystemTime::now());
        fixture.write(format!("../home/.m2/repository/org/lib/{file}"), &text);
        let walks = || {
            settle();
            fixture.bare(&wrap).expect(0).stderr.contains(".m2/repository/org")
        };
        assert!(walks(), "{file}");
        fixture.bare(&format!("cat {own}/{file}")).prints(&text);
        assert!(!walks() || !walks(), "{file}");
    }
}

#[test]
fn a_step_has_every_core_that_it_would_have_bare() {
    let fixture = Fixture::new(User::Current);
    let cores = "grep Cpus_allowed_list /proc/self/status";
    let bare = fixture.bare(cores).expect(0).stdout.clone();
    for _ in 0..10 {
        assert_eq!(fixture.wrap(&[], cores).expect(0).stdout, bare);
    }
    let pinned = format!("taskset -c 0 {} wrap --write out/ -- nproc", planlock().display());
    assert_eq!(fixture.bare(&pinned).expect(0).stdout, "1\n");
}

#[test]
fn nothing_runs_if_the_wall_is_not_finished() {
    if !has_programs(&["strace"]) {
        return;
    }
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let start = |fault: &str| {
            let strace = format!("strace -f -o /dev/null -e trace=landlock_add_rule {fault}");
            fixture.bare(&format!("{strace} {} wrap -- echo the-step-has-run; exit $?", planlock().display()))
        };
        (0..2).for_each(|_| _ = start("").expect(0).prints("the-step-has-run"));
        for (fault, code) in [("error=ENOMEM", 69), ("signal=KILL", 137)] {
            assert_eq!(start(&format!("-e inject=landlock_add_rule:{fault}:when=5")).expect(code).stdout, "");
        }
    });
}

#[test]
fn no_profiles_wildcard_reaches_into_the_repositorys_folder() {
    let fixture = Fixture::new(User::Current);
    let make = |folder: &str| format!("mkdir {folder}/__pycache__ && git rev-parse HEAD > {folder}/__pycache__/x");
    fixture.write("app/main.py", "").commit().wrap(&["--profile", "python"], &make("app")).expect(0);
    let refused = fixture.wrap(&["--profile", "python"], &make(".git/refs/heads"));
    assert!(refused.code != 0 && !fixture.exists(".git/refs/heads/__pycache__"), "{refused}");
    fixture.bare(&make(".git/refs/heads")).expect(0);
}

#[test]
fn several_witness_threads_lose_no_attempt_and_no_write() {
    let busy = "for n in 1 2 3 4; do (for i in $(seq 200); do read line < input; echo $line >> out/$n; done) & done";
    as_each_user(|user| {
        let mut fixture = Fixture::new(user);
        fixture.set("PLANLOCK_WITNESS_THREADS", "4").set("PLANLOCK_LOG", "info").write("input", "x\n");
        let honest = fixture.wrap(&["--write", "out/"], &format!("{busy}; wait; cat out/* | wc -l; rm out/*"));
        assert_eq!(honest.expect(0).prints("800").stderr.matches("a witness thread ended").count(), 4);
        let prying = format!("{busy}; cat {{outside}}/secret; wait");
        fixture.wrap(&["--write", "out/"], &prying).stopped("read", "secret", rule::READ_SCOPE).prints("");
        assert!(!fixture.exists("out/1"));
        fixture.bare(&format!("mkdir -p out; {prying}")).prints("decoy-secret");
        fixture.set("PLANLOCK_WITNESS_THREADS", "many").wrap(&[], "true").expect(2);
    });
}
