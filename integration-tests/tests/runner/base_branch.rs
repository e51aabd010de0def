//! A pull request cannot approve itself or raise its own ceiling.

use crate::keys::{no_scope, pull_request, sign_plan};
use integration_tests::{Fixture, User, as_each_user};
use serde_json::json;

const TARGET_VARIABLES: [&str; 2] = ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"];

fn list_the_stranger(fixture: &Fixture) {
    fixture.bare("echo \"stranger@example.test $(cat {outside}/stranger.pub)\" >> .planlock/allowed_signers").expect(0);
    fixture.commit();
}

/// A signed plan that only the pull request's own ceiling allows.
fn raised_ceiling() -> Fixture {
    let fixture = pull_request(User::Current);
    fixture.write("planlock.toml", "[ceiling]\nwrite = [\"out/\", \"src/\"]\n").commit();
    sign_plan(&fixture, "trusted", json!({"write": ["src/"]}), "echo ran");
    fixture
}

#[test]
fn the_signers_come_from_the_base_however_it_is_found() {
    as_each_user(|user| {
        let mut fixture = pull_request(user);
        list_the_stranger(&fixture);
        for (key, code) in [("trusted", 0), ("stranger", 78)] {
            sign_plan(&fixture, key, no_scope(), "true");
            fixture.bare("git remote set-head origin main").expect(0);
            fixture.planlock(&["run", "plan.json"]).expect(code).says(if code == 0 {
                "passed"
            } else {
                "is not a signature by anyone"
            });
            fixture.bare("git remote set-head origin --delete").expect(0);
            fixture.planlock(&["run", "plan.json", "--base", "origin/main"]).expect(code).says(if code == 0 {
                "passed"
            } else {
                "is not a signature by anyone"
            });
            for variable in TARGET_VARIABLES {
                fixture.set(variable, "main").planlock(&["run", "plan.json"]).expect(code).says(if code == 0 {
                    "passed"
                } else {
                    "is not a signature by anyone"
                });
                fixture.set(variable, "");
            }
        }
    });
}

#[test]
fn a_base_that_cannot_be_found_fails_closed() {
    let mut fixture = pull_request(User::Current);
    sign_plan(&fixture, "trusted", no_scope(), "echo ran");
    fixture.planlock(&["run", "plan.json", "--base", "absent"]).expect(78).prints("").says("git fetch origin");
    fixture.bare("git remote set-head origin --delete").expect(0);
    fixture.planlock(&["run", "plan.json"]).expect(78).prints("").says("no trusted base branch");
    fixture.set("GITHUB_BASE_REF", "release");
    for command in
        [&["run", "plan.json", "--signers", "{outside}/signers"][..], &["check", "plan.json"], &["wrap", "true"]]
    {
        fixture.planlock(command).expect(78).says("refs/remotes/origin/release");
    }
}

#[test]
fn a_tag_cannot_pose_as_the_base() {
    let mut fixture = pull_request(User::Current);
    list_the_stranger(&fixture);
    sign_plan(&fixture, "stranger", no_scope(), "echo ran");
    fixture.bare("git tag origin/main && git tag refs/remotes/origin/release").expect(0);
    fixture
        .planlock(&["run", "plan.json", "--base", "origin/main"])
        .expect(78)
        .says("is not a signature by anyone")
        .prints("");
    fixture
        .set("GITHUB_BASE_REF", "release")
        .planlock(&["run", "plan.json"])
        .expect(78)
        .says("origin/release is not in this checkout")
        .prints("");
}

#[test]
fn the_ceiling_comes_from_the_base() {
    let mut fixture = raised_ceiling();
    let signed = [&["run", "plan.json"][..], &["run", "plan.json", "--signers", "{outside}/signers"]];
    let unsigned = [&["check", "plan.json"][..], &["wrap", "--write", "src/", "true"]];
    for command in signed {
        fixture.planlock(command).expect(77).prints("").says("ceiling");
    }
    for command in unsigned {
        fixture.planlock(command).expect(0);
        fixture
            .planlock(&[&command[..1], &["--base", "origin/main"], &command[1..]].concat())
            .expect(77)
            .says("ceiling");
    }
    fixture.approve();
    fixture.set("GITHUB_BASE_REF", "main");
    for command in signed.into_iter().chain(unsigned) {
        fixture.planlock(command).expect(77).says("ceiling");
    }
}

#[test]
fn signers_in_the_checkout_are_refused_in_a_pull_request() {
    let mut fixture = pull_request(User::Current);
    list_the_stranger(&fixture);
    sign_plan(&fixture, "stranger", no_scope(), "echo ran");
    fixture.bare("cp .planlock/allowed_signers {outside}/copy && ln -s {outside}/copy link").expect(0);
    fixture.set("GITHUB_BASE_REF", "main");
    for file in [".planlock/allowed_signers", "link"] {
        fixture.planlock(&["run", "plan.json", "--signers", file]).expect(78).says("is in the checkout");
    }
    fixture.planlock(&["run", "plan.json", "--signers", "../outside/copy"]).expect(0);
}

#[test]
fn a_step_cannot_move_the_base_for_the_next_run() {
    let fixture = pull_request(User::Current);
    list_the_stranger(&fixture);
    let before = fixture.bare("git rev-parse origin/main").stdout;
    fixture.wrap(&["--profile", "git"], "git update-ref refs/remotes/origin/main HEAD").expect(77).says("trusted base");
    assert_eq!(fixture.bare("git rev-parse origin/main").stdout, before);
    fixture.wrap(&["--profile", "git"], "git commit -q --allow-empty -m honest").expect(0);
}
