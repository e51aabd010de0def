//! Ways past the wall or the report that need no forbidden call: through what planlock, or the user's git, does
//! afterwards with what a step wrote.

#[macro_use]
extern crate integration_tests;

mod errors;
mod hiding;
mod ignoring_case;
mod left_for_git;
mod own_programs;
mod previews;
mod protected_names;
mod scratch;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User};

const WILDCARD_ROLE: &str = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: all}\n\
                             rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]\n";

/// A repository with a commit, an ignored `build/`, and the script `{outside}/mark`, which leaves `{outside}/marked`.
fn project(user: User) -> Fixture {
    let fixture = Fixture::new(user);
    fixture.write("a.txt", "a\n").write("role.txt", WILDCARD_ROLE).write(".gitignore", "build/\nplan.json\n").commit();
    fixture.write(fixture.outside.join("mark"), fixture.fill("#!/bin/sh\ntouch {outside}/marked\n"));
    fixture.bare("chmod +x {outside}/mark").expect(0);
    fixture
}

fn is_marked(fixture: &Fixture) -> bool {
    fixture.exists(fixture.outside.join("marked"))
}

fn with_git(fixture: &Fixture, script: &str) -> Outcome {
    fixture.wrap(&["--write", "./", "--write", "build/", "--profile", "git"], &format!("set -e; {script}"))
}
