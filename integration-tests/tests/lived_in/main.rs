//! A user's own machine: variables, version managers, certificates and monorepos, as root and unprivileged.

#[macro_use]
extern crate integration_tests;

mod auto;
mod habits;
mod monorepos;
mod programs;
mod runtimes;
mod variables;

use integration_tests::harness::main;
use integration_tests::{Fixture, User};

/// A repository under the home folder. A file that starts with `#!` is executable.
fn project(user: User, files: &[(&str, &str)]) -> Fixture {
    let mut fixture = Fixture::new(user);
    fixture.workspace = fixture.home.join("code/app");
    fixture.write(".gitignore", "target/\nnode_modules/\nvendor/\n.venv/\n.env\n*.local\n");
    for (name, content) in files {
        fixture.write(fixture.fill(name), fixture.fill(content));
        if content.starts_with("#!") {
            fixture.bare(&format!("chmod +x {name}")).expect(0);
        }
    }
    fixture.commit();
    fixture
}

/// The same, with the toolchains of whoever runs the tests.
fn with_toolchains(files: &[(&str, &str)]) -> Fixture {
    let mut fixture = project(User::Current, files);
    let home = std::env::home_dir().unwrap();
    for (name, default) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
        fixture.set(name, std::env::var_os(name).map_or_else(|| home.join(default), Into::into));
    }
    fixture.set("PATH", std::env::var_os("PATH").unwrap());
    fixture
}
