//! Git is undone as git.

use crate::session::{EVERYTHING, STOP, Session, assert_sound, exceptions, id_of, project};
use integration_tests::{Fixture, User, as_each_user, rule};

const COMMIT: &str = "echo run >> src/a; git commit -qam run";

fn subjects(fixture: &Fixture, arguments: &str) -> String {
    fixture.bare(&format!("git log --format=%s {arguments}")).expect(0).stdout.trim().replace('\n', " ")
}

#[test]
fn a_branch_that_was_made_from_the_runs_commit_keeps_it() {
    as_each_user(|user| {
        for then in ["git branch keep", "git branch keep; git gc -q", "git status; git tag keep; git pack-refs --all"] {
            let fixture = project(user);
            let run = fixture.wrap(&EVERYTHING, COMMIT);
            fixture.bare(&format!("touch src/b; {then}")).expect(0);
            fixture.planlock(&["undo", id_of(run.expect(0))]).expect(0).says("the files are as they were");
            assert_eq!([subjects(&fixture, "main"), subjects(&fixture, "keep")], ["base", "run base"], "{then}");
            fixture.bare("git status --short; git reflog -1 --format=%gs | cut -d' ' -f-2").prints("planlock: undo");
            assert_eq!(subjects(&fixture, "-1 'main@{1}'"), "run");
            assert_sound(&fixture);
        }
    });
}

#[test]
fn a_commit_on_top_of_the_runs_stays_on_the_branch() {
    as_each_user(|user| {
        for (branch, first) in [("main", "true"), ("topic", "git checkout -qb topic")] {
            let fixture = project(user);
            let mut session = Session::start(&fixture);
            let outcome = session.step(first).step(COMMIT).person("echo mine > src/b; git commit -qam mine").stop();
            assert!(exceptions(&outcome).contains(&format!("theirs .git/refs/heads/{branch}")), "{outcome}");
            assert_eq!([subjects(&fixture, "HEAD"), subjects(&fixture, "-g -2")], ["mine run base", "mine run"]);
            fixture.bare("git status --short").prints(" M src/a");
            assert_sound(&fixture);
        }
    });
}

#[test]
fn a_commit_between_two_of_the_runs_stays_on_the_branch() {
    let fixture = project(User::Current);
    Session::start(&fixture).step(COMMIT).person("echo mine > src/b; git commit -qam mine").step(COMMIT).stop();
    assert_eq!(subjects(&fixture, "HEAD"), "mine run base");
    fixture.bare("git status --short").prints(" M src/a");
}

#[test]
fn what_a_person_staged_stays_staged() {
    let fixture = project(User::Current);
    let outcome = Session::start(&fixture)
        .step("touch new; git add new")
        .step(COMMIT)
        .person("echo mine > src/b; git add src/b")
        .stop();
    fixture.bare("git status --short").prints("M  src/b");
    assert_eq!(exceptions(&outcome), [""; 0]);
}

#[test]
fn what_a_person_staged_stays_staged_in_every_kind_of_index() {
    for setup in [
        "git update-index --split-index",
        "mkdir far; touch far/file; git add far; git commit -qm far; git sparse-checkout set --sparse-index src",
        "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm base",
    ] {
        let fixture = project(User::Current);
        fixture.bare(setup).expect(0);
        let outcome = Session::start(&fixture).step(COMMIT).person("echo mine > src/b; git add src/b").stop();
        assert_eq!(
            (fixture.bare("git status --short").stdout.as_str(), exceptions(&outcome)),
            ("M  src/b\n", vec![]),
            "{setup}"
        );
    }
}

#[test]
fn a_stopped_run_does_not_harm_one_in_another_worktree() {
    as_each_user(|user| {
        let fixture = project(user);
        fixture.bare("git worktree add -q ../other").expect(0);
        let (mut stopped, mut other) =
            (Session::start(&fixture), Session::start_in(&fixture, &fixture.root().join("other")));
        // Both write the same objects, and the first packs the other's branch.
        stopped.step(COMMIT);
        other.step(COMMIT);
        stopped.step("git gc -q");
        other.step("git branch second");
        stopped.stop();
        other.step("echo more > src/b; git commit -qam more").end().expect(0);
        let found = ["main", "second", "other"].map(|branch| subjects(&fixture, branch));
        assert_eq!(found, ["base", "run base", "more run base"]);
        assert_sound(&fixture);
    });
}

#[test]
fn a_branch_that_someone_has_checked_out_is_not_removed() {
    let fixture = project(User::Current);
    let outcome = Session::start(&fixture)
        .step("git branch made; git branch idle")
        .person("git worktree add -q ../other made")
        .stop();
    fixture.bare("git branch --format='%(refname:short)'").prints("made\nmain");
    assert_eq!(exceptions(&outcome), ["theirs .git/refs/heads/made"]);
}

#[test]
fn whatever_a_step_does_to_the_repository_it_is_sound_afterwards() {
    const LOOSE: &str = ".git/objects/ab/cdef0123456789abcdef0123456789abcdef01";
    as_each_user(|user| {
        for script in [
            "git reflog expire --expire=now --all; git update-ref -d refs/heads/old/one; git tag -d v1; git stash drop; git gc -q --prune=now",
            "git update-ref -d refs/heads/old/one; git branch old; git checkout -qb new/main; git update-ref -d refs/heads/main; git stash pop",
            "echo run >> src/a; git stash",
            "rm -rf .git/objects/* .git/refs .git/logs .git/packed-refs .git/index .git/HEAD",
            "echo junk | tee -a .git/packed-refs .git/logs/HEAD .git/refs/heads/main .git/index .git/index.lock",
            &format!(
                "mkdir -p .git/objects/ab; echo junk | tee {LOOSE} .git/objects/pack/pack-1.pack .git/objects/pack/pack-1.idx"
            ),
            "printf '%040d %040d a <a> 1 +0000\\n' 0 1 >> .git/logs/HEAD",
        ] {
            let fixture = project(user);
            let history = "git branch old/one; git tag -am v1 v1; git gc -q; echo 2 >> src/b; git commit -qam second; echo 3 >> src/b; git stash";
            fixture.bare(history).expect(0);
            let state = || {
                fixture
                    .bare("git show-ref -d --head; git status -sb; git stash list --format=%H")
                    .expect(0)
                    .stdout
                    .clone()
            };
            let (before, logs) = (state(), fixture.bare("find .git/logs -type f -exec cat {} +").stdout);
            fixture
                .wrap(&EVERYTHING, &format!("{script}; {STOP}"))
                .stopped("read", "secret", rule::READ_SCOPE)
                .says("files:     the files were put back");
            assert_eq!(state(), before, "{script}");
            let now = fixture.bare("find .git/logs -type f -exec cat {} +").stdout;
            assert!(logs.lines().all(|line| now.contains(line)), "{script}");
            assert_sound(&fixture);
        }
    });
}

#[test]
fn a_reference_that_another_git_has_locked_waits_for_the_next_undo() {
    let fixture = project(User::Current);
    let outcome = Session::start(&fixture).step(COMMIT).person("touch .git/refs/heads/main.lock").stop();
    assert_eq!(exceptions(outcome.says("if no git is running, remove it")), ["failed .git/refs/heads/main"]);
    assert_eq!(fixture.read("src/a"), "one\ntwo\nthree\nfour\n");
    fixture.bare("rm .git/refs/heads/main.lock").expect(0);
    fixture.planlock(&["undo", id_of(&outcome)]).expect(0);
    assert_eq!(subjects(&fixture, "HEAD"), "base");
    assert_sound(&fixture);
}
