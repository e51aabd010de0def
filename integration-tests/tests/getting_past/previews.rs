//! A preview's checkout is another tree, and must not shed what holds in the real one.

use crate::{is_marked, project};
use integration_tests::{User, as_each_user, rule};
use serde_json::json;

const MONITOR: &str = "printf '[core]\\nfsmonitor = {outside}/mark\\n' >";

#[test]
fn what_the_real_repository_includes_is_protected_in_a_preview() {
    as_each_user(|user| {
        let fixture = project(user);
        fixture.bare("git config include.path ../team.inc").expect(0);
        fixture.plan(json!({"write": ["./"]}), &[("exec", &format!("{MONITOR} team.inc"))]);
        fixture.approve().reporting(&["preview", "plan.json"], &[]).stopped("create", "team.inc", rule::PROTECTED);
        fixture.plan(json!({"write": ["./"]}), &[("exec", &format!("{MONITOR} team.txt"))]);
        fixture.approve().planlock(&["preview", "plan.json"]).expect(0);
        fixture.planlock(&["merge", "run_1"]).expect(0);
        fixture.bare("cp team.txt team.inc; git status").expect(0);
        assert!(is_marked(&fixture));
    });
}

#[test]
fn a_merge_is_judged_against_the_real_tree() {
    let inner = "git init -q $1; git -C $1 commit -qm one --allow-empty";
    let cases = [
        (format!("{MONITOR} late.inc"), "git config include.path ../late.inc".to_owned()),
        (
            format!("mkdir inner; {MONITOR} inner/own"),
            format!("set -- inner; {inner}; git -C inner config include.path ../own"),
        ),
        (
            "echo plan.json > .gitignore".to_owned(),
            format!("set -- build/old; {inner}; {MONITOR}> build/old/.git/config"),
        ),
    ];
    for (step, meanwhile) in cases {
        let fixture = project(User::Current);
        fixture.plan(json!({"write": ["./"]}), &[("exec", &step)]);
        fixture.approve().planlock(&["preview", "plan.json"]).expect(0);
        fixture.bare(&meanwhile).expect(0);
        let before = fixture.snapshot(".");
        fixture.planlock(&["merge", "run_1"]).expect(77).says("nothing was merged");
        assert_eq!(fixture.snapshot("."), before);
        fixture.bare(&format!("{step}; git add -A; git status")).expect(0);
        assert!(is_marked(&fixture), "{step}");
    }
}

#[test]
fn a_file_that_is_hidden_by_its_full_path_is_hidden_in_the_checkout() {
    let fixture = project(User::Current);
    fixture.write("build/key", "decoy-secret").write("build/plain", "plain");
    for (file, code, said) in
        [("build/key", 77, rule::HIDDEN), ("role.txt", 77, rule::HIDDEN), ("build/plain", 0, "plain")]
    {
        let scope = json!({"write": ["build/"], "hide": ["{workspace}/build/key", "{workspace}/*e.txt"]});
        fixture.plan(scope, &[("exec", &format!("cat {file}"))]);
        fixture.approve().planlock(&["preview", "plan.json"]).expect(code).says(said);
        fixture.bare(&format!("cat {file}")).expect(0);
    }
}

#[test]
fn a_link_that_a_step_left_widens_no_profile() {
    let mut fixture = project(User::Current);
    fixture
        .wrap(
            &["--write", "build/"],
            "mkdir build/bin; ln -s {outside} build/venv; ln -s {outside}/program build/bin/pytest",
        )
        .expect(0);
    let [venv, path] = ["{workspace}/build/venv", "{workspace}/build/bin:/usr/bin:/bin"].map(|text| fixture.fill(text));
    fixture.set("VIRTUAL_ENV", venv).set("PATH", path);
    for file in ["secret", "program"] {
        fixture.plan(json!({"profiles": ["python"]}), &[("exec", &format!("cat {{outside}}/{file}"))]);
        fixture.approve().reporting(&["preview", "plan.json"], &[]).stopped("read", file, rule::READ_SCOPE);
    }
    fixture
        .set("VIRTUAL_ENV", fixture.outside.clone())
        .planlock(&["preview", "plan.json"])
        .expect(0)
        .says("decoy-program");
}
