//! Patterns in `env`, and a step's `cwd`.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, User, as_each_user, rule};
use serde_json::{Value, json};

/// A plan of exec steps, each with its `cwd` and command.
fn plan_in(fixture: &Fixture, scope: Value, steps: &[(&str, &str)]) {
    let mut plan = fixture.plan(scope, &steps.iter().map(|(_, command)| ("exec", *command)).collect::<Vec<_>>());
    steps.iter().enumerate().for_each(|(index, (cwd, _))| plan["plan"][index]["cwd"] = json!(cwd));
    fixture.save_plan(&plan);
}

#[test]
fn a_pattern_passes_in_all_but_secrets_and_says_which_it_left_out() {
    as_each_user(|user| {
        let mut fixture = Fixture::new(user);
        fixture.set("APP_JOB", "secret").set("APP_AUTHOR", "Dana").set("APP_URL", "db://u:decoy@h").set("OTHER", "x");
        fixture.set("APP_TOKEN", "decoy-token").set("APP_APIKEY", "decoy-key").set("https_proxy", "proxy.invalid");
        let list = "env | grep -E '^(APP_|OTHER|https_)' | cut -d= -f1 | sort | xargs";
        fixture.bare(list).prints("APP_APIKEY APP_AUTHOR APP_JOB APP_TOKEN APP_URL OTHER https_proxy");
        let matched = fixture.wrap(&["--env", "APP_*"], list);
        matched.expect(0).prints("APP_AUTHOR APP_JOB APP_URL").says("looks like a secret: APP_APIKEY, APP_TOKEN");
        fixture.wrap(&["--env", "*_TOKEN"], list).expect(0).prints("");
        let named = fixture.wrap(&["--env", "*", "--env", "APP_TOKEN"], list);
        named.expect(0).prints("APP_AUTHOR APP_JOB APP_TOKEN APP_URL OTHER").says("a secret: APP_APIKEY\n");

        // A short value must not blot out the record, and a password must not enter it.
        let stopped = fixture.wrap(&["--env", "APP_*"], "cat {outside}/secret $APP_URL");
        let caller = &stopped.stopped("read", "outside/secret", rule::READ_SCOPE).report["attempts"][0]["commandLine"];
        assert!(caller.as_str().unwrap().ends_with("secret [redacted]"), "{caller}");
        fixture.wrap(&["--env", "APP_[A-Z]"], "true").expect(2).says("a pattern such as");
    });
}

#[test]
fn a_step_starts_in_its_cwd_in_place_and_in_a_preview() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("api/name", "inner\n").write("name", "outer\n").write(".gitignore", "plan.json\n").commit();
        let steps = [("api/", "cat name; mkdir -p out/new"), ("api/out/new", "echo made > file"), (".", "cat name")];
        plan_in(&fixture, json!({"write": ["api/out/"]}), &steps);
        fixture.planlock(&["approve", "plan.json", "--yes"]).expect(0).says("(cwd: \"api/out/new\")");
        fixture.planlock(&["preview", "plan.json"]).expect(0).prints("inner\nouter");
        assert!(!fixture.exists("api/out"));
        fixture.planlock(&["run", "plan.json"]).expect(0).prints("inner\nouter");
        assert_eq!(fixture.read("api/out/new/file"), "made\n");

        plan_in(&fixture, json!({"write": ["out/"]}), &[("api", "echo x > out/other")]);
        fixture.planlock(&["run", "plan.json"]).expect(78);
        let stopped = fixture.approve().reporting(&["run", "plan.json"], &[]);
        stopped.stopped("create", "api/out/other", rule::WRITE_SCOPE);
    });
}

#[test]
fn a_cwd_never_leaves_the_workspace() {
    let fixture = Fixture::new(User::Unprivileged);
    fixture.write("file", "").bare("ln -s {outside} away").expect(0);
    for (cwd, problem) in [("..", "outside"), ("{outside}", "outside"), ("", "no folder"), ("away", "through a link")] {
        plan_in(&fixture, json!({}), &[(cwd, "true")]);
        fixture.planlock(&["check", "plan.json"]).expect(2).says("cwd").says(problem);
    }
    for (cwd, problem) in [("out/late", "through a link"), ("gone", "no such folder"), ("file", "no such folder")] {
        plan_in(&fixture, json!({"write": ["out/"]}), &[(".", "ln -sfn {outside} out/late"), (cwd, "echo ran")]);
        fixture.approve().planlock(&["run", "plan.json"]).expect(1).prints("").says(problem);
        fixture.bare("rm -f out/late");
    }
}
