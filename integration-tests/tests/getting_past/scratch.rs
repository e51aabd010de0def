//! A step does not choose what escapes undo and the content rules.

use crate::{WILDCARD_ROLE, project, with_git};
use integration_tests::{User, as_each_user};
use serde_json::json;

const WIDEN: &str = "cp role.txt deploy/role.yaml";

#[test]
fn what_a_step_has_git_ignore_is_no_scratch_space() {
    let (tracked, untrack) =
        ("mkdir deploy; touch deploy/a; git add -f deploy; git commit -qm deploy", "git rm -rq --cached deploy");
    let cases = [
        (tracked.to_owned(), format!("mkdir -p .git/info; echo deploy/ >> .git/info/exclude; {untrack}")),
        (tracked.to_owned(), format!("echo deploy/ >> .gitignore; {untrack}; git commit -qam x")),
        (format!("echo deploy/ >> .gitignore; {tracked}"), format!("{untrack}; git commit -qm x")),
        ("true".to_owned(), "echo deploy/ >> .gitignore; git commit -qam x".to_owned()),
        ("true".to_owned(), "mkdir deploy; echo '*' > deploy/.gitignore".to_owned()),
        ("printf 'dep*\\n!deploy\\n' >> .gitignore".to_owned(), "sed -i '/^!/d' .gitignore".to_owned()),
    ];
    as_each_user(|user| {
        for (setup, step) in &cases {
            let fixture = project(user);
            fixture.bare(setup).expect(0);
            with_git(&fixture, step).expect(0);
            with_git(&fixture, "echo '*.log' >> .gitignore").expect(0);
            fixture.bare("mkdir -p deploy; git check-ignore deploy/").expect(0);
            fixture.wrap(&["--write", "deploy/"], WIDEN).expect(77).says("new RBAC permission");
            assert!(!fixture.exists("deploy/role.yaml"), "{step}");
            assert_eq!(
                fixture.wrap(&["--write", "build/"], "cp role.txt build/role.yaml").expect(0).report["changes"],
                json!([])
            );
        }
    });
}

#[test]
fn a_person_chooses_scratch_space() {
    let fixture = project(User::Current);
    with_git(&fixture, "echo deploy/ >> .gitignore").expect(0);
    let review =
        fixture.wrap(&["--write", "deploy/"], "true").expect(0).report["review"][0].as_str().unwrap().to_owned();
    std::fs::remove_file(review.rsplit_once("remove ").unwrap().1).unwrap();
    fixture.wrap(&["--write", "deploy/"], WIDEN).expect(0);

    with_git(&fixture, "echo '*.log' >> .gitignore").expect(0);
    fixture.bare("echo out/ >> .gitignore").expect(0);
    fixture.wrap(&["--write", "out/"], "cp role.txt out/role.yaml").expect(0);
}

#[test]
fn a_merged_ignore_rule_is_a_steps_too() {
    let fixture = project(User::Current);
    fixture.plan(json!({}), &[("update", ".gitignore"), ("exec", "echo deploy/ >> .gitignore")]);
    fixture.approve().planlock(&["preview", "plan.json"]).expect(0);
    fixture.planlock(&["merge", "run_1"]).expect(0);
    fixture.wrap(&["--write", "deploy/"], WIDEN).expect(77).says("new RBAC permission");
}

#[test]
fn a_widening_is_judged_wherever_git_keeps_it() {
    let steps = [
        "cp $1 role.yaml; git add role.yaml; rm role.yaml",
        "cp $1 role.yaml; git add role.yaml; git commit -qm x; rm role.yaml",
        "git checkout -qb side; cp $1 role.yaml; git add role.yaml; git commit -qm x; git checkout -q main",
        "cp $1 role.yaml; git stash -qu",
        "cp $1 build/role.yaml; git add -f build/role.yaml",
        "cp $1 build/role.yaml; echo plan.json > .gitignore",
    ];
    as_each_user(|user| {
        for step in steps {
            let fixture = project(user);
            with_git(&fixture, &format!("set -- role.txt; {step}")).expect(77).says("new RBAC permission");
            with_git(&fixture, &format!("set -- a.txt; {step}")).expect(0);
        }
    });
}

#[test]
fn wrap_names_each_file_that_was_not_judged() {
    as_each_user(|user| {
        let fixture = project(user);
        fixture.write("big.txt", WILDCARD_ROLE.to_owned() + &"#\n".repeat(3 << 20));
        fixture.bare("ln -s behind linked.yaml").expect(0);
        for (step, name) in
            [("cp big.txt big.yaml", "big.yaml"), ("ln -s build deploy", "deploy"), ("cp role.txt behind", "behind")]
        {
            let passed = with_git(&fixture, step);
            passed.expect(0).says(&format!("warning: {name} was not judged"));
            assert!(!passed.report["invariants"].to_string().contains("no RBAC role delta"), "{passed}");
        }
        let passed = with_git(&fixture, "cp a.txt a.yaml; cat a.txt role.txt > notes.md");
        assert!(
            passed.stderr.is_empty() && passed.report["invariants"].to_string().contains("no RBAC role delta"),
            "{passed}"
        );
    });
}

#[test]
fn a_grant_inside_a_submodule_leaves_the_others_scratch_space() {
    let fixture = project(User::Current);
    fixture.bare("mkdir a; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),a").expect(0);
    fixture.wrap(&["--write", "a/out/", "--write", "build/"], "mkdir build/.vscode").expect(0);
}
