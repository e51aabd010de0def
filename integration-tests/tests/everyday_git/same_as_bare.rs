//! Each command prints the same, and leaves the same repository, as with no sandbox.

use crate::{Checkout, with_git};
use integration_tests::{Outcome, User, as_each_user, has_programs, rule};

const STATE: &str = "git for-each-ref; git config --local --list | sort; git status --short --branch; cat data.bin; ls .git/hooks; \
                     git -C {outside}/origin.git for-each-ref";

/// Each case is what happens before, with no sandbox, and then the script to compare.
fn are_the_same(cases: &[(&str, &str)]) {
    let mut when_bare: Vec<String> = Vec::new();
    as_each_user(|user| {
        let Some(checkout) = Checkout::new(user) else { return };
        let result = |outcome: &Outcome| {
            let text = outcome.expect(0).stdout.clone() + &checkout.0.bare(STATE).stdout;
            text.replace(&*checkout.0.root().to_string_lossy(), "")
        };
        for (index, (before, script)) in cases.iter().enumerate() {
            if when_bare.len() == index {
                when_bare.push(result(&checkout.reset(before).bare(&format!("set -e; {script}"))));
            }
            let wrapped = with_git(checkout.reset(before), &[], script);
            assert_eq!(result(&wrapped), when_bare[index], "{wrapped}");
        }
    });
}

#[test]
fn branches_upstreams_and_settings() {
    are_the_same(&[
        ("", "git branch -d merged; git switch -qc topic; git commit -qm t --allow-empty; git push -qu origin topic"),
        ("", "git branch -m feature f; git branch --unset-upstream f; git branch -u origin/theirs; git pull -q"),
        (
            "",
            "git config user.name Other; git config pull.ff only; git config alias.co checkout; git commit -qm t --allow-empty; git last; git st",
        ),
        ("", "git remote add up {outside}/lib.git; git fetch -q up; git remote rename up lib; git remote remove lib"),
    ]);
}

#[test]
fn history_moves_through_protected_files() {
    are_the_same(&[
        ("", "git switch -q theirs; cat .idea/*; git switch -q feature; cat .github/*/*; git switch -q main"),
        ("", "git switch -q feature; git rebase -q main; git switch -q main; git merge -q --no-edit origin/theirs"),
        ("", "git cherry-pick feature; git revert --no-edit HEAD; git reset -q --hard origin/theirs"),
        ("echo mine | tee .idea/misc.xml > .idea/new.xml", "git stash -qu; git st; git stash pop -q"),
        (
            "for n in 5 6 7; do echo $n | tee .idea/misc.xml > src/a.txt; git commit -qam $n; done",
            "git rebase -qf main~3; git bisect start main main~3; git bisect run grep -q '[45]' src/a.txt; git bisect reset",
        ),
        ("", "git sparse-checkout set src; ls -A; git sparse-checkout disable; git gc -q; git fsck; git tag -am v v1"),
    ]);
}

#[test]
fn worktrees_submodules_and_other_repositories() {
    let in_tmp = "d=$(mktemp -ud /tmp/plt-git.XXXXXX); git init -q --bare $d.git; git push -q --no-verify $d.git main; \
                  git clone -q . $d; git -C $d commit -qm t --allow-empty; cat $d/data.bin; \
                  git worktree add -q $d-tree feature; git -C $d-tree commit -qm t --allow-empty; \
                  git worktree remove $d-tree; rm -rf $d $d.git";
    are_the_same(&[
        ("", "git worktree add -q tree feature; git -C tree commit -qm t --allow-empty; git worktree move tree moved"),
        ("git worktree add -q tree feature", "git -C tree merge -q --no-edit main; git worktree remove tree"),
        ("", "git submodule -q update --init --recursive; git submodule -q sync; git submodule foreach git last"),
        (
            "git submodule -q update --init",
            "git -C lib commit -qm t --allow-empty; git commit -qam t; git submodule -q deinit -f lib",
        ),
        ("", in_tmp),
    ]);
}

#[test]
fn the_users_settings_give_the_same_commits() {
    let add = "echo decoy > my.token; printf 'a\\r\\n' | tee dos.txt > run.bat; echo new > new.bin; git add -A; git commit -qm t";
    are_the_same(&[
        ("", &format!("{add}; git show; git lfs ls-files; git push -q >&2")),
        ("git config --global core.hooksPath '~/hooks'", "git commit -qm t --allow-empty; git log -1"),
        ("rm -r .git/hooks", "git lfs install --local; git lfs track '*.psd'; git status --short"),
    ]);
}

#[test]
fn a_protected_file_that_a_checkout_changed_is_listed_and_undone() {
    let Some(checkout) = Checkout::new(User::Unprivileged) else { return };
    let fixture = &checkout.0;
    let switched = with_git(fixture, &[], "git switch -q feature");
    switched.expect(0).says("took the content that feature held when the run began: .github/workflows/ci.yml");
    switched.says("went with a checkout: .idea/misc.xml").says("grants more: .github/workflows/release.yml adds");
    fixture.planlock(&["undo", switched.report["runId"].as_str().unwrap()]).expect(0);
    fixture.bare("git status --short --branch; cat .idea/misc.xml").prints("## main...origin/main\n<one/>");
    // The workflow that `feature` had may not come into another branch.
    let scripts = [
        "git merge -q --no-edit feature",
        "git reset --hard feature",
        "git switch -qc new; git checkout feature .github",
        "git checkout feature .github; git commit -qm copy; git switch -q feature",
    ];
    for script in scripts {
        with_git(fixture, &[], script)
            .expect_or_blocked(77, ".github/workflows/release.yml adds default token permissions");
    }
}

#[test]
fn an_install_that_would_set_up_hooks_passes_and_says_that_it_did_not() {
    let Some(checkout) = Checkout::new(User::Unprivileged).filter(|_| has_programs(&["npm"])) else { return };
    let fixture = &checkout.0;
    // What husky 9 does.
    let husky = "#!/bin/sh\n[ \"$HUSKY\" = 0 ] || { git config core.hooksPath .husky/_; mkdir -p .husky/_; }\n";
    fixture
        .write("husky/bin", husky)
        .write("husky/package.json", r#"{"name": "husky", "version": "9.0.0", "bin": "bin"}"#);
    fixture.write("package.json", r#"{"scripts": {"prepare": "husky"}, "devDependencies": {"husky": "file:husky"}}"#);
    fixture.bare("npm install --offline --ignore-scripts && rm -r node_modules").expect(0);
    let hooks_path = || fixture.bare("git config core.hooksPath");
    fixture.wrap(&["--profile", "node"], "npm ci --offline").expect(0).says("husky sets up no git hooks");
    hooks_path().prints("");
    // npm sets the mode that the program has already.
    fixture.wrap(&[], "chmod 700 husky/bin").stopped("chmod", "husky/bin", rule::WRITE_SCOPE);
    fixture.bare("npm ci --offline").expect(0);
    hooks_path().prints(".husky/_");
}
