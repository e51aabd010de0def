//! `preview --uncommitted`.

use crate::{LINES, merge, preview, preview_with, project};
use integration_tests::{User, as_each_user, has_programs, rule};
use serde_json::json;

const WORK: &str = "sed -i s/2/mine/ src/a.txt; git mv src/b.txt src/c.txt; rm README; mkdir -p new/deep; echo x > new/deep/file; \
                    chmod +x new/deep/file; ln -s deep new/link";

#[test]
fn uncommitted_work_comes_along_when_asked_and_is_the_base_of_the_merge() {
    as_each_user(|user| {
        let (fixture, scope) = (project(user), json!({"write": ["src/"]}));
        let status = fixture.bare(&format!("{WORK}; git status --short")).stdout;
        preview(&fixture, scope.clone(), "git status --short; cat README").expect(0).prints("read me");

        let script = "git status --short; test -x new/link/file; sed -i s/mine/ours/ src/a.txt";
        let previewed = preview_with(&fixture, &["--uncommitted"], scope, script);
        previewed.expect(0).prints(status.trim_end()).says("uncommitted work in 6 paths");
        assert_eq!(previewed.report["changes"].as_array().unwrap().len(), 1);
        fixture.bare("git stash -q").expect(0);
        merge(&fixture).expect(78).says("src/a.txt");
        fixture.bare("git stash pop -q; sed -i s/8/eight/ src/a.txt").expect(0);
        merge(&fixture).expect(0);
        assert_eq!(fixture.read("src/a.txt"), LINES.replace('2', "ours").replace('8', "eight"));
    });
}

#[test]
fn a_branch_holds_the_work_that_the_preview_began_with_but_no_hidden_file() {
    let cases = [
        ("true", "Apply the changes of run run_1\nAdd the uncommitted work that run run_1 began with"),
        ("git commit -qam step", "Apply the uncommitted changes of run run_1\nstep"),
    ];
    for (commit, history) in cases {
        let fixture = project(User::Unprivileged);
        fixture.write("key", "decoy-secret").write("role.yaml", crate::WILDCARD_ROLE).bare(WORK).expect(0);
        let scope = json!({"write": ["src/"], "hide": ["key"], "profiles": ["git"]});
        preview_with(&fixture, &["--uncommitted"], scope, &format!("sed -i s/8/step/ src/a.txt; {commit}")).expect(0);
        fixture.planlock(&["merge", "run_1", "--branch", "work"]).expect(0).says("your uncommitted work in README");
        fixture.bare("git log --format=%s main..work").prints(history);
        merge(&fixture).expect(0);
        fixture.bare("git add -A; git diff --cached --name-status work").prints("A\tkey");
    }
}

#[test]
fn the_hint_of_a_conflict_works() {
    let (fixture, scope, script) = (project(User::Current), json!({"write": ["src/"]}), "echo step >> src/b.txt");
    preview(fixture.write("src/b.txt", "mine\n"), scope.clone(), script).expect(0);
    merge(&fixture).expect(78).says("--uncommitted");
    preview_with(&fixture, &["--uncommitted"], scope, script).expect(0);
    merge(&fixture).expect(0);
    assert_eq!(fixture.read("src/b.txt"), "mine\nstep\n");
}

#[test]
fn an_untracked_file_that_is_hidden_stays_hidden() {
    let (fixture, scope) = (project(User::Current), json!({"hide": ["key"]}));
    fixture.write("key", "decoy-secret").write("plain", "plain");
    preview_with(&fixture, &["--uncommitted"], scope.clone(), "cat key").stopped("read", "key", rule::HIDDEN);
    preview_with(&fixture, &["--uncommitted"], scope, "cat plain").expect(0).prints("plain");
}

#[test]
fn a_filter_does_not_get_in_the_way() {
    if !has_programs(&["git-lfs"]) {
        return;
    }
    let fixture = project(User::Current);
    fixture.bare("git lfs install --skip-repo; git lfs track '*.bin'; echo a > a.bin; echo b > b.bin").expect(0);
    // An index that is no newer than its files has git compare their content.
    fixture.commit().write("a.bin", "c\n").bare("touch -d @1 .git/index").expect(0);
    preview_with(&fixture, &["--uncommitted"], json!({}), "cat a.bin b.bin").expect(0).prints("c\nb").says("in 1 path");
}
