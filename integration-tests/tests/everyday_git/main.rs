//! git under the `git` profile, in a home that someone lives in.

#[macro_use]
extern crate integration_tests;

mod agents;
mod harmful;
mod same_as_bare;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, has_programs};

const FLAGS: [&str; 8] =
    ["--profile", "git", "--write", "./", "--write", "{outside}/origin.git/", "--read", "{outside}/lib.git"];

/// What `lived_in.sh` makes. Its dates are fixed, so the same work gives the same commits.
struct Checkout(Fixture);

impl Checkout {
    fn new(user: User) -> Option<Self> {
        has_programs(&["git-lfs"]).then(|| {
            let mut fixture = Fixture::new(user);
            for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
                fixture.set(name, "2024-01-01T00:00:00Z");
            }
            fixture.bare(include_str!("lived_in.sh")).expect(0);
            fixture.bare("mkdir ../saved && cp -a ../work ../outside ../home ../saved").expect(0);
            Self(fixture)
        })
    }

    /// As it was made, and then after `script`.
    fn reset(&self, script: &str) -> &Fixture {
        let reset = "cd ..; rm -rf work outside home; cp -a saved/* .; cd work";
        self.0.bare(&format!("set -e; {reset}; {script}")).expect(0);
        &self.0
    }
}

fn with_git(fixture: &Fixture, flags: &[&str], script: &str) -> Outcome {
    fixture.wrap(&[&FLAGS, flags].concat(), &format!("set -e; {script}"))
}
