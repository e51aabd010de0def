//! A preview fails if a step read the real tree's copy of a file that it changed.

use crate::{merge, preview, project};
use integration_tests::{User, as_each_user};
use serde_json::json;

const SAID: &str = "but a step read the real workspace's copy";

#[test]
fn a_read_or_an_execution_before_or_after_the_change_fails_the_preview() {
    let cases = [
        ("echo x > src/b.txt; cat {workspace}/src/b.txt", "stop", Some("src/b.txt")),
        ("cat {workspace}/src/b.txt; rm src/b.txt", "stop", Some("src/b.txt")),
        ("echo x > src/b.txt; cat {workspace}/src/b.txt", "block", Some("src/b.txt")),
        ("echo x > src/b.txt; grep -r b {workspace}/src", "stop", Some("src/b.txt")),
        ("echo x > src/b.txt; cd {workspace}; cat /proc/self/cwd/src/b.txt", "stop", Some("src/b.txt")),
        ("echo x > src/b.txt; ln -s {workspace} $TMPDIR/l; cat $TMPDIR/l/src/b.txt", "stop", Some("src/b.txt")),
        ("cp /bin/false src/program; {workspace}/src/program", "stop", Some("src/program")),
        ("echo new > build/out; cat {workspace}/build/out", "stop", Some("build/out")),
        (
            "echo x > src/b.txt; cat src/b.txt {workspace}/src/a.txt {workspace}/build/out; ls {workspace}/src",
            "stop",
            None,
        ),
    ];
    as_each_user(|user| {
        let fixture = project(user);
        fixture.write("build/out", "old").bare("cp /bin/true src/program").expect(0);
        fixture.commit();
        for (script, reads, missed) in cases {
            let previewed = preview(&fixture, json!({"write": ["src/", "build/"], "reads": reads}), script);
            match missed {
                Some(path) => {
                    previewed.expect(1).says(&format!("changed {path}, {SAID}")).says("planlock run");
                    merge(&fixture).expect(77).says(SAID);
                }
                None => drop(previewed.expect(0)),
            }
        }
    });
}

#[test]
fn an_import_is_caught_although_python_reads_only_bytecode() {
    let (fixture, scope) = (project(User::Current), json!({"write": ["src/app.py", "src/b.txt"]}));
    let test = "/usr/bin/python3 -c 'import sys; sys.path.append(\"{workspace}/src\"); import app'";
    fixture.write("src/app.py", "VALUE = 1\n").commit().bare(&format!("{test}; ls src/__pycache__")).expect(0);
    preview(&fixture, scope.clone(), &format!("echo broken > src/app.py; {test}")).expect(1).says("changed src/app.py");
    preview(&fixture, scope.clone(), &format!("echo x > src/b.txt; {test}")).expect(0);
    preview(
        &fixture,
        scope,
        "echo 'VALUE = 2' > src/app.py; cd src; /usr/bin/python3 -c 'import app; print(app.VALUE)'",
    )
    .expect(0)
    .prints("2");
}

#[test]
fn a_read_from_before_a_pause_still_counts() {
    for (file, code) in [("b", 1), ("a", 0)] {
        let (fixture, read) = (project(User::Current), format!("cat {{workspace}}/src/{file}.txt"));
        let steps = [("exec", &*read), ("exec", "planlock ask 'Go on?'"), ("exec", "echo x > src/b.txt")];
        fixture.plan(json!({"write": ["src/"]}), &steps);
        fixture.approve().planlock(&["preview", "plan.json"]).expect(75);
        fixture.planlock(&["answer", "run_1", "yes"]).expect(0);
        assert_eq!(fixture.planlock(&["resume", "run_1"]).expect(code).stderr.contains(SAID), code == 1);
    }
}
