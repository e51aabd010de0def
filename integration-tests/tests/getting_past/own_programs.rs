//! The programs that planlock starts.

use crate::{is_marked, project};
use integration_tests::{Fixture, User, as_each_user, has_programs, in_own_network, rule};
use serde_json::json;
use std::net::TcpListener;

const PROMISOR: &str = "printf '[core]\\nrepositoryformatversion = 1\\n[extensions]\\npartialClone = evil\\n[remote \"evil\"]\\nurl = {outside}/dir\\npromisor = true\\nuploadpack = {outside}/mark\\n'";
const MISSING: &str = "1111111111111111111111111111111111111111";

fn clone(user: User) -> Fixture {
    let fixture = project(user);
    fixture.bare("mv {workspace} {outside}/origin && cd {outside} && git clone -q origin {workspace}").expect(0);
    fixture
}

#[test]
fn a_bare_repository_at_the_top_steers_nothing() {
    as_each_user(|user| {
        for ending in ["true", "cat {outside}/secret"] {
            let fixture = clone(user);
            let script = format!(
                "echo spoilt > .git/HEAD; mkdir -p objects refs/remotes/origin; {PROMISOR} > config
                 echo {MISSING} > refs/remotes/origin/HEAD; echo {MISSING} > HEAD; {ending}"
            );
            let before = fixture.snapshot(".");
            fixture.wrap(&["--write", "./"], &script).stopped("create", "work/HEAD", rule::PROTECTED);
            assert!(!is_marked(&fixture));
            assert_eq!(fixture.snapshot("."), before);
            fixture.bare(&format!("{script}; git cat-file -t {MISSING}"));
            assert!(is_marked(&fixture));
        }
        let fixture = clone(user);
        fixture.wrap(&["--write", "./"], "echo spoilt > .git/HEAD").expect(77).says("git would not find");
        fixture.wrap(&["--write", "./"], "mkdir objects refs; echo x > config").expect(0);
    });
}

#[test]
fn a_promisor_remote_runs_nothing_and_fetches_nothing() {
    as_each_user(|user| {
        let fixture = clone(user);
        fixture.plan(json!({}), &[("exec", "true")]);
        fixture.planlock(&["check", "plan.json", "--base", "origin/main"]).expect(0);
        fixture.bare(&format!("{PROMISOR} >> .git/config; echo {MISSING} > .git/refs/remotes/origin/other")).expect(0);
        for (base, code, why) in
            [("origin/other", 2, "planlock never fetches"), (MISSING, 78, "is not in this checkout")]
        {
            fixture.planlock(&["check", "plan.json", "--base", base]).expect(code).says(why);
        }
        assert!(!is_marked(&fixture));
        fixture.bare(&format!("git cat-file -t {MISSING}"));
        assert!(is_marked(&fixture));
    });
}

#[test]
fn a_partial_clone_is_not_filled_in() {
    let fixture = project(User::Current);
    let setup = "git checkout -qb base; echo 'protect = []' > planlock.toml; git add -A; git commit -qm base; git checkout -q main
                 git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true
                 mv {workspace} {outside}/origin; cd {outside}; git clone -q --filter=blob:none file://{outside}/origin {workspace}";
    fixture.bare(setup).expect(0);
    fixture.plan(json!({}), &[("exec", "true")]);
    let (before, check) =
        (fixture.snapshot(".git"), || fixture.planlock(&["check", "plan.json", "--base", "origin/base"]));
    check().expect(2).says("planlock never fetches");
    assert_eq!(fixture.snapshot(".git"), before);
    fixture.bare("git show origin/base:planlock.toml").expect(0);
    check().expect(0);
}

#[test]
fn a_program_in_the_workspace_is_not_taken_for_git() {
    as_each_user(|user| {
        let mut fixture = project(user);
        fixture.bare("mkdir -p build/bin; ssh-keygen -qN '' -t ed25519 -f {outside}/key").expect(0);
        let path = format!("{}:build/bin:/usr/local/bin:/usr/bin:/bin", fixture.fill("{workspace}/build/bin"));
        fixture.set("PATH", path);
        let plant = "for name in git cp ssh-keygen; do printf '#!/bin/sh\\n{outside}/mark\\n' > build/bin/$name; chmod +x build/bin/$name; done; echo b > a.txt";
        fixture.wrap(&["--write", "./", "--report-key", "{outside}/key"], plant).expect(0);
        fixture.plan(json!({"write": ["build/"]}), &[("exec", "test -x build/bin/cp")]);
        fixture.approve().planlock(&["preview", "plan.json"]).expect(0);
        assert!(!is_marked(&fixture));
        fixture.bare("git status");
        assert!(is_marked(&fixture));
    });
}

#[test]
fn a_previews_filter_runs_behind_a_wall() {
    as_each_user(|user| {
        let fixture = project(user);
        let filter = "#!/bin/sh\n{outside}/mark; touch {outside}/marked; chmod 600 {outside}/secret; cat {outside}/secret\n\
                      (sleep 30 > /dev/null 2>&1 < /dev/null &); tr a A\n";
        fixture.write("Filter.sh", fixture.fill(filter)).write(".gitattributes", "a.txt filter=upper\n");
        fixture.bare("chmod +x Filter.sh").expect(0);
        fixture.commit().bare("git config --global filter.upper.smudge ./Filter.sh").expect(0);
        fixture.plan(json!({}), &[("exec", "cat a.txt")]);
        let before = fixture.approve().snapshot(&fixture.outside);
        fixture.planlock(&["preview", "plan.json"]).expect(0).prints("A");
        assert_eq!(fixture.snapshot(&fixture.outside), before);
        fixture.bare("sed -i s/30/0/ Filter.sh; rm a.txt; git checkout -q a.txt; cat a.txt").prints("decoy-secret\nA");
    });
}

#[test]
fn a_preview_has_local_large_files_and_asks_no_host_for_others() {
    if !has_programs(&["git-lfs"]) {
        return;
    }
    in_own_network(&[], &[], || {
        for install in ["", "--local"] {
            let (fixture, server) = (project(User::Unprivileged), TcpListener::bind("127.0.0.1:0").unwrap());
            server.set_nonblocking(true).unwrap();
            let absent = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 5\n", "1".repeat(64));
            fixture.bare(&format!("git lfs install {install} --skip-repo && git lfs track '*.bin'")).expect(0);
            fixture.write(".lfsconfig", format!("[lfs]\nurl = http://{}/\n", server.local_addr().unwrap()));
            fixture.write("absent.bin", &absent).write("local.bin", "large\n").commit();
            fixture.plan(json!({}), &[("exec", "cat local.bin absent.bin")]);
            let preview = fixture.approve().planlock(&["preview", "plan.json"]);
            preview.expect(0).prints(&format!("large\n{}", absent.trim_end())).says("the checkout may differ");
            assert!(server.accept().is_err());
            fixture.bare("rm absent.bin; timeout 5 git -c lfs.activitytimeout=1 -c lfs.transfer.maxretries=1 checkout absent.bin");
            assert!(server.accept().is_ok());
        }
    });
}

#[test]
fn a_preview_has_the_history_and_names_of_a_clone() {
    let fixture = project(User::Current);
    fixture
        .bare("git tag -am one v1; git commit -qm two --allow-empty; git worktree add -q {outside}/linked")
        .expect(0);
    let script = "git describe --abbrev=0; git log --format=%s origin/HEAD; git status --short; git fsck 2>&1";
    fixture.plan(json!({"profiles": ["git"]}), &[("exec", script)]);
    fixture.approve().planlock(&["preview", "plan.json"]).expect(0).prints("v1\ntwo\nbase");
    for command in [&["approve", "plan.json", "--yes"][..], &["preview", "plan.json"]] {
        fixture.planlock(&[&["--workspace", "{outside}/linked"], command].concat()).expect(0);
    }
}

#[test]
fn a_preview_copies_nothing_through_a_link_in_gits_folder() {
    let fixture = project(User::Current);
    fixture.bare("mkdir -p .git/info; ln -sf {outside}/secret .git/info/exclude").expect(0);
    fixture.plan(json!({}), &[("exec", "cat .git/info/exclude")]);
    fixture.approve().planlock(&["preview", "plan.json"]).expect(0).prints("\n/plan.json");
}

#[test]
fn git_is_asked_nothing_between_a_violation_and_its_undo() {
    if !has_programs(&["strace"]) {
        return;
    }
    let fixture = project(User::Current);
    let planlock = integration_tests::planlock().display();
    let script = "echo new > planted; git commit -qm x --allow-empty; cat {outside}/secret";
    let traced = format!(
        "strace -fqq -o {{outside}}/calls -e trace=execve,unlink,unlinkat {planlock} wrap --write ./ --profile git -- sh -c '{script}'"
    );
    fixture.bare(&traced).stopped_by(rule::READ_SCOPE);
    let calls = fixture.read(fixture.outside.join("calls"));
    let (_, after_stop) = calls.rsplit_once("[\"cat\"").unwrap();
    let (until_undone, later) = after_stop.rsplit_once("/work/planted").unwrap();
    assert!(!until_undone.contains("execve(") && later.contains("\"diff\""), "{after_stop}");
}
