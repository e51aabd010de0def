//! Every spelling that a tool reads.

use crate::project;
use integration_tests::{User, as_each_user, rule};
use serde_json::json;

#[test]
fn no_folder_grant_covers_another_spelling() {
    let names = "lefthook.yaml .lefthook.toml lefthook-local.jsonc .config/lefthook.yml .devcontainer.json app/.devcontainer.json \
                 opencode.jsonc .lfsconfig .pre-commit-config.yml .huskyrc.js .gitlab-ci.yaml app/team.code-workspace";
    as_each_user(|user| {
        let fixture = project(user);
        fixture.bare("mkdir app .config").expect(0);
        for name in names.split_whitespace() {
            fixture
                .wrap(&["--write", "./"], &format!("echo x > {name}"))
                .stopped("create", name, rule::PROTECTED)
                .says("may change it (");
            fixture.wrap(&["--write", "./"], &format!("echo x > {name}.txt")).expect(0);
            fixture.bare(&format!("echo x > {name}")).expect(0);
        }
    });
}

#[test]
fn the_hint_for_a_protected_path_works() {
    let fixture = project(User::Current);
    fixture
        .wrap(&["--write", "./"], "echo x > .envrc")
        .stopped_by(rule::PROTECTED)
        .says("from a plan and add a step: create .envrc");
    fixture.run_plan(json!({}), &[("create", ".envrc"), ("exec", "echo x > .envrc")]).expect(0);
    fixture
        .wrap(&["--write", "./"], "mkdir .idea")
        .stopped_by(rule::PROTECTED)
        .says("a create step for each file in it");
}

#[test]
fn an_ignored_folder_with_a_protected_name_is_no_scratch_space() {
    let fixture = project(User::Current);
    fixture.write(".gitignore", ".vscode/\n.cache/\n").commit().bare("mkdir -p app/.vscode").expect(0);
    fixture.wrap(&["--write", "app/.vscode/"], "echo x > app/.vscode/tasks.json").stopped(
        "create",
        "tasks.json",
        rule::PROTECTED,
    );
    fixture.wrap(&["--write", "app/.cache/"], "echo x > app/.cache/tasks.json").expect(0);
}

#[test]
fn a_protected_file_gets_no_second_name() {
    let fixture = project(User::Current);
    let steps =
        [("create", ".envrc"), ("exec", "ln a.txt b.txt; ln a.txt .envrc || cp a.txt .envrc; stat -c %h .envrc b.txt")];
    fixture.run_plan(json!({"write": ["./"]}), &steps).expect(0).prints("1\n2");
}
