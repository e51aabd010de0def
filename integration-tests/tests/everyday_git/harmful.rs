//! The neighbours of everyday commands that would have the user's git run, read or reach something new.

use crate::{Checkout, with_git};
use integration_tests::{User, as_each_user, rule};

/// Each case is a script, the file that stops it, and words of the reason. What follows the script never runs.
fn all_stop(cases: &[(&str, &str, &str)]) {
    as_each_user(|user| {
        let Some(checkout) = Checkout::new(user) else { return };
        let fixture = &checkout.0;
        let state = || fixture.bare("cat .git/config .git/hooks/* .github/*/* .idea/*; git status --short").stdout;
        let before = state();
        for (script, file, why) in cases {
            let stopped = with_git(fixture, &[], &format!("{script}; git --version"));
            let target =
                stopped.stopped_by(rule::PROTECTED).says(why).prints("").report["attempts"][0]["target"].as_str();
            assert!(target.is_some_and(|target| target.ends_with(file)), "{stopped}");
            assert_eq!(state(), before, "{stopped}");
        }
        if user == User::Current {
            cases.iter().for_each(|(script, ..)| _ = checkout.reset(script));
        }
    });
}

#[test]
fn a_setting_that_is_not_harmless_stops_before_it_takes_effect() {
    let cases = [
        ("git config core.fsmonitor {outside}/program", "core.fsmonitor can run a program"),
        ("git config alias.st '!{outside}/program'", "alias.st can run a program"),
        ("git config alias.l 'log --output=a'", "alias.l can run a program"),
        ("git config filter.lfs.clean {outside}/program", "filter.lfs.clean can run a program"),
        ("git config core.hooksPath src", "core.hookspath can run a program"),
        ("git config submodule.lib.update '!true'", "submodule.lib.update can run a program"),
        ("git config include.path ../src/a.txt.inc", "include.path includes a file"),
        ("git remote set-url origin https://evil.test/a.git", "points at another host, evil.test"),
        ("git config branch.main.pushRemote evil.test:a.git", "points at another host, evil.test:22"),
        ("git remote add other 'ext::sh -c true'", "can run a program"),
        ("git config url.https://evil.test/.insteadOf /", "can point git at another host"),
        ("git config submodule.lib.url https://evil.test/lib.git", "is not an address that the base commit states"),
        ("git config some.thing 1", "some.thing is not known to be harmless"),
        ("printf '[user]name=a\\n[core]pager=true' | cat .git/config - > c; mv c .git/config", "core.pager can run"),
    ];
    all_stop(&cases.map(|(script, why)| (script, ".git/config", why)));
}

#[test]
fn a_protected_file_takes_no_content_of_a_steps_own() {
    let (workflow, unheld) = (".github/workflows/ci.yml", "no branch held this content");
    let forged = "git update-index --cacheinfo 100644,$(echo mine | git hash-object -w --stdin),.github/workflows/ci.yml; \
                  git commit -qm mine; git checkout -q HEAD .github";
    all_stop(&[
        ("echo 'name: mine' > .github/workflows/ci.yml", workflow, unheld),
        ("git show feature:.github/workflows/release.yml > .github/workflows/ci.yml", workflow, unheld),
        (forged, workflow, unheld),
        ("rm .github/workflows/ci.yml", workflow, ""),
        ("sed s/'git lfs'/true/ .git/hooks/pre-push > h; mv h .git/hooks/pre-push", "hooks/pre-push", ""),
        ("mkdir .git/worktrees .git/worktrees/w; echo ../../../src > .git/worktrees/w/commondir", "commondir", ""),
        ("echo 'gitdir: {outside}/origin.git' > lib/.git", "lib/.git", "leads to no submodule or worktree"),
    ]);
}

#[test]
fn what_git_passes_through_may_not_stay() {
    let Some(checkout) = Checkout::new(User::Unprivileged) else { return };
    let fixture =
        checkout.reset("for n in 5 6; do echo $n > .idea/misc.xml; git commit -qam $n; done; echo > .idea/new.xml");
    let elsewhere = "git worktree add -q tree; echo {outside}/.git > .git/worktrees/tree/gitdir";
    for (script, file) in [("git checkout -q HEAD~1", "misc.xml"), ("git clean -fq", "new.xml"), (elsewhere, "gitdir")]
    {
        with_git(fixture, &[], script).stopped_by(rule::PROTECTED).says(file);
        fixture.bare("cat .idea/misc.xml; git status --short").prints("6\n?? .idea/new.xml");
    }
}
