//! `recover`, and earlier attempts.

use crate::session::{EVERYTHING, STOP, id_of, project, recovered};
use integration_tests::{User, as_each_user};
use serde_json::json;

#[test]
fn a_stopped_runs_work_can_be_had_back_and_still_cannot_be_merged() {
    as_each_user(|user| {
        for command in ["run", "preview"] {
            let fixture = project(user);
            let script = format!("echo run > src/b; mkdir src/new; ln -s ../b src/new/link; chmod +x src/b; {STOP}");
            fixture.plan(json!({"write": ["src/"]}), &[("exec", &script)]);
            let before = fixture.approve().snapshot(".");
            fixture
                .planlock(&[command, "plan.json"])
                .expect(77)
                .says("2 replaced files: planlock recover run_1 --to DIR");
            let folder = recovered(&fixture, "run_1");
            fixture.bare(&format!("cd {}; test -x src/b && cat src/new/link", folder.display())).prints("run");
            fixture.planlock(&["merge", "run_1"]).expect(77);
            assert_eq!(fixture.snapshot("."), before);
        }
    });
}

#[test]
fn recover_writes_neither_in_the_workspace_nor_over_anything() {
    let fixture = project(User::Current);
    let run = fixture.wrap(&EVERYTHING, &format!("echo run > src/b; git commit -qam run; {STOP}"));
    fixture.bare("ln -s {workspace} {home}/link").expect(0);
    for (to, why) in
        [("copy", "never writes there"), ("{home}/link/copy", "never writes there"), ("{outside}", "no empty folder")]
    {
        fixture.planlock(&["recover", id_of(&run), "--to", to]).expect(2).says(why);
    }
    fixture.bare("git status --short").prints("");
    let folder = recovered(&fixture, id_of(&run));
    assert!(folder.join(".git.recovered/index").exists() && !folder.join(".git").exists());
}

#[test]
fn git_finds_no_repository_of_a_steps_among_recovered_files() {
    let fixture = project(User::Current);
    let plant = "git init -q --bare bare; touch bare/objects/file bare/refs/file";
    let ask = |folder: &str| fixture.bare(&format!("git --git-dir {folder}/bare rev-parse --is-bare-repository"));
    let run = fixture.wrap(&EVERYTHING, &format!("{plant}; {STOP}"));
    let folder = recovered(&fixture, id_of(run.expect(77)));
    assert!(folder.join("bare/config").exists());
    ask(folder.to_str().unwrap()).expect(128).says("not a git repository");
    fixture.bare(plant).expect(0);
    ask(".").expect(0).prints("true");
}

#[test]
fn an_earlier_attempt_can_be_reported_recovered_and_undone() {
    let fixture = project(User::Current);
    fixture.write("src/b", "uncommitted\n");
    for _ in 0..2 {
        fixture.run_plan(json!({"write": ["src/"]}), &[("exec", "echo run > src/b; false")]).expect(1);
    }
    fixture.planlock(&["undo", "run_1"]).expect(0).says("before attempt 2 of run_1").says("planlock undo run_1@1");
    fixture.planlock(&["report", "run_1@1", "--format=json"]).expect(0).says("\"attempt\": 1");
    fixture.planlock(&["verify", "run_1@1"]).expect(0);
    assert_eq!(fixture.read(recovered(&fixture, "run_1@1").join("src/b")), "uncommitted\n");
    fixture.planlock(&["undo", "run_1@1"]).expect(0);
    assert_eq!(fixture.read("src/b"), "uncommitted\n");
    for wrong in ["run_1@3", "run_1@", "run_1@../2"] {
        fixture.planlock(&["undo", wrong]).expect(2).says("its latest is run_1@2");
    }
}
