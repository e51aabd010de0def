//! `wrap --profile auto`.

use super::project;
use integration_tests::{User, rule};
use serde_json::json;

#[test]
fn auto_picks_profiles_by_files_and_programs_and_says_so() {
    let manifest = r#"{"devDependencies": {"@playwright/test": "1"}}"#;
    let files = [("package.json", manifest), ("services/api/pyproject.toml", ""), ("node_modules/dep/Cargo.toml", "")];
    let fixture = project(User::Current, &files);
    let outcome = fixture.wrap(&["--profile", "auto,ruby"], "touch node_modules/new");
    outcome
        .expect(0)
        .says("picked browser (package.json), node (package.json), python (services/api/pyproject.toml)\n");
    assert_eq!(outcome.report["scope"]["profiles"], json!(["ruby", "browser", "node", "python"]));

    fixture.wrap(&["--profile", "auto"], "touch .git/refs/tags/v0").stopped("create", "v0", rule::WRITE_SCOPE);
    fixture.wrap(&["--profile", "auto"], "true && git tag v1").expect(0).says("git (git)");
}

#[test]
fn auto_is_held_to_the_ceiling_and_is_no_part_of_a_plan() {
    let fixture = project(User::Current, &[("planlock.toml", "[ceiling]\nprofiles = ['go']")]);
    fixture.wrap(&["--profile", "auto"], "true").expect(0).says("picked no profile");
    fixture.write("package.json", "{}");
    fixture.wrap(&["--profile", "auto"], "echo ran").expect(77).says("new profile: node").prints("");
    fixture.plan(json!({"profiles": ["auto"]}), &[("exec", "true")]);
    fixture.planlock(&["check", "plan.json"]).expect(2).says("a plan lists the profiles");
}

#[test]
fn a_users_own_profile_keeps_a_name_that_a_newer_stock_one_has() {
    let own = "markers = ['*.ours']\n[[env]]\nset = { OURS = 'yes' }\nwhy = 'our tool'";
    let fixture = project(User::Current, &[("{home}/.config/planlock/profiles/ruby.toml", own), ("a.ours", "")]);
    fixture.wrap(&["--profile", "auto"], "echo $OURS").expect(0).prints("yes").says("picked ruby (a.ours)");
}
