//! Real fetches and pushes, under `git-fetch` and `git-push`.

use crate::{filled, wrap};
use integration_tests::{Fixture, KeyedHost, Outcome, User, as_each_user, rule};

const PUSH: &str = "git-push api.test/git/org/repo refs/heads/agent/*";

pub fn repositories(host: &KeyedHost<'_>) {
    let script = "rm -rf www/git seed; git init -q seed; git -C seed commit -q --allow-empty -m base; git -C seed branch agent/old
        for name in repo other; do git clone -q --bare seed www/git/org/$name.git; done";
    host.far.files.bare(script).expect(0);
}

/// With a commit of its own to push.
pub fn clone(host: &KeyedHost<'_>, user: User) -> Fixture {
    let fixture = host.client(user);
    let script = "git clone -q https://me:$KEY@api.test:8443/git/org/repo.git . && git remote set-url origin {host}/git/org/repo.git
        head -c 1500000 /dev/urandom > large && git add large && git commit -qm large";
    fixture.bare(&filled(script)).expect(0);
    fixture
}

fn git(fixture: &Fixture, rule: &str, script: &str) -> Outcome {
    wrap(fixture, &["--profile", "git", "--http", rule], script)
}

fn references(host: &KeyedHost<'_>) -> String {
    host.far
        .files
        .bare("cd www/git/org; for name in *; do git -C $name for-each-ref; git -C $name count-objects; done")
        .stdout
}

#[test]
fn a_push_to_an_allowed_branch_passes_with_no_setting_up() {
    KeyedHost::serve(|host| {
        as_each_user(|user| {
            repositories(host);
            let script = "git fetch -q && git push -qu origin HEAD:agent/fix HEAD:agent/old && git rev-parse HEAD";
            let outcome = git(&clone(host, user), PUSH, script);
            assert!(
                references(host).contains(&format!("{} commit\trefs/heads/agent/fix", outcome.expect(0).stdout.trim()))
            );
            assert!(
                outcome.report["requests"].to_string().contains(r#"git-receive-pack","status":200,"secrets":["KEY"]"#)
            );
        });
    });
}

#[test]
fn any_other_push_stops_with_nothing_received() {
    let deletion = "no rule covers deleting a reference";
    let cases = [
        (PUSH, "origin HEAD:main", rule::HTTP_RULES, "--http 'git-push api.test/git/org/repo refs/heads/main'"),
        (PUSH, "origin HEAD:agent/a HEAD:refs/tags/v1", rule::HTTP_RULES, "a push to refs/tags/v1"),
        (PUSH, "origin :agent/old", deletion, "a push that deletes refs/heads/agent/old"),
        (PUSH, "{host}/git/org/other.git HEAD:agent/a", rule::HTTP_RULES, "git-push api.test/git/org/other"),
        ("git-fetch api.test/git/org/*", "origin HEAD:agent/a", rule::HTTP_RULES, "git-push api.test/git/org/repo"),
    ];
    KeyedHost::serve(|host| {
        for (allowed, push, rule, words) in cases {
            repositories(host);
            let (fixture, before) = (clone(host, User::Unprivileged), references(host));
            git(&fixture, allowed, &format!("git fetch -q && git push {push} || true")).stopped_by(rule).says(words);
            assert_eq!(references(host), before);
            // With no relay, libcurl 7.88 and Node can stall a large upload over HTTP/2.
            let helper = "-c http.version=HTTP/1.1 -c credential.helper='!echo username=me; echo password=$KEY; :'";
            fixture.bare(&filled(&format!("git {helper} push {push}"))).expect(0);
            assert_ne!(references(host), before);
        }
    });
}

#[test]
fn git_fetch_allows_one_repository() {
    KeyedHost::serve(|host| {
        repositories(host);
        let (fixture, rule) = (host.client(User::Current), "git-fetch api.test/git/org/repo.git");
        let script = "git clone -q {host}/git/org/repo $TMPDIR/a && git -c protocol.version=0 clone -q {host}/git/org/repo.git/ $TMPDIR/b";
        git(&fixture, rule, script).expect(0);
        git(&fixture, rule, "git clone {host}/git/org/other.git $TMPDIR/a")
            .stopped_by(rule::HTTP_RULES)
            .says("--http 'git-fetch api.test/git/org/other'");
    });
}
