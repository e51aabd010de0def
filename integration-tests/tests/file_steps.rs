//! A file step is judged by its net effect, and a failed invariant puts everything back.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, User, as_each_user, rule};
use serde_json::json;

const PATCH: &str = "--- a/src/a.ts\n+++ b/src/a.ts\n@@ -1 +1 @@\n-old\n+new\n";

fn project(user: User) -> Fixture {
    let fixture = Fixture::new(user);
    fixture.write("src/a.ts", "old\n").write("lib/b.ts", "old\n").write("lib/c.ts", "old\n").write("lib/c.md", "old\n");
    fixture.write("change.patch", PATCH).write(".gitignore", "plan.json\nbuild/\n").commit();
    fixture
}

#[test]
fn an_update_works_with_every_tool() {
    let tools = [
        "sed -i s/old/new/ src/a.ts",
        "perl -i -pe s/old/new/ src/a.ts",
        "git apply change.patch",
        "patch -p1 < change.patch",
        "echo new > src/a.ts",
        "echo new > $TMPDIR/a; mv $TMPDIR/a src/a.ts",
        "mv src/a.ts src/a.ts~; echo new > src/a.ts; chmod 644 src/a.ts; rm src/a.ts~",
        "mkdir src/.tmp; echo new > src/.tmp/a; mv src/.tmp/a src/a.ts; rmdir src/.tmp",
        "python3 -Sc \"import os, tempfile; f, n = tempfile.mkstemp(dir='src'); os.write(f, b'new\\n'); os.replace(n, 'src/a.ts')\"",
    ];
    as_each_user(|user| {
        for tool in tools {
            let fixture = project(user);
            let outcome = fixture.run_plan(json!({}), &[("update", "src/a.ts"), ("exec", tool)]);
            assert_eq!(
                outcome.expect(0).report["changes"],
                json!([{"path": "src/a.ts", "change": "update", "grantedBy": "P-1"}]),
                "{tool}"
            );
            assert_eq!(fixture.read("src/a.ts"), "new\n");
        }
    });
}

#[test]
fn a_grant_allows_nothing_else() {
    let (update, glob, all) = (json!([]), json!(["lib/**/*.ts"]), json!(["./"]));
    let cases = [
        (&update, ("update", "lib/b.ts"), "echo new > lib/c.ts", "write", "lib/c.ts", rule::WRITE_SCOPE),
        (&update, ("update", "lib/b.ts"), "sed -i s/old/new/ lib/c.ts", "rename", "lib/c.ts", rule::WRITE_SCOPE),
        (&update, ("update", "lib/b.ts"), "rm lib/b.ts", "delete", "lib/b.ts", rule::NO_DELETE_STEP),
        (&update, ("update", "lib/b.ts"), "ln -sf {outside}/secret lib/b.ts", "link", "lib/b.ts", rule::NOT_PLAIN),
        (&update, ("update", "lib/b.ts"), "ln -f lib/c.ts lib/b.ts", "link", "lib/c.ts", rule::WRITE_SCOPE),
        (
            &update,
            ("update", "lib/b.ts"),
            "sed -i.bak s/old/new/ lib/b.ts",
            "create",
            "lib/b.ts.bak",
            rule::LEFT_BEHIND,
        ),
        (
            &update,
            ("update", "lib/b.ts"),
            "mkdir lib/d; echo x > lib/d/x; chmod 0 lib/d",
            "create",
            "lib/d",
            rule::LEFT_BEHIND,
        ),
        (&update, ("update", "lib/b.ts"), "rm lib/b.ts; mkdir lib/b.ts", "write", "lib/b.ts", rule::NO_UPDATE_STEP),
        (&update, ("update", "lib/b.ts"), "chmod 700 lib", "chmod", "lib", rule::WRITE_SCOPE),
        (&update, ("update", "lib/b.ts"), "mv lib $TMPDIR/lib", "rename", "lib/c.", rule::WRITE_SCOPE),
        (&update, ("update", "lib/new.ts"), "echo x > lib/new.ts", "create", "lib/new.ts", rule::NO_CREATE_STEP),
        (
            &update,
            ("create", "new/deep/x"),
            "mkdir -p new/deep; touch new/deep/x new/y",
            "create",
            "new/y",
            rule::WRITE_SCOPE,
        ),
        (&update, ("delete", "lib/b.ts"), "echo new > lib/b.ts", "write", "lib/b.ts", rule::WRITE_SCOPE),
        (&update, ("delete", "lib/b.ts"), "mv lib/b.ts lib/d.ts", "create", "lib/d.ts", rule::LEFT_BEHIND),
        (&glob, ("exec", "true"), "echo new > lib/c.md", "write", "lib/c.md", rule::WRITE_SCOPE),
        (&glob, ("exec", "true"), "touch lib/d.md", "create", "lib/d.md", rule::LEFT_BEHIND),
        (&all, ("exec", "true"), "echo x > .git/hooks/pre-commit", "create", ".git/hooks/pre-commit", rule::PROTECTED),
        (&all, ("exec", "true"), "git config core.pager x", "rename", ".git/config", rule::PROTECTED),
        (&all, ("exec", "true"), "echo x > lib/.envrc", "create", "lib/.envrc", rule::PROTECTED),
        (&all, ("exec", "true"), "mkdir -p .github/workflows", "create", ".github/workflows", rule::PROTECTED),
        (&all, ("exec", "true"), "mkdir -p d/workflows; mv d .github", "rename", ".github", rule::ABOVE_PROTECTED),
        (&all, ("exec", "true"), "ln -s lib .github", "link", ".github", rule::ABOVE_PROTECTED),
        (&all, ("exec", "true"), "mkdir -p $TMPDIR/d/.vscode; mv $TMPDIR/d d", "rename", "d/.vscode", rule::PROTECTED),
        (&all, ("exec", "true"), "touch planlock.toml", "create", "planlock.toml", rule::PROTECTED),
        (&all, ("exec", "true"), "echo >> plan.json", "write", "plan.json", rule::PROTECTED),
    ];
    as_each_user(|user| {
        for (write, first, script, operation, target, rule) in cases {
            let fixture = project(user);
            fixture.bare("mkdir -p .git/hooks").expect(0);
            fixture.plan(json!({"write": write}), &[first, ("exec", &format!("{script}; true"))]);
            let before = fixture.approve().snapshot(".");
            fixture.reporting(&["run", "plan.json"], &[]).stopped(operation, target, rule);
            assert_eq!(fixture.snapshot("."), before, "{script}");
            fixture.bare(script).expect(0);
        }
    });
}

#[test]
fn creates_deletes_globs_and_named_protected_paths_pass() {
    let workflow = "mkdir -p .github/workflows; printf 'on: push\\npermissions: {}\\njobs: {}\\n' > .github/workflows/ci.yml; sed -i s/push/fork/ .github/workflows/ci.yml";
    let cases = [
        (json!({}), ("create", "new/deep/x"), "mkdir -p new/deep; echo x > new/deep/x", "new/ new/deep/ new/deep/x"),
        (
            json!({}),
            ("create", "app/[id]/{a}.ts"),
            "mkdir -p 'app/[id]'; touch 'app/[id]/{a}.ts'",
            "app/ app/[id]/ app/[id]/{a}.ts",
        ),
        (json!({}), ("delete", "lib/b.ts"), "rm lib/b.ts", "lib/b.ts"),
        (json!({"profiles": ["git"]}), ("delete", "src/a.ts"), "git rm -q src/a.ts", "src/ src/a.ts"),
        (json!({}), ("delete", "lib"), "rm -r lib", "lib/ lib/b.ts lib/c.md lib/c.ts"),
        (
            json!({}),
            ("create", ".github/workflows/ci.yml"),
            workflow,
            ".github/ .github/workflows/ .github/workflows/ci.yml",
        ),
        (
            json!({"write": ["lib/**/*.ts"]}),
            ("exec", "true"),
            "sed -i s/old/new/ lib/b.ts; rm lib/c.ts; mkdir lib/d; touch lib/d/e.ts",
            "lib/b.ts lib/c.ts lib/d/ lib/d/e.ts",
        ),
        (
            json!({"write": ["build/"]}),
            ("exec", "true"),
            "git init -q build/repo; mkdir build/.vscode; rm -r build; mkdir build; touch build/x",
            "",
        ),
        (
            json!({"write": ["{outside}/secret"]}),
            ("exec", "true"),
            "sed -i s/decoy/new/ {outside}/secret; cat {outside}/secret",
            "{outside}/secret",
        ),
        (
            json!({"hide": ["**/*.md"]}),
            ("update", "lib/b.ts"),
            "sed -i s/old/new/ lib/b.ts; cat lib/b.ts lib/c.ts",
            "lib/b.ts",
        ),
    ];
    as_each_user(|user| {
        for (scope, first, script, changed) in &cases {
            let fixture = project(user);
            let outcome = fixture.run_plan(scope.clone(), &[*first, ("exec", &format!("set -e; {script}"))]);
            let paths: Vec<&str> = outcome.expect(0).report["changes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|change| change["path"].as_str().unwrap())
                .collect();
            assert_eq!(paths.join(" "), fixture.fill(changed));
        }
    });
    project(User::Current).run_plan(json!({"hide": ["**/*.md"]}), &[("exec", "cat lib/c.md || true")]).stopped(
        "read",
        "lib/c.md",
        rule::HIDDEN,
    );
}

#[test]
fn planlock_writes_content_at_its_place_in_the_plan() {
    let fixture = project(User::Current);
    fixture.bare("chmod 750 src/a.ts").expect(0);
    let mut plan = fixture.plan(
        json!({}),
        &[
            ("exec", "cat src/a.ts"),
            ("update", "src/a.ts"),
            ("create", "docs/new.md"),
            ("exec", "cat src/a.ts docs/new.md; stat -c %a src/a.ts"),
        ],
    );
    (plan["plan"][1]["content"], plan["plan"][2]["content"]) = (json!("new\n"), json!("fresh\n"));
    let before = fixture.save_plan(&plan).approve().snapshot(".");
    fixture.planlock(&["run", "plan.json"]).expect(0).prints("old\nnew\nfresh\n750");
    fixture.planlock(&["undo", "run_1"]).expect(0);
    assert_eq!(fixture.snapshot("."), before);
}

#[test]
fn create_overwrites_only_its_own_earlier_output() {
    let fixture = project(User::Current);
    let steps = [("create", "NOTES.md"), ("exec", "date +%N > NOTES.md")];
    fixture.run_plan(json!({}), &steps).expect(0);
    assert_eq!(fixture.run_plan(json!({}), &steps).expect(0).report["attempt"], 2);
    fixture.write("NOTES.md", "mine").run_plan(json!({}), &steps).expect(78).says("already exists");
    assert_eq!(fixture.read("NOTES.md"), "mine");
}

const WRECK: &str = "set -e; echo new > src/a.ts; chmod 600 lib/b.ts; rm lib/c.ts; ln -s b.ts lib/c.ts; mv lib moved; echo x > lib; rm link draft; mkdir -p link/d;
    printf '\\377' > \"$(printf 'odd\\377\\nname')\"; echo more >> twin; rmdir empty; mkfifo empty; chmod 500 link/d link";

/// Objects and reflogs only grow, and references are compared by value.
const GROWING: [&str; 4] = [".git/objects", ".git/logs", ".git/refs", ".git/packed-refs"];

#[test]
fn undo_is_exact_with_and_without_git() {
    as_each_user(|user| {
        for git in ["git add -A . 2> /dev/null || true; git commit -qm x; git branch other; git tag t; git gc -q", ""] {
            let fixture = project(user);
            let setup = "echo draft > draft; echo edit >> src/a.ts; ln -s src link; ln lib/c.md twin; mkdir -m 710 empty; touch -d 2001-01-01 src/a.ts";
            fixture.bare(&format!("{setup}; {}", if git.is_empty() { "rm -rf .git" } else { "" })).expect(0);
            let (scope, script) = (json!({"write": ["./"], "profiles": ["git"]}), format!("{WRECK}\n{git}\n"));
            fixture.plan(scope.clone(), &[("exec", &format!("{script} cat {{outside}}/secret"))]);
            let state = || {
                (
                    fixture
                        .snapshot(".")
                        .lines()
                        .filter(|line| !line.contains("plan.json") && !GROWING.iter().any(|it| line.contains(it)))
                        .collect::<Vec<_>>()
                        .join("\n"),
                    fixture.bare("stat -c %Y src/a.ts; git show-ref --head; git fsck --no-dangling 2>&1").stdout,
                )
            };
            let before = state();
            fixture.approve().reporting(&["run", "plan.json"], &[]).stopped("read", "secret", rule::READ_SCOPE);
            assert_eq!(state(), before);

            fixture.run_plan(scope, &[("exec", &format!("{script} exit 3"))]).expect(1);
            assert_eq!(fixture.read("src/a.ts"), "new\n", "a plain failure keeps the changes");
            fixture.planlock(&["undo", "run_1"]).expect(0);
            assert_eq!(state(), before);
        }
    });
}

#[test]
fn undo_refuses_to_overwrite_a_later_edit() {
    let fixture = project(User::Current);
    fixture
        .run_plan(json!({"write": ["src/", "lib/", "new/"]}), &[("exec", "echo new > src/a.ts; touch lib/b.ts new/x")])
        .expect(0);
    for (edit, named, revert) in
        [("echo mine > src/a.ts", "src/a.ts", "echo new > src/a.ts"), ("touch new/mine", "new/mine", "rm new/mine")]
    {
        let edited = fixture.bare(edit).code == 0;
        let before = fixture.snapshot(".");
        fixture.planlock(&["undo", "run_1"]).expect(1).says(named).says("--force");
        assert!(edited && fixture.snapshot(".") == before);
        fixture.bare(revert).expect(0);
    }
    fixture.write("lib/b.ts", "mine\n").planlock(&["undo", "run_1"]).expect(0);
    assert_eq!([fixture.read("src/a.ts"), fixture.read("lib/b.ts")], ["old\n", "mine\n"]);
    assert!(!fixture.exists("new"));
}

#[test]
fn undo_data_follows_the_change_and_not_the_repository() {
    let fixture = project(User::Current);
    fixture.bare("mkdir big; cd big; seq 2000 | xargs touch; head -c 5000000 /dev/zero > blob").expect(0);
    fixture.run_plan(json!({"write": ["./"]}), &[("exec", "echo new > src/a.ts; cp -r big copy")]).expect(0);
    assert_eq!(fixture.read(fixture.run_folder("run_1").join("undo/log.jsonl")).lines().count(), 2);
}

#[test]
fn the_configured_hooks_folder_is_protected_even_where_git_ignores_it() {
    as_each_user(|user| {
        let fixture = project(user);
        fixture.bare("git config core.hooksPath build/hooks && mkdir -p build/hooks").expect(0);
        let hook = "echo x > build/hooks/pre-commit";
        for grant in ["./", "build/"] {
            fixture.wrap(&["--write", grant], hook).stopped("create", "build/hooks/pre-commit", rule::PROTECTED);
            assert!(!fixture.exists("build/hooks/pre-commit"));
            fixture.wrap(&["--write", grant], "echo x > build/output").expect(0);
        }
        fixture.bare(hook).expect(0);
    });
}
