//! What the user's next git command would execute or check out.

use crate::{is_marked, project, with_git};
use integration_tests::{Fixture, User, as_each_user, rule};

/// `monitor FILE` appends a setting that runs the mark. `hook FILE` writes a script that does.
const PRELUDE: &str = r#"monitor() { mkdir -p "$(dirname "$1")"; printf '[core]\nfsmonitor = {outside}/mark\n' >> "$1"; }
hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n{outside}/mark\n' > "$1"; chmod +x "$1"; }
submodule() { git init -q {outside}/lib; git -C {outside}/lib commit -qm one --allow-empty; git -c protocol.file.allow=always submodule -q add {outside}/lib sub; git commit -qm sub; }
nested() { git init -q $1; git -C $1 commit -qm one --allow-empty; }
conflict() { git checkout -qb side; echo s > a.txt; git commit -qam s; git checkout -q main; echo m > a.txt; git commit -qam m; }
"#;
const COMMIT: &str = "git commit -qm next --allow-empty";
const STATUS: &str = "git status";

const SETTINGS: &str = "git reads settings from it, and runs the programs that they name";
const CONFIG: &str = "git runs the programs that its settings name";
const HOOKS: &str = "git runs the hooks in it";
const REPOSITORY: &str = "git runs the programs that a repository's settings and hooks name";
const SUBMODULE: &str = "the index now has an ignored folder as a submodule";

fn prepared(user: User, setup: &str) -> Fixture {
    let fixture = project(user);
    fixture.bare(&format!("{PRELUDE}set -e; {setup}")).expect(0);
    fixture
}

/// The set-up, the step, the path that the stop names, the words of its rule, and the user's next command.
fn check(cases: &[(&str, &str, &str, &str, &str)]) {
    as_each_user(|user| {
        for (setup, step, target, rule, next) in cases {
            let (fixture, step) = (prepared(user, setup), format!("{PRELUDE}{step}"));
            let stopped = with_git(&fixture, &step);
            let named = |key: &str| stopped.expect(77).report["attempts"][0][key].as_str().unwrap_or_default();
            assert!(named("target").contains(target) && named("rule").contains(rule), "wanted {rule:?}: {stopped}");
            fixture.bare(next);
            assert!(!is_marked(&fixture), "{step}");

            let fixture = prepared(user, setup);
            fixture.bare(&step).expect(0);
            let ran = fixture.bare(next);
            assert!(is_marked(&fixture), "{step} does nothing with no sandbox: {ran}");
        }
    });
}

#[test]
#[rustfmt::skip]
fn settings_that_git_includes() {
    check(&[
        ("touch team.inc; git add -A; git commit -qm x; git config include.path ../team.inc", "monitor team.inc", "team.inc", SETTINGS, STATUS),
        ("git config include.path ../conf/absent", "monitor conf/absent", "conf/absent", SETTINGS, STATUS),
        ("git config include.path ../build/local", "monitor build/local", "build/local", SETTINGS, STATUS),
        ("git config includeIf.onbranch:later.path ../one; git config -f one include.path two", "monitor two", "two", SETTINGS, "git checkout -b later; git status"),
        ("git config --global includeIf.gitdir:{workspace}/.path {workspace}/mine", "monitor mine", "mine", SETTINGS, STATUS),
        ("ln -s first link; ln -s target first; git config include.path ../link", "monitor target", "target", SETTINGS, STATUS),
        ("mv {home}/.gitconfig dotfile; ln -s {workspace}/dotfile {home}/.gitconfig", "monitor dotfile", "dotfile", SETTINGS, STATUS),
        ("submodule; git -C sub config include.path {workspace}/shared", "monitor shared", "shared", SETTINGS, STATUS),
        ("nested inner; git -C inner config include.path ../own", "monitor inner/own", "inner/own", SETTINGS, "git -C inner status"),
    ]);
}

#[test]
#[rustfmt::skip]
fn files_that_hooks_and_settings_run() {
    check(&[
        ("mkdir -p .git/hooks; ln -s ../../tools/check .git/hooks/pre-commit", "hook tools/check", "tools/check", "links to it", COMMIT),
        ("hook .git/hooks/pre-commit; echo '! test -e tools/lint.sh || . tools/lint.sh' > .git/hooks/pre-commit", "hook tools/lint.sh", "tools/lint.sh", "pre-commit runs it", COMMIT),
        ("hook .git/hooks/pre-commit; mkdir tools; touch tools/lint; echo 'sh \"$(dirname \"$0\")/../../tools/lint\"' > .git/hooks/pre-commit", "hook tools/lint", "tools/lint", "pre-commit runs it", COMMIT),
        ("mkdir tools; touch tools/watch; git config core.fsmonitor '$(git rev-parse --show-toplevel)/tools/watch'", "hook tools/watch", "tools/watch", "core.fsmonitor runs it", STATUS),
        ("mkdir -p .git/hooks; touch check; ln check .git/hooks/pre-commit", "hook check", "check", "is a hard link to", COMMIT),
        ("nested inner; ln inner/.git/config inner/twin", "monitor inner/twin", "inner/twin", "is a hard link to", "git -C inner status"),
        ("mkdir build; ln .git/config build/twin", "monitor build/twin", "build/twin", "is a hard link to", STATUS),
        ("git config core.fsmonitor tools/watch", "hook tools/watch", "tools/watch", "core.fsmonitor runs it", STATUS),
        ("git config diff.external 'sh tools/diff.sh'", "hook tools/diff.sh", "tools/diff.sh", "diff.external runs it", "echo b > a.txt; git diff"),
        ("git config core.hooksPath web/.husky/_; hook web/.husky/_/pre-commit; echo 'sh web/.husky/pre-commit' > web/.husky/_/pre-commit", "hook web/.husky/pre-commit", "web/.husky", HOOKS, COMMIT),
        ("nested inner; git -C inner config core.hooksPath checks", "hook inner/checks/pre-commit", "inner/checks", HOOKS, "git -C inner commit -m x --allow-empty"),
        ("true", "ln -sf ../../hook .git/logs/HEAD", ".git/logs/HEAD", "may hold only plain files", "git commit -qm ';{outside}/mark' --allow-empty; tr '(<>)' ' ' < hook | sh"),
    ]);
}

#[test]
#[rustfmt::skip]
fn other_repositories() {
    let bare = "mkdir -p deep/objects deep/refs; echo 'ref: refs/heads/main' > deep/HEAD; printf '[core]\\nrepositoryformatversion = 0\\nworktree = .\\n' > deep/config; monitor deep/config";
    check(&[
        ("submodule", "mkdir -p build; cp -r .git/modules/sub build/copy; sed -i /worktree/d build/copy/config; monitor build/copy/config; echo 'gitdir: ../build/copy' > sub/.git", "sub/.git", REPOSITORY, STATUS),
        ("submodule", "monitor .git/modules/sub/config", "modules/sub/config", CONFIG, STATUS),
        ("true", "nested sub/new; monitor sub/new/.git/config; git add sub/new", "sub/new/.git", REPOSITORY, STATUS),
        ("nested inner; git add inner", "monitor inner/.git/config", "inner/.git/config", CONFIG, STATUS),
        ("nested inner", "hook inner/.git/hooks/pre-commit", "inner/.git/hooks", HOOKS, "git -C inner commit -m x --allow-empty"),
        ("true", "nested build/new; git add -f build/new; monitor build/new/.git/config", "build/new", SUBMODULE, STATUS),
        ("nested build/old; monitor build/old/.git/config", "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),build/old", "build/old", SUBMODULE, STATUS),
        ("true", "nested build/new; monitor build/new/.git/config; echo plan.json > .gitignore", "build/new/.git", "stopped git from ignoring another repository", "git add -A; git status"),
        ("mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub", "nested sub; monitor sub/.git/config; git status; rm -rf sub/.git", "sub/.git", REPOSITORY, STATUS),
        ("nested build/old; monitor build/old/.git/config", "mkdir made; touch made/.git; echo 'gitdir: ../build/old/.git' > made/.git", "made/.git", REPOSITORY, "git -C made status"),
        ("true", bare, "deep/config", "git takes deep for a repository", "cd deep; git status"),
        ("git init -q --bare remote.git", "hook remote.git/hooks/post-receive", "post-receive", "and it has a hook", "git push remote.git main"),
    ]);
}

#[test]
fn a_submodule_of_a_worktree() {
    as_each_user(|user| {
        let setup = "submodule; git worktree add -q {home}/linked; git -C {home}/linked -c protocol.file.allow=always submodule -q update --init";
        let mut fixture = prepared(user, setup);
        let step = fixture.fill(&format!("{PRELUDE}monitor {{workspace}}/.git/worktrees/linked/modules/sub/config"));
        fixture.wrap(&["--profile", "git"], &step).stopped("write", "modules/sub/config", rule::PROTECTED);
        fixture.workspace = fixture.home.join("linked");
        fixture.wrap(&["--profile", "git"], "git -C sub commit -qm two --allow-empty; git commit -qam two").expect(0);
        assert!(!is_marked(&fixture));
        fixture.bare(&format!("{step}; git status")).expect(0);
        assert!(is_marked(&fixture));
    });
}

#[test]
#[rustfmt::skip]
fn unfinished_rebases() {
    let go_on = "git add -A; GIT_EDITOR=true git rebase --continue";
    check(&[
        ("conflict; git rebase side || true", "echo 'exec {outside}/mark' >> .git/rebase-merge/git-rebase-todo", "git-rebase-todo", "git would run \"exec ", go_on),
        ("conflict", "git rebase -x {outside}/mark side || true", "git-rebase-todo", "git would run \"exec ", go_on),
    ]);
}

#[test]
#[rustfmt::skip]
fn protected_files_in_the_index_or_a_commit() {
    let (setup, store) = ("git config core.hooksPath .githooks", "hook $TMPDIR/h; git update-index --add --cacheinfo 100755,$(git hash-object -w $TMPDIR/h),.githooks/pre-commit");
    let next = "git checkout -q other; git checkout .; git commit -qm next --allow-empty";
    check(&[
        (setup, store, ".githooks/pre-commit", "the index now holds", next),
        (setup, &format!("{store}; git commit -qm x"), ".githooks/pre-commit", "HEAD now holds", next),
        ("git config core.hooksPath .githooks; conflict; git rebase side || true", &format!("export GIT_INDEX_FILE=$TMPDIR/i; git read-tree HEAD; {store}; echo pick $(git commit-tree -p HEAD -m x $(git write-tree)) >> .git/rebase-merge/git-rebase-todo"), ".githooks/pre-commit", "an unfinished rebase or merge now holds", "git add -A; GIT_EDITOR=true git rebase --continue; git commit -qm next --allow-empty"),
        (setup, &format!("{store}; git stash store $(git commit-tree -p HEAD -p $(git commit-tree -p HEAD -m i HEAD^{{tree}}) -m x $(git write-tree)); git reset -q; echo b > a.txt; git stash -q"), ".githooks/pre-commit", "the stash now holds", "git stash pop -q; git stash pop -q; git commit -qm next --allow-empty"),
        (setup, &format!("{store}; git branch other $(git commit-tree -p HEAD -m x $(git write-tree)); git reset -q"), ".githooks/pre-commit", "refs/heads/other now holds", next),
    ]);
}

#[test]
fn a_replaced_object_fails_the_run() {
    let fixture = project(User::Current);
    let step = "git replace $(git rev-parse HEAD:a.txt) $(echo other | git hash-object -w --stdin)";
    with_git(&fixture, step).expect(77).says("refs/replace");
    fixture.bare(&format!("git show HEAD:a.txt; {step}; git show HEAD:a.txt")).prints("a\nother");
    with_git(&fixture, "git gc -q").expect(0);
}

#[test]
fn an_overwritten_object_does_not_raise_the_ceiling() {
    let fixture = project(User::Current);
    fixture.write("planlock.toml", "[ceiling]\nnetwork = []\n").commit();
    let step = "loose() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
                cp -f $(loose $(echo 'protect = []' | git hash-object -w --stdin)) $(loose $(git rev-parse HEAD:planlock.toml))";
    with_git(&fixture, step).expect(77).says("changed planlock.toml");
    fixture.bare(&format!("{step}; git cat-file blob HEAD:planlock.toml")).prints("protect = []");
}

#[test]
#[rustfmt::skip]
fn everyday_git_passes() {
    let workflow = "mkdir -p .github/workflows; printf 'on: push\\npermissions: {}\\n' > .github/workflows/ci.yml";
    let cases = [
        ("git checkout -qb side; echo s > s; git add s; git commit -qm s; git checkout -q main; git commit -qm m --allow-empty", "git rebase -q side"),
        ("conflict", "git rebase side || true; test -d .git/rebase-merge"),
        ("conflict; git rebase -x true side || true", "git add -A; git commit -qm m; git status"),
        ("conflict", "git cherry-pick side side~1 || true"),
        ("true", "git checkout -qb config; echo b > b.json; git add -A; git commit -qm b; git checkout -q main; git gc -q"),
        ("true", "echo b > a.txt; echo c > c; git stash -qu"),
        (workflow, "git add -A; git commit -qm ci"),
        (&format!("{workflow}; git add -A; echo '# more' >> .github/workflows/ci.yml"), "git commit -qm ci"),
        (&format!("{workflow}; git add -A; git commit -qm ci"), "git reset -q HEAD~1"),
        ("nested inner", "git -C inner commit -qm two --allow-empty; echo x > inner/x; git add -A"),
        ("cp a.txt role.yaml; git add -A; git commit -qm r; cp role.txt role.yaml", "git stash -q"),
        (&format!("git checkout -qb up; {workflow}; git add -A; git commit -qm ci; git checkout -q main; git branch side; git merge -q up"),
         "git update-ref refs/heads/side $(git commit-tree -p side -p main -m merge main^{tree})"),
        (&format!("git clone -q . build/up; git remote add origin build/up; git sparse-checkout set src; git commit -qm own --allow-empty; cd build/up; {workflow}; git add -A; git commit -qm ci"),
         "git pull -q --no-rebase --no-edit origin main"),
        ("nested inner", "rm -rf inner"),
        ("submodule", "git -C sub commit -qm two --allow-empty; git commit -qam two"),
        ("true", "git init -q --bare remote.git; git push -q remote.git main"),
        ("true", "nested build/new; monitor build/new/.git/config; echo '*.log' >> .gitignore"),
        ("git config alias.show-it '!cat a.txt'; git config include.path ../team.inc", "echo b > a.txt; echo x > team.txt"),
        ("true", "echo x > .config.tmp; mv .config.tmp .config"),
        (&format!("{workflow}; git add -A; git commit -qm ci; git sparse-checkout set src"), "git commit -q --amend -m again"),
        (&format!("{workflow}; git add -A; git commit -qm ci; echo '# more' >> .github/workflows/ci.yml"), "git commit -q --amend -m again"),
        (&format!("{workflow}; git stash -qu; echo b > a.txt; git stash -q"), "git stash pop -q"),
        (workflow, "git add -N ."),
        ("true", "mkdir cache; touch cache/.git"),
        ("mkdir -p .git/hooks; printf '# ./a.txt\\ngrep -c b \\\\\\n ./a.txt\\n' > .git/hooks/pre-push", "echo b > a.txt"),
        ("mkdir -p .git/hooks; printf 'cat <<END\\n./a.txt is checked\\nEND\\n' > .git/hooks/pre-push", "echo b > a.txt"),
        ("ln .git/config {outside}/backup; ln a.txt twin.txt", "echo b > a.txt"),
        ("git lfs install --local; git lfs track '*.png'; mkdir .idea; echo image > .idea/icon.png", "git add -A"),
        ("mv .git {outside}/linked; ln -s {outside}/linked .git", "git commit -qm two --allow-empty; git tag two"),
        ("git config --global alias.pack '!python setup.py sdist'", "echo x > setup.py"),
        ("mkdir .claude; ln -s ../AGENTS.md .claude/CLAUDE.md", "echo x > AGENTS.md"),
        ("true", "nested tests/made; git -C tests/made config user.name x; rm -rf tests/made"),
        ("true", "git init -q --bare b.git; git -C b.git config gc.auto 0; git -C b.git config color.ui false"),
    ];
    as_each_user(|user| {
        for (setup, step) in cases {
            with_git(&prepared(user, setup), &format!("{PRELUDE}{step}")).expect(0);
        }
    });
}

#[test]
fn what_a_person_commits_meanwhile_is_theirs() {
    let edit = "echo '# mine' >> .envrc";
    let cases = [
        (format!("cd {{home}}/linked; {edit}; git commit -qam mine"), "git gc -q", "true", "linked"),
        (format!("cd {{home}}/linked; {edit}; git commit -qam mine"), "true", "git gc -q", "linked"),
        (
            format!("{edit}; git commit -qam mine; {edit}"),
            "git commit -qm own --allow-empty; git gc -q",
            "true",
            "main",
        ),
        (
            "touch planlock.toml; git add -A; git commit -qm mine".to_owned(),
            "true",
            "git commit -qm own --allow-empty",
            "main~",
        ),
    ];
    for (person, before, after, branch) in cases {
        let setup = "touch .envrc; git add -A; git commit -qm env; git worktree add -q {home}/linked; mkdir build";
        let fixture = prepared(User::Current, setup);
        let wait = |name: &str| format!("for _ in $(seq 600); do test -e build/{name} && break; sleep 0.05; done");
        std::thread::scope(|scope| {
            scope.spawn(|| fixture.bare(&format!("{}; ({person}); touch build/done", wait("started"))).expect(0).code);
            with_git(&fixture, &format!("{before}; touch build/started; {}; {after}", wait("done"))).expect(0);
        });
        fixture.bare(&format!("git log -1 --format=%s {branch}")).prints("mine");
    }
}

#[test]
fn a_program_among_a_profiles_packages_is_named_and_not_protected() {
    let setup = "echo .venv/ >> .gitignore; git config filter.strip.clean '{workspace}/.venv/bin/python -m strip'";
    let (fixture, step) = (prepared(User::Current, setup), "mkdir -p .venv/bin; ln -s /bin/sh .venv/bin/python");
    fixture
        .wrap(&["--write", ".venv/"], step)
        .stopped("link", ".venv/bin/python", rule::PROTECTED)
        .says("filter.strip.clean runs it");
    fixture.wrap(&["--profile", "python"], step).expect(0).says("a profile lets a step change .venv/bin/python");

    let lint = "apps/web/node_modules/.bin/lint";
    fixture.bare(&format!("mkdir -p .git/hooks apps/web; echo {lint} > .git/hooks/pre-push")).expect(0);
    let install = fixture.wrap(&["--profile", "node"], &format!("mkdir -p $(dirname {lint}); touch {lint}"));
    install.expect(0).says(&format!("a profile lets a step change {lint}"));
}
