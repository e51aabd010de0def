//! A preview runs the previewed code, and a merge delivers all of it.

#[macro_use]
extern crate integration_tests;

mod branches;
mod dependencies;
mod large;
mod merging;
mod real_reads;
mod uncommitted;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User};
use serde_json::Value;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const WILDCARD_ROLE: &str = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: all}\n\
                             rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]\n";

/// A repository with `src/a.txt`, `src/b.txt` and `README`.
fn project(user: User) -> Fixture {
    let fixture = Fixture::new(user);
    fixture.write("src/a.txt", LINES).write("src/b.txt", "b\n").write("README", "read me\n");
    fixture.write(".gitignore", "plan.json\n*.bak\nbuild/\n.venv/\nnode_modules/\n__pycache__/\n").commit();
    fixture
}

fn preview(fixture: &Fixture, scope: Value, script: &str) -> Outcome {
    preview_with(fixture, &[], scope, script)
}

fn preview_with(fixture: &Fixture, flags: &[&str], scope: Value, script: &str) -> Outcome {
    fixture.plan(scope, &[("exec", &format!("set -e; {script}"))]);
    fixture.approve().reporting(&["preview", "plan.json"], flags)
}

fn merge(fixture: &Fixture) -> Outcome {
    fixture.planlock(&["merge", "run_1"])
}
