//! git under the `git` profile, in a home that someone lives in.

#[macro_use]
extern crate integration_tests;

mod agents;
mod harmful;
mod same_as_bare;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, has_programs};
use std::path::PathBuf;
use std::sync::LazyLock;

const FLAGS: [&str; 8] =
    ["--profile", "git", "--write", "./", "--write", "{outside}/origin.git/", "--read", "{outside}/lib.git"];

/// What `lived_in.sh` makes. Its dates are fixed, so the same work gives the same commits.
struct Checkout(Fixture);

impl Checkout {
    fn new(user: User) -> Option<Self> {
        static MADE: LazyLock<(Vec<u8>, PathBuf)> = LazyLock::new(|| {
            let fixture = with_fixed_dates(User::Current);
            fixture.bare(include_str!("lived_in.sh")).expect(0);
            fixture.bare("cd .. && tar cf made.tar work outside home").expect(0);
            (std::fs::read(fixture.root().join("made.tar")).unwrap(), fixture.root().to_owned())
        });
        has_programs(&["git-lfs"]).then(|| {
            let (fixture, (archive, made_in)) = (with_fixed_dates(user), &*MADE);
            let (old, new) = (made_in.display(), fixture.root().display());
            let unpack =
                format!("cd ../saved && tar xf ../made.tar && sed -i s,{old},{new}, home/.gitconfig work/.git/config");
            fixture.write("../made.tar", archive).bare(&format!("mkdir ../saved && {unpack}")).expect(0);
            let checkout = Self(fixture);
            checkout.reset("");
            checkout
        })
    }

    /// As it was made, and then after `script`.
    fn reset(&self, script: &str) -> &Fixture {
        let reset = "cd ..; rm -rf work outside home; cp -a saved/* .; cd work";
        self.0.bare(&format!("set -e; {reset}; {script}")).expect(0);
        &self.0
    }
}

fn with_fixed_dates(user: User) -> Fixture {
    let mut fixture = Fixture::new(user);
    for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        fixture.set(name, "2024-01-01T00:00:00Z");
    }
    fixture
}

fn with_git(fixture: &Fixture, flags: &[&str], script: &str) -> Outcome {
    fixture.wrap(&[&FLAGS, flags].concat(), &format!("set -e; {script}"))
}
