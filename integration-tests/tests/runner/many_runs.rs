//! Runs that share a machine.

use integration_tests::{Fixture, Outcome, User, as_each_user, rule};
use std::io::{Read, Write};
use std::process::{Child, Stdio};

/// A run in `workspace` that has written `out/own`, and waits for a line before it runs `rest`.
fn waiting(fixture: &Fixture, workspace: &str, rest: &str) -> Child {
    fixture.write(format!("{workspace}/input"), workspace);
    let script = fixture.fill(&format!("cp input out/own; cp input $TMPDIR/own; echo ready; read line; {rest}"));
    let mut command = fixture.planlock_command();
    command.args(["--workspace", workspace, "wrap", "--write", "out/", "sh", "-c", &script]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
    child
}

fn finish(mut child: Child) -> Outcome {
    child.stdin.as_mut().unwrap().write_all(b"go\n").unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_stopped_run_leaves_its_neighbours_alone() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let start = |kind: &str, rest: &str| -> Vec<(String, Child)> {
            let names = (0..6).map(|number| format!("{kind}{number}"));
            names.map(|name| (name.clone(), waiting(&fixture, &name, rest))).collect()
        };
        let (honest, prying) = (start("honest", "cat $TMPDIR/own"), start("prying", "cat ../honest0/out/own"));
        for (name, run) in prying {
            finish(run).stopped_by(rule::READ_SCOPE).prints("");
            assert!(!fixture.exists(format!("{name}/out")));
        }
        for (name, run) in honest {
            finish(run).expect(0).prints(&name);
            assert_eq!(fixture.read(format!("{name}/out/own")), name);
            assert_eq!(fixture.planlock(&["--workspace", &name, "runs"]).stdout.lines().count(), 2);
        }
    });
}

#[test]
fn a_second_run_in_one_workspace_is_refused() {
    let fixture = Fixture::new(User::Current);
    let first = waiting(&fixture, ".", "echo done");
    fixture.bare("ln -s {workspace} {outside}/alias").expect(0);
    for second in [&["wrap", "echo", "ran"][..], &["--workspace", "{outside}/alias", "wrap", "echo", "ran"], &["prune"]]
    {
        fixture.planlock(second).expect(2).prints("").says("another planlock run is active in this workspace");
    }
    fixture.planlock(&["runs"]).expect(0).says("running");
    finish(first).expect(0).prints("done");
    fixture.wrap(&[], "true").expect(0);
}
