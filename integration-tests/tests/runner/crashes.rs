//! The supervisor is killed at seeded points in a run, a merge and an undo.

use integration_tests::{Fixture, Outcome, User, as_each_user, has_programs, planlock, wait_until};
use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

/// Kills for each command and user.
const KILLS: usize = 10;
const EDITS: &str = "for n in $(seq 8); do
        echo new >> src/edited$n; rm src/removed$n; mv src/moved$n src/to$n; mkdir src/new$n; echo $n > src/new$n/file
        echo $n
    done; chmod 700 src/edited1; rm -r src/folder; ln -s edited2 src/folder";

/// An approved plan that changes a committed tree in every way, and a snapshot of that tree.
fn prepared(user: User, then: &str) -> (Fixture, String) {
    let fixture = Fixture::new(user);
    for (name, number) in
        ["edited", "removed", "moved", "folder/file"].into_iter().flat_map(|name| (1..=8).map(move |n| (name, n)))
    {
        fixture.write(format!("src/{name}{number}"), format!("{name} {number}\n"));
    }
    // The straggler keeps standard output open for as long as it lives.
    let edits = format!("setsid sh -c 'sleep 100 && echo survived' & {EDITS}; {then}");
    let steps = [("exec", edits.as_str()), ("create", "src/written"), ("exec", "echo last >> src/edited3")];
    let mut plan = fixture.plan(json!({"write": ["src/"]}), &steps);
    plan["plan"][1]["content"] = "by planlock".into();
    let before = fixture.save_plan(&plan).commit().approve().snapshot("src");
    (fixture, before)
}

fn seeded(below: usize) -> impl Iterator<Item = usize> {
    let next = |seed: &u64| Some(seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(0x9e37_79b9_7f4a_7c15), next).map(move |seed| (seed >> 33) as usize % below)
}

fn traced(fixture: &Fixture, option: &str, arguments: &[&str]) -> Outcome {
    let (mut strace, log) = (fixture.command("strace"), fixture.root().join("calls"));
    Outcome::of(strace.arg("-o").arg(log).args(["-e", option]).arg(planlock()).args(arguments))
}

/// Runs a command to its end. Returns seeded options that kill it at one of its main thread's changes to a file.
fn crash_points(fixture: &Fixture, arguments: &[&str]) -> Vec<String> {
    traced(fixture, "trace=/^(write$|rename|unlink|mkdir|rmdir|f?chmod|symlink|copy_file_range)", arguments).expect(0);
    let log = fixture.read(fixture.root().join("calls"));
    let calls: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once('(')?.0)).collect();
    let kill_at = |index: usize| {
        let nth = calls[..=index].iter().filter(|name| **name == calls[index]).count();
        format!("inject={}:signal=KILL:when={nth}", calls[index])
    };
    // One in each equal share of the calls, so that every phase is hit.
    let share = calls.len() / KILLS;
    seeded(share).zip(0..KILLS).map(|(offset, number)| kill_at(number * share + offset)).collect()
}

/// Kills planlock once the step has printed `lines` lines. Returns when all the step's processes have gone.
fn kill_after_lines(fixture: &Fixture, command: &str, lines: usize) {
    let mut planlock = fixture.planlock_command();
    let mut child = planlock.args([command, "plan.json"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(output.by_ref().take(lines).count(), lines);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(output.all(|line| line != "survived"));
}

#[track_caller]
fn undo_restores(fixture: &Fixture, before: &str) {
    fixture.planlock(&["undo", "run_1"]).expect(0);
    assert_eq!(fixture.snapshot("src"), before);
}

fn settled_report(fixture: &Fixture) -> Value {
    let mut report = Value::Null;
    wait_until("the run is no longer running", || {
        report =
            serde_json::from_str(&fixture.planlock(&["report", "run_1", "--format=json"]).expect(0).stdout).unwrap();
        report["state"] != "running"
    });
    report
}

fn private_folders(fixture: &Fixture) -> usize {
    fs::read_dir(fixture.root().join("tmp")).unwrap().count()
}

#[test]
fn a_run_killed_during_a_step_ends_its_processes_shows_as_interrupted_and_can_be_undone() {
    as_each_user(|user| {
        let (fixture, before) = prepared(user, "wait");
        for lines in seeded(8).take(KILLS / 2) {
            kill_after_lines(&fixture, "run", lines + 1);
            let report = settled_report(&fixture);
            assert_eq!((&report["state"], &report["result"]), (&json!("interrupted"), &json!("fail")));
            fixture.planlock(&["verify", "run_1"]).expect(77).says("the journal has no end");
            assert_ne!(fixture.snapshot("src"), before);
            undo_restores(&fixture, &before);
            assert_eq!(private_folders(&fixture), 0);
        }
    });
}

/// Kills `command` at each point, after `reset` and before `recover`. Some kills must leave the tree changed but not finished.
fn crash_everywhere(fixture: &Fixture, command: &[&str], reset: impl Fn(), recover: impl Fn()) {
    reset();
    let (start, points) = (fixture.snapshot("src"), crash_points(fixture, command));
    let (end, mut part_way) = (fixture.snapshot("src"), 0);
    recover();
    for point in points {
        reset();
        assert!(!traced(fixture, &point, command).stdout.contains("survived"));
        part_way += usize::from(![&start, &end].contains(&&fixture.snapshot("src")));
        eprintln!("recovering from {point}");
        recover();
    }
    assert!(part_way > 0, "no kill landed part-way");
}

#[test]
fn a_run_killed_around_its_steps_can_be_undone() {
    if !has_programs(&["strace"]) {
        return;
    }
    as_each_user(|user| {
        let (fixture, before) = prepared(user, "true");
        let points = crash_points(&fixture, &["run", "plan.json"]);
        undo_restores(&fixture, &before);
        let mut interrupted = 0;
        for point in points {
            assert!(!traced(&fixture, &point, &["run", "plan.json"]).stdout.contains("survived"));
            interrupted += usize::from(settled_report(&fixture)["state"] == "interrupted");
            eprintln!("recovering from {point}");
            undo_restores(&fixture, &before);
        }
        assert!(interrupted > 0, "no kill landed part-way");
    });
}

#[test]
fn a_killed_merge_can_be_undone_and_a_killed_undo_run_again() {
    if !has_programs(&["strace"]) {
        return;
    }
    as_each_user(|user| {
        let (fixture, before) = prepared(user, "true");
        fixture.planlock(&["preview", "plan.json"]).expect(0);
        let merge = || {
            fixture.planlock(&["merge", "run_1"]).expect(0);
        };
        let undo = || undo_restores(&fixture, &before);
        crash_everywhere(&fixture, &["merge", "run_1"], || (), undo);
        crash_everywhere(&fixture, &["undo", "run_1"], merge, undo);
        fixture.planlock(&["verify", "run_1"]).expect(0);
    });
}

/// Kills `command` while its step, which has made `file`, waits.
fn kill_while_waiting(fixture: &Fixture, command: &str) {
    fixture.plan(json!({"write": ["file"]}), &[("exec", "echo run > file; echo ready; sleep 100")]);
    fixture.commit().approve();
    kill_after_lines(fixture, command, 1);
    assert_eq!(settled_report(fixture)["state"], "interrupted");
}

#[test]
fn undo_after_a_crash_spares_a_later_edit() {
    let fixture = Fixture::new(User::Current);
    kill_while_waiting(&fixture, "run");
    let changed_at = |path: &std::path::Path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().map(|about| (about.ctime(), about.ctime_nsec())).unwrap()
    };
    wait_until("the file system's clock moves on", || {
        changed_at(&fixture.write("file", "mine").workspace.join("file")) > changed_at(&fixture.run_folder("run_1"))
    });
    for _ in 0..2 {
        fixture.planlock(&["prune", "--keep", "0"]).expect(0).says("removed 0 runs");
        fixture.planlock(&["undo", "run_1"]).expect(1).says("file changed after the run");
    }
    fixture.planlock(&["undo", "run_1", "--force"]).expect(0);
    assert!(!fixture.exists("file"));
}

#[test]
fn prune_clears_what_a_killed_preview_left() {
    let fixture = Fixture::new(User::Current);
    kill_while_waiting(&fixture, "preview");
    assert_eq!(private_folders(&fixture), 1);
    fixture.planlock(&["prune"]).expect(0).says("removed 0 runs");
    assert_eq!(private_folders(&fixture), 0);
    fixture.bare("find {home}/.cache -name plan.json").expect(0).prints("");
}

#[test]
fn prune_keeps_the_newest_and_the_parked() {
    let fixture = Fixture::new(User::Current);
    for (id, command) in [("parked", "planlock ask why"), ("old", "true"), ("older", "false"), ("newest", "true")] {
        let mut plan = fixture.plan(json!({}), &[("exec", command)]);
        plan["runId"] = id.into();
        fixture.save_plan(&plan).approve().planlock(&["run", "plan.json"]);
    }
    fixture.planlock(&["prune", "--keep", "0", "--older-than", "1"]).expect(0).says("removed 0 runs");
    fixture.planlock(&["prune", "--keep", "1"]).expect(0).says("removed 2 runs");
    for (id, code) in [("parked", 0), ("old", 2), ("older", 2), ("newest", 0)] {
        fixture.planlock(&["verify", id]).expect(code);
    }
    fixture.planlock(&["run", "plan.json"]).expect(0);
}
