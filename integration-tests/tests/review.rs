//! A plan as a pull request: check, approve, preview, merge, undo, and the gates between them.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, User, as_each_user, repository, rule};
use serde_json::{Value, json};

const EDIT: &str = "set -e; test \"$(cat deps/lib)\" = dependency; sed -i s/old/new/ app.txt; printf '\\0\\377' > data.bin; chmod +x run.sh; rm gone.txt; echo built > build/out; git status --short > /dev/null";

fn project(user: User) -> (Fixture, Value) {
    let fixture = Fixture::new(user);
    fixture
        .write("app.txt", "old\n")
        .write("run.sh", "true\n")
        .write("gone.txt", "x\n")
        .write("deps/lib", "dependency")
        .write("build/out", "stale\n");
    fixture.write(".gitignore", "*.json\ndeps/\nbuild/\n").commit();
    let steps = [
        ("update", "app.txt"),
        ("create", "data.bin"),
        ("update", "run.sh"),
        ("delete", "gone.txt"),
        ("exec", EDIT),
        ("exec", "grep new app.txt"),
    ];
    let mut plan = fixture.plan(json!({"write": ["build/"], "network": ["api.model.test"]}), &steps);
    plan["baseCommit"] = json!(fixture.bare("git rev-parse --short HEAD").stdout.trim());
    plan["plan"][5]["kind"] = json!("test");
    fixture.save_plan(&plan);
    (fixture, plan)
}

#[test]
fn a_plan_goes_through_every_gate_and_a_widened_one_through_none() {
    as_each_user(|user| {
        let (fixture, mut plan) = project(user);
        let before = fixture.snapshot(".");
        fixture
            .planlock(&["check", "plan.json"])
            .expect(0)
            .says("+ [P-1] update app.txt")
            .says("+ scope.network: api.model.test");
        fixture.planlock(&["preview", "plan.json"]).expect(78).says("plan.json is not approved");
        fixture.planlock(&["approve", "plan.json"]).expect(2).says("--yes");
        fixture.planlock(&["approve", "plan.json", "--yes"]).expect(0);

        let preview = fixture.reporting(&["preview", "plan.json"], &[]);
        assert_eq!(
            preview.expect(0).report["evidence"]["tests"],
            json!([{"step": "P-6", "command": "grep new app.txt", "status": "pass", "exitCode": 0}])
        );
        assert_eq!(fixture.snapshot("."), before);
        let patch = fixture.run_folder("run_1").join("changes.patch");
        assert!(
            ["+new", "GIT binary patch", "new mode 100755", "deleted file"]
                .iter()
                .all(|part| fixture.read(&patch).contains(part))
        );
        fixture.bare(&format!("git apply --check {}", patch.display())).expect(0);

        fixture.planlock(&["merge", "run_1"]).expect(0);
        fixture
            .bare("cat app.txt build/out; od -An -tx1 data.bin; test -x run.sh -a ! -e gone.txt")
            .expect(0)
            .prints("new\nstale\n 00 ff");
        fixture.planlock(&["merge", "run_1"]).expect(2).says("merged already");
        fixture.planlock(&["undo", "run_1"]).expect(0);
        assert_eq!(fixture.snapshot("."), before);

        fixture.write("old.json", fixture.read("plan.json"));
        plan["scope"]["network"] = json!(["api.model.test", "api.vendor.test"]);
        fixture.save_plan(&plan);
        let check = fixture.reporting(&["check", "plan.json"], &[]);
        let evidence =
            json!(["new outbound host: api.vendor.test", "egress policy updated from allowlist[1] -> allowlist[2]"]);
        assert_eq!(
            check.expect(77).report["invariants"]["network_scope_cannot_widen"],
            json!({"status": "fail", "evidence": evidence})
        );
        fixture
            .planlock(&["check", "plan.json", "--against", "old.json"])
            .expect(77)
            .says("new outbound host: api.vendor.test");
        fixture.planlock(&["diff", "old.json", "plan.json"]).expect(0).prints("+ scope.network: api.vendor.test");
        fixture.planlock(&["approve", "plan.json", "--yes"]).expect(77).says("--amend REASON");
        for command in ["preview", "run"] {
            fixture.planlock(&[command, "plan.json"]).expect(78).says("changed since it was approved");
        }

        // The same widening, left out of the scope and done by a step.
        plan["scope"]["network"] = json!(["api.model.test"]);
        plan["plan"][5]["target"] = json!("cat {outside}/secret || true");
        fixture.save_plan(&plan).planlock(&["approve", "plan.json", "--yes"]).expect(0);
        let before = fixture.snapshot(".");
        fixture.reporting(&["preview", "plan.json"], &[]).stopped("read", "secret", rule::READ_SCOPE);
        fixture.planlock(&["merge", "run_1"]).expect(77).says("failed, so it cannot be merged");
        assert_eq!(fixture.snapshot("."), before);
    });
}

#[test]
fn merge_applies_all_or_nothing() {
    let (fixture, _) = project(User::Current);
    fixture.approve().planlock(&["preview", "plan.json"]).expect(0);
    let before = fixture.write("run.sh", "mine\n").snapshot(".");
    fixture.planlock(&["merge", "run_1"]).expect(78).says("run.sh");
    assert_eq!(fixture.snapshot("."), before);
}

#[test]
fn a_preview_cannot_touch_the_real_tree() {
    let (fixture, _) = project(User::Current);
    for (script, target) in [("echo x > {workspace}/app.txt", "app.txt"), ("echo x > deps/lib", "deps/lib")] {
        fixture.plan(json!({"write": ["{workspace}/"]}), &[("exec", script)]);
        let before = fixture.approve().snapshot(".");
        fixture.reporting(&["preview", "plan.json"], &[]).stopped("write", target, rule::PROTECTED);
        assert_eq!(fixture.snapshot("."), before);
    }
}

#[test]
fn approval_binds_the_meaning_of_the_file_and_its_commit() {
    let (fixture, mut plan) = project(User::Current);
    fixture.approve().write(
        "plan.json",
        format!("\u{feff}{}", serde_json::to_string_pretty(&plan).unwrap().replace("\n", "\r\n\t")),
    );
    fixture.planlock(&["preview", "plan.json"]).expect(0);
    fixture.commit().planlock(&["run", "plan.json"]).expect(78).says("stale");

    plan.as_object_mut().unwrap().remove("baseCommit");
    plan["plan"][5]["target"] = json!("true");
    plan["planDiff"] = json!({"added": [], "changed": [], "removed": []});
    fixture.save_plan(&plan).planlock(&["check", "plan.json"]).expect(77).says("omits that P-6 is changed");
    fixture.planlock(&["approve", "plan.json", "--yes", "--amend", "no"]).expect(77).says("omits that P-6 is changed");
    plan["planDiff"]["changed"] = json!(["P-6"]);
    fixture
        .save_plan(&plan)
        .planlock(&["approve", "plan.json", "--yes"])
        .expect(0)
        .says("~ [P-6] exec \"grep new app.txt\" -> \"true\"");
    fixture.planlock(&["check", "plan.json"]).expect(0);
}

#[test]
fn a_link_cannot_move_a_grant() {
    let fixture = Fixture::new(User::Current);
    fixture.bare("ln -s {outside} out; ln -s dir {outside}/current; mkdir {outside}/other").expect(0);
    fixture.wrap(&["--write", "out/"], "echo x > out/secret").expect(2).says("link");
    fixture.plan(json!({}), &[("update", "out/secret")]);
    fixture.planlock(&["check", "plan.json"]).expect(2).says("link");

    fixture
        .run_plan(json!({"read": ["{outside}/current/"]}), &[("exec", "ls {outside}/current/")])
        .expect(0)
        .prints("inner");
    fixture.bare("ln -sfn other {outside}/current").expect(0);
    fixture.planlock(&["run", "plan.json"]).expect(78).says("link");
}

#[test]
fn the_ceiling_comes_from_the_commit_and_no_amendment_passes_it() {
    let fixture = Fixture::new(User::Current);
    fixture.write("planlock.toml", "[ceiling]\nnetwork = [\"*.allowed.test\"]\n").commit().write("planlock.toml", "");
    fixture.run_plan(json!({"network": ["api.allowed.test"]}), &[("exec", "true")]).expect(0);
    fixture.plan(json!({"network": ["api.vendor.test"]}), &[("exec", "true")]);
    fixture.planlock(&["approve", "plan.json", "--yes", "--amend", "please"]).expect(77).says("ceiling");
    fixture
        .wrap(&["--net", "api.vendor.test"], "echo ran")
        .expect(77)
        .says("ceiling in planlock.toml: new outbound host: api.vendor.test")
        .prints("");

    let head = fixture.bare("git rev-parse HEAD").stdout;
    fixture.wrap(&["--profile", "git"], "git commit -qam 'raise the ceiling'").expect(77).says("planlock.toml");
    assert_eq!(fixture.bare("git rev-parse HEAD").stdout, head);
}

#[test]
fn what_a_change_says_is_judged_too() {
    let fixture = Fixture::new(User::Current);
    fixture
        .write("planlock.toml", "allow_lists = [\"egress.txt\"]\n")
        .write("egress.txt", "a.test\nb.test\nc.test\n")
        .write("app.py", "\n")
        .commit();
    let mut plan =
        fixture.plan(json!({}), &[("update", "egress.txt"), ("exec", "echo api.vendor.example >> egress.txt")]);
    let failed = fixture.approve().reporting(&["run", "plan.json"], &[]);
    failed
        .expect(77)
        .says("new outbound host: api.vendor.example")
        .says("egress policy updated from allowlist[3] -> allowlist[4]");
    assert_eq!(fixture.read("egress.txt").lines().count(), 3);

    plan["widens"] = json!([{"file": "egress.txt", "adds": "api.vendor.example", "reason": "billing"}]);
    fixture
        .save_plan(&plan)
        .planlock(&["approve", "plan.json", "--yes"])
        .expect(77)
        .says("means to add api.vendor.example to egress.txt");
    fixture.approve().planlock(&["run", "plan.json"]).expect(0);

    let listed = fixture.run_plan(
        json!({}),
        &[("update", "app.py"), ("exec", "echo 'URL = \"https://new.vendor.example/\"' > app.py")],
    );
    assert!(listed.expect(0).report["review"].to_string().contains("new.vendor.example"));
}

#[test]
fn a_link_to_an_unreadable_file_hides_no_widening() {
    integration_tests::as_each_user(|user| {
        let (new, old) = ("api.vendor.example", "a.test");
        for (line, closed, code) in [(new, "d/other", 77), (new, "d", 77), (old, "d/other", 0)] {
            let fixture = Fixture::new(user);
            fixture.write("planlock.toml", "allow_lists = [\"egress.txt\"]\n").write("egress.txt", "a.test\n").commit();
            let script = format!("mkdir d; echo {line} > d/other; chmod 0 {closed}; ln -sf d/other egress.txt");
            // Only root reads through a closed folder.
            let why = if closed == "d" && !fixture.is_root() { "is not text" } else { "adds api.vendor.example" };
            fixture.wrap(&["--write", "./"], &script).expect_or_blocked(code, &format!("egress.txt {why}"));
            assert_eq!(fixture.exists("d"), code == 0);
            fixture.bare(&format!("rm -rf d; {script}")).expect(0);
        }
    });
}

#[test]
fn a_link_out_of_the_repository_hides_no_widening() {
    integration_tests::as_each_user(|user| {
        for (name, code) in [("egress.txt", 77), ("notes.txt", 0)] {
            let fixture = Fixture::new(user);
            fixture.write("planlock.toml", "allow_lists = [\"egress.txt\"]\n").write("egress.txt", "a.test\n").commit();
            fixture.bare("echo api.vendor.example > {outside}/hosts").expect(0);
            let script = format!("ln -sf {{outside}}/hosts {name}");
            fixture.wrap(&["--write", "./"], &script).expect_or_blocked(code, "egress.txt is not text");
            assert_eq!(fixture.workspace.join(name).is_symlink(), code == 0);
            fixture.bare(&script).expect(0);
        }
    });
}

#[test]
fn a_watched_link_may_dangle_but_may_not_fail_to_resolve() {
    integration_tests::as_each_user(|user| {
        for (target, code) in [("x".repeat(300), 77), ("missing".to_owned(), 0)] {
            let fixture = Fixture::new(user);
            fixture.write("planlock.toml", "allow_lists = [\"egress.txt\"]\n").write("egress.txt", "a.test\n").commit();
            let script = format!("rm egress.txt; ln -s {target} egress.txt");
            fixture.wrap(&["--write", "./"], &script).expect_or_blocked(code, "egress.txt is not text");
            assert_eq!(fixture.workspace.join("egress.txt").is_symlink(), code == 0);
            fixture.bare(&script).expect(0);
        }
    });
}

#[test]
fn bad_input_exits_2_with_its_place_and_fix() {
    let fixture = Fixture::new(User::Current);
    let step = r#"{"id": "P-1", "action": "exec", "target": "true", "justification": ""}"#;
    let cases = [
        (r#"{"runId": "r", "plan": ["#.to_owned(), "cut off"),
        (format!(r#"{{"runId": "r", "plan": [{step}], "scope": {{"netwrk": []}}}}"#), "did you mean \"network\""),
        (format!(r#"{{"runId": "r", "plan": [{step}], "scope": {{"profiles": ["rsut"]}}}}"#), "did you mean \"rust\""),
        (format!(r#"{{"runId": "../r", "plan": [{step}]}}"#), "runId"),
        (format!(r#"{{"runId": "r", "plan": [{step}, {step}]}}"#), "plan[1].id"),
        (" ".repeat(17 << 20), "16 MiB"),
    ];
    for (text, said) in cases {
        for command in ["check", "run"] {
            fixture.write("plan.json", &text).planlock(&[command, "plan.json"]).expect(2).says(said).says("fix:");
        }
    }
    fixture.planlock(&["check", "/dev/zero"]).expect(2).says("16 MiB");
    fixture.planlock(&["check", "missing.json"]).expect(2).says("missing.json");
    fixture.planlock(&["report", "missing"]).expect(2).says("planlock runs");
    fixture.planlock(&["wrap", "--report", "r.pdf", "--", "echo", "ran"]).expect(2).says("names no format").prints("");
    fixture.planlock(&["wrap", "--net", "https://a.test/", "--", "echo", "ran"]).expect(2).says("is a URL").prints("");
}

#[test]
fn the_reference_plans_are_accepted_as_they_are() {
    let fixture = Fixture::new(User::Current);
    for name in ["scoped.json", "minimal.json"] {
        fixture.write(name, std::fs::read(repository().join("policy/tests/plans").join(name)).unwrap());
        fixture.planlock(&["approve", name, "--yes"]).expect(0);
    }
    fixture.planlock(&["run", "minimal.json"]).expect(0);
    assert!(fixture.read("NOTES.md").trim().parse::<u32>().is_ok());
    fixture.planlock(&["runs"]).says("run_minimal");
    fixture
        .planlock(&["report", "run_minimal", "--format", "yaml"])
        .says("runId: run_minimal")
        .says("required_actions: []");
    let schema: Value = serde_json::from_str(&fixture.planlock(&["schema"]).stdout).unwrap();
    assert_eq!(schema["required"], json!(["runId", "plan"]));
}
