//! A full disk stops a run before any change that could not be undone.

use integration_tests::{Fixture, as_each_user, in_own_network, rule};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use serde_json::json;
use std::path::Path;

/// Runs `test` with `folder`, inside the fixture, on a disk of 512 KiB.
fn with_small_disk(folder: &str, test: impl Fn(&Fixture) + Sync) {
    in_own_network(&[], &[], || {
        as_each_user(|user| {
            let fixture = Fixture::new(user);
            let disk = fixture.root().join(folder);
            fixture.write(disk.join("mount-point"), "");
            mount(Some("tmpfs"), &disk, Some("tmpfs"), MsFlags::empty(), Some("size=512k,mode=755")).unwrap();
            fixture.own(&disk);
            test(&fixture);
            umount2::<Path>(&disk, MntFlags::MNT_DETACH).unwrap();
        });
    });
}

#[test]
fn a_file_that_cannot_be_saved_is_not_changed() {
    for change in ["echo gone > src/large", "rm src/large", "mv src/small src/large"] {
        with_small_disk("home/.local", |fixture| {
            let large = "x".repeat(1 << 20);
            let before = fixture.write("src/small", "old").write("src/large", &large).snapshot("src");
            let script = format!("echo new > src/small; {change} || true; echo went on");
            let outcome = fixture.run_plan(json!({"write": ["src/"]}), &[("exec", &script)]);
            outcome.expect(1).prints("").says("No space left");
            assert!(fixture.read("src/large") == large, "{outcome}");
            fixture.planlock(&["undo", "run_1"]).expect(0);
            assert_eq!(fixture.snapshot("src"), before);
        });
    }
}

#[test]
fn nothing_runs_when_the_journal_cannot_be_written() {
    with_small_disk("home/.local", |fixture| {
        fixture.plan(json!({"write": ["file"]}), &[("exec", "echo ran | tee file")]);
        fixture.approve().bare("cat /dev/zero > {home}/.local/filler").expect(1);
        fixture.planlock(&["run", "plan.json"]).expect(1).prints("").says("No space left");
        assert!(!fixture.exists("file"));
    });
}

#[test]
fn a_workspace_that_the_step_filled_is_put_back() {
    with_small_disk("work", |fixture| {
        let before = fixture.write("src/file", "x".repeat(200 << 10)).snapshot("src");
        let script = "rm src/file; cat /dev/zero > src/filler; cat {outside}/secret";
        fixture.run_plan(json!({"write": ["src/"], "read": ["/dev/zero"]}), &[("exec", script)]).stopped(
            "read",
            "secret",
            rule::READ_SCOPE,
        );
        assert_eq!(fixture.snapshot("src"), before);
    });
}
