//! Commits in a preview, and `merge --branch`.

use crate::{WILDCARD_ROLE, merge, preview, project};
use integration_tests::{Fixture, Outcome, User, as_each_user, has_programs, rule};
use serde_json::json;

/// Stages its input at a path with no file written: `put PATH`.
const PUT: &str = "put() { git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin),$1; }";

fn with_git(fixture: &Fixture, script: &str) -> Outcome {
    preview(fixture, json!({"write": ["src/"], "profiles": ["git"]}), &format!("{PUT}; {script}"))
}

fn branch(fixture: &Fixture, name: &str) -> Outcome {
    fixture.planlock(&["merge", "run_1", &format!("--branch={name}")])
}

fn objects(fixture: &Fixture) -> String {
    fixture.bare("git cat-file --batch-all-objects --batch-check").stdout
}

#[test]
fn a_commit_works_in_a_packed_or_borrowing_repository_and_leaves_its_objects_alone() {
    let borrow = "git clone -q --bare . {outside}/store; echo {outside}/store/objects > .git/objects/info/alternates; git repack -qadl; git prune-packed";
    as_each_user(|user| {
        for setup in ["true", "git gc -q", borrow] {
            let fixture = project(user);
            fixture
                .bare(&format!(
                    "{setup}; rm {{home}}/.gitconfig; git config user.name Local; git config user.email l@example.test"
                ))
                .expect(0);
            let times = || fixture.bare("find .git/objects {outside} -printf '%p %T@\\n' | sort").stdout;
            let before = times();
            with_git(&fixture, "cp README src/copy; git add -A; git commit -qm one; git log -1 --format=%an")
                .expect(0)
                .prints("Local");
            assert_eq!(times(), before);
        }
    });
    let fixture = project(User::Current);
    with_git(&fixture, "echo x > {workspace}/.git/objects/info/packs").stopped("create", "packs", rule::PROTECTED);
}

#[test]
fn a_commit_works_from_a_linked_worktree_of_a_shallow_clone() {
    let mut fixture = project(User::Current);
    let clone = "git clone -q --depth 1 file://$PWD {outside}/clone; git -C {outside}/clone worktree add -q ../linked";
    fixture.commit().bare(clone).expect(0);
    fixture.workspace = fixture.outside.join("linked");
    with_git(&fixture, "echo x >> .git/config").stopped("write", ".git/config", rule::PROTECTED);
    with_git(&fixture, "echo x > src/new; git add -A; git commit -qm one").expect(0);
    branch(&fixture, "work").expect(0);
    fixture.bare("git log --format=%s work; git fsck 2>&1").prints("one\nbase");
}

#[test]
fn a_commit_leaves_a_submodule_as_it_is() {
    let fixture = project(User::Unprivileged);
    fixture
        .bare("git clone -q . {outside}/lib; git -c protocol.file.allow=always submodule -q add {outside}/lib lib")
        .expect(0);
    fixture.commit();
    for (name, write) in [("linked", "src/"), ("copied", "./")] {
        let script = "cp lib/README src/new; git status --short; git add -A; git commit -qm one";
        preview(&fixture, json!({"write": [write], "profiles": ["git"]}), script).expect(0).prints("?? src/new");
        branch(&fixture, name).expect(0);
        fixture
            .bare(&format!("git diff --name-status main {name}; git -C lib status --short"))
            .expect(0)
            .prints("A\tsrc/new");
    }
}

#[test]
fn a_branch_gets_the_commits_and_the_rest_and_nothing_else_moves() {
    as_each_user(|user| {
        let fixture = project(user);
        fixture.write(".git/hooks/reference-transaction", fixture.fill("#!/bin/sh\ntouch {outside}/marked\n"));
        let script = "echo one > src/one; git add -A; git commit -qm first; git mv src/b.txt src/c.txt; git commit -qm second; \
                      echo more >> src/one; rm src/a.txt; printf x > src/run; chmod +x src/run; ln -s run src/link; echo x > src/x.bak";
        with_git(&fixture, script).expect(0);
        fixture.bare("echo mine > src/a.txt; git add src; echo more >> README; chmod +x .git/hooks/ref*").expect(0);
        let own = || {
            fixture.snapshot("src")
                + &fixture.bare("cat README .git/HEAD .git/refs/heads/main; cksum .git/index").stdout
        };
        let before = own();
        branch(&fixture, "agent/work").expect(0).says("has 3 commits").says("leaves out src/x.bak");
        assert_eq!(own(), before);
        assert!(!fixture.exists(fixture.outside.join("marked")));
        fixture
            .bare("git log --format=%s agent/work; git ls-tree --format='%(objectmode) %(path)' agent/work:src; git show agent/work:src/one; git fsck 2>&1")
            .prints("Apply the uncommitted changes of run run_1\nsecond\nfirst\nbase\n100644 c.txt\n120000 link\n100644 one\n100755 run\none\nmore");

        branch(&fixture, "agent/work").expect(2).says("exists already");
        branch(&fixture, "agent").expect(2).says("choose another name");
        for name in ["a..b", "-x", "HEAD", "a//b", ""] {
            branch(&fixture, name).expect(2).says("cannot be a branch's name");
        }
        fixture.bare("git checkout -q HEAD -- .").expect(0);
        merge(&fixture).expect(0);
        fixture.bare("git add -A; git diff --cached --quiet agent/work").expect(0);
    });
}

#[test]
fn a_branch_ends_in_what_the_preview_left() {
    let cases = [
        ("echo x > src/new; git add -A; git commit -qm one", Some("one\nbase\nA\tsrc/new")),
        ("echo x > src/new", Some("Apply the changes of run run_1\nbase\nA\tsrc/new")),
        ("echo x > src/new; git add -A; git commit -q --amend -m redone", Some("redone\nA\tsrc/new")),
        ("echo x | put src/b.txt; git commit -qm one", Some("Apply the uncommitted changes of run run_1\none\nbase")),
        ("echo x > src/x.bak", None),
    ];
    for (script, history) in cases {
        let fixture = project(User::Current);
        with_git(&fixture, script).expect(0);
        match history {
            Some(history) => {
                branch(&fixture, "work").expect(0);
                fixture.bare("git log --format=%s work; git diff --name-status main work").prints(history);
            }
            None => drop(branch(&fixture, "work").expect(2).says("changed nothing that git tracks")),
        }
    }
}

#[test]
fn a_commit_that_was_taken_back_is_judged_too() {
    let role = format!("printf %s \"{WILDCARD_ROLE}\"");
    let cases = [
        (format!("{role} | put src/role.yaml"), 77, "src/role.yaml"),
        ("echo x | put .github/workflows/x.yml".to_owned(), 77, rule::PROTECTED),
        ("echo x | put src/.vscode/tasks.json".to_owned(), 77, rule::PROTECTED),
        ("echo x | put README".to_owned(), 77, "README is changed, and the plan may not write it"),
        ("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),src/inner".to_owned(), 77, "is a submodule"),
        ("echo x | put src/bare/HEAD".to_owned(), 77, "bare repository"),
        (format!("{role} | put src/role.txt"), 0, "has 2 commits"),
    ];
    as_each_user(|user| {
        for (stage, code, said) in &cases {
            let fixture = project(user);
            with_git(&fixture, &format!("{stage}; git commit -qm in; git read-tree HEAD^; git commit -qm out"))
                .expect(0);
            let before = objects(&fixture);
            branch(&fixture, "work").expect(*code).says(said);
            assert_eq!(objects(&fixture) == before, *code == 77);
            assert_eq!(fixture.exists(".git/refs/heads/work"), *code == 0);
        }
    });
}

#[test]
fn no_forged_or_stray_object_reaches_the_repository() {
    let file = "file() { echo .git/objects/$(git hash-object -w $1 | sed 's,..,&/,'); }";
    let commit = "echo good > src/new; git add -A; git commit -qm one; echo stray > $TMPDIR/stray";
    let fixture = project(User::Current);
    with_git(&fixture, &format!("{file}; {commit}; mv -f $(file $TMPDIR/stray) $(file src/new)")).expect(0);
    let before = objects(&fixture);
    branch(&fixture, "work").expect(77).says("the run's commits are not sound");
    assert_eq!(objects(&fixture), before);

    with_git(&fixture, &format!("{file}; {commit}; file $TMPDIR/stray")).expect(0);
    branch(&fixture, "work").expect(0);
    fixture.bare("git fsck 2>&1; git cat-file -e $(echo stray | git hash-object --stdin)").expect(1).prints("");
}

#[test]
fn a_branch_stores_files_as_git_add_would() {
    if !has_programs(&["git-lfs"]) {
        return;
    }
    as_each_user(|user| {
        let fixture = project(user);
        fixture.bare("git lfs install --skip-repo; git lfs track '*.bin'; git config core.autocrlf true").expect(0);
        fixture.commit();
        preview(&fixture, json!({"write": ["src/"]}), "echo large > src/x.bin; sed -i s/b/c/ src/b.txt").expect(0);
        if fixture.bare("echo $PLANLOCK_MAX_ABI").stdout == "1\n" {
            // Git LFS moves a file between folders, which that Landlock cannot allow.
            branch(&fixture, "work").expect(2).says("no branch was made");
            return;
        }
        branch(&fixture, "work").expect(0);
        fixture
            .bare("git show work:src/b.txt | wc -c; git show work:src/x.bin | cut -c1-3; git checkout -q work; cat src/x.bin")
            .prints("2\nver\noid\nsiz\nlarge");
        fixture
            .bare("git config --global filter.lfs.process false; git config --global filter.lfs.clean false")
            .expect(0);
        branch(&fixture, "raw").expect(2).says("no branch was made");
    });
}
