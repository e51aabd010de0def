//! Undo does all that it can, puts back all that a file was, and says what it could not.

use crate::session::{EVERYTHING, STOP, exceptions, id_of, project, recovered};
use integration_tests::{Outcome, User, as_each_user, cannot_run, has_programs, in_own_network, planlock, rule};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use std::path::Path;

#[test]
fn closed_folders_and_long_paths_are_put_back() {
    let deep = "n=$(printf %0250d 0); mkdir d; echo x > d/f; for i in $(seq 20); do mkdir e; mv d e/$n; mv e d; done";
    as_each_user(|user| {
        for script in [
            "echo run > src/a; chmod 644 src/* src",
            "mkdir -p new/in; touch new/in/f; chmod 0 new/in/f new/in new",
            deep,
        ] {
            let fixture = project(user);
            let before = fixture.snapshot(".");
            let outcome = fixture.wrap(&EVERYTHING, &format!("echo run > src/b; {script}; {STOP}"));
            outcome.stopped("read", "secret", rule::READ_SCOPE).says("the files were put back");
            assert_eq!(fixture.snapshot("."), before, "{outcome}");
            assert_eq!(fixture.read(recovered(&fixture, id_of(&outcome)).join("src/b")), "run\n");
        }
    });
}

#[test]
fn a_disk_that_holds_both_the_workspace_and_the_state_may_fill() {
    in_own_network(&[], &[], || {
        as_each_user(|user| {
            let mut fixture = project(user);
            let disk = fixture.root().join("disk");
            fixture.write(disk.join("mount-point"), "");
            mount(Some("tmpfs"), &disk, Some("tmpfs"), MsFlags::empty(), Some("size=1m,mode=755")).unwrap();
            fixture.own(&disk);
            fixture.workspace = disk.join("work");
            fixture.set("XDG_STATE_HOME", disk.join("state")).write("a", "x".repeat(200 << 10)).write("b", "b");
            let before = fixture.snapshot(".");
            let outcome =
                fixture.wrap(&["--write", "./"], &format!("rm a; echo run > b; cat /dev/zero > filler; {STOP}"));
            outcome.stopped("read", "secret", rule::READ_SCOPE).says("the files were put back");
            assert_eq!(fixture.snapshot("."), before);
            assert!(recovered(&fixture, id_of(&outcome)).join("filler").metadata().unwrap().len() > 500 << 10);
            umount2::<Path>(&disk, MntFlags::MNT_DETACH).unwrap();
        });
    });
}

#[test]
fn a_damaged_saved_copy_overwrites_nothing_and_holds_up_nothing_else() {
    let fixture = project(User::Current);
    let run = fixture.wrap(&EVERYTHING, "echo run | tee src/a src/b new");
    let copy = fixture.run_folder(id_of(&run)).join("undo/0");
    let saved = fixture.read(&copy);
    fixture.write(&copy, "");
    for force in [&[][..], &["--force"]] {
        let undo = fixture.planlock(&[&["undo", id_of(&run)], force].concat());
        undo.expect(1).says("src/a could not be put back: its saved copy is damaged");
        fixture.bare("cat src/a src/b; ls").prints("run\nb\nsrc");
    }
    fixture.write("src/b", "mine\n").write(&copy, &saved).planlock(&["undo", id_of(&run)]).expect(0);
    assert_eq!([fixture.read("src/a"), fixture.read("src/b")], [saved, "mine\n".to_owned()]);
    assert!(!fixture.planlock(&["report", id_of(&run)]).expect(0).stdout.contains("could not"));
}

#[test]
fn owners_holes_and_times_come_back() {
    let fixture = project(User::Current);
    if !fixture.is_root() {
        return cannot_run("giving a file away needs root");
    }
    let setup =
        "echo x > src/tool; chown 65534:65533 src/tool; chmod 4755 src/tool; mkdir -m 777 src/dir; chown 65534 src/dir
        ln -s a src/link; chown -h 65534 src/link; truncate -s 64M src/sparse; echo end >> src/sparse
        touch -h -d '2001-02-03 04:05:06.789' src/*";
    fixture.bare(setup).expect(0);
    let state = || fixture.bare("stat -c '%n %u %g %a %s %y' src/*").stdout;
    let before = state();
    fixture
        .wrap(&EVERYTHING, &format!("rm -rf src/*; {STOP}"))
        .stopped("read", "secret", rule::READ_SCOPE)
        .says("the files were put back");
    assert_eq!(state(), before);
    fixture.bare("test $(stat -c %b src/sparse) -lt 100 && test $(du -sk {home} | cut -f1) -lt 1000").expect(0);
}

/// From a trace, whether each file's saved state was synced before the file was removed, and how many waits it took.
#[test]
fn a_file_changes_only_after_its_saved_state_is_on_the_disk_and_waits_are_shared() {
    if !has_programs(&["strace"]) {
        return;
    }
    let fixture = project(User::Current);
    fixture.bare("mkdir many; for n in $(seq 100 399); do echo saved$n > many/$n; done").expect(0);
    let trace = fixture.root().join("trace");
    let mut strace = fixture.command("strace");
    strace.args(["-f", "-y", "-e", "trace=pwrite64,fsync,unlinkat", "-o"]).arg(&trace).arg(planlock());
    Outcome::of(strace.args(["wrap", "--write", "many/", "--", "sh", "-c", "rm many/*"])).expect(0);
    let (mut written, mut synced, mut durable, mut waits, mut removed) = (vec![], vec![], vec![], 0, 0);
    for line in fixture.read(&trace).lines() {
        let between = |start: &str, end: &str| Some(line.split_once(start)?.1.split_once(end)?.0.to_owned());
        match between("<", ">") {
            Some(file) if line.contains("pwrite64(") => {
                written.extend(between("\"saved", "\\n").map(|name| (file, name)))
            }
            Some(file) if line.contains("fsync(") && file.ends_with("log.jsonl") => {
                waits += usize::from(file.ends_with("undo/log.jsonl"));
                durable.append(&mut synced);
            }
            Some(file) if line.contains("fsync(") => {
                synced.extend(written.iter().filter(|(copy, _)| *copy == file).map(|(_, name)| name.clone()));
            }
            Some(folder) if line.contains("unlinkat(") && folder.ends_with("/work/many") => {
                assert!(durable.contains(&between("\"", "\"").unwrap()), "{line}");
                removed += 1;
            }
            _ => {}
        }
    }
    assert!(removed == 300 && waits < 20, "{removed} removed, with {waits} waits");
}

#[test]
fn a_folder_that_undo_does_not_cover_is_named() {
    let fixture = project(User::Current);
    fixture.write(".gitignore", "data/\nidle/\n").write("data/app.db", "rows").commit();
    let flags = ["--write", "data/", "--write", "idle/", "--write", "src/"];
    let outcome = fixture.wrap(&flags, &format!("rm data/app.db src/b; touch $TMPDIR/x $HOME/x; {STOP}"));
    assert_eq!(
        exceptions(outcome.stopped("read", "secret", rule::READ_SCOPE).says("data/ is scratch space")),
        ["uncovered data/"]
    );
    assert!(fixture.exists("src/b") && !outcome.stderr.contains("were put back"));

    let run = fixture.wrap(&flags, "touch data/new");
    let undo = fixture.planlock(&["undo", id_of(run.expect(0))]);
    assert!(!undo.expect(0).says("data/ is scratch space").stderr.contains("as they were"));
}

#[test]
fn counts_are_exact_past_what_is_listed() {
    let fixture = project(User::Current);
    let run = fixture.run_plan(
        serde_json::json!({"write": ["src/"]}),
        &[("exec", "mkdir src/new; cd src/new; seq 2500 | xargs touch")],
    );
    assert_eq!(
        run.expect(0).says("2500 files changed").report["changeCount"],
        serde_json::json!({"paths": 2501, "files": 2500})
    );
}

#[test]
fn a_report_that_cannot_be_written_is_a_failure() {
    let mut fixture = project(User::Current);
    let run = fixture.wrap(&[], "true");
    let full = std::fs::File::create("/dev/full").unwrap();
    Outcome::of(fixture.planlock_command().args(["report", id_of(&run)]).stdout(full)).expect(1).says("No space left");
    fixture.set("GITHUB_ACTIONS", "true").set("GITHUB_STEP_SUMMARY", "/dev/full");
    fixture.wrap(&[], "true").expect(1).says("No space left");
}
