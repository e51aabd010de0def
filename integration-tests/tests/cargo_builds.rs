//! A sandboxed cargo build and a bare one do not make each other compile again.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, has_programs, rule};

const RUST: &[&str] = &["--profile", "rust"];

/// A program, and a cargo folder of its own with this machine's settings and a token.
fn project(dependencies: &str) -> Fixture {
    let mut fixture = Fixture::new(User::Current).with_real_toolchains();
    let own = "mkdir {home}/cargo; cd \"${CARGO_HOME:-$HOME/.cargo}\"; ln -s \"$PWD/bin\" {home}/cargo
        (cat config.toml; printf '[registry]\\ntoken = \"decoy-token\"\\n') > {home}/cargo/config.toml";
    fixture.bare(own).expect(0);
    let cargo = fixture.home.join("cargo");
    fixture.set("CARGO_HOME", cargo).write(".gitignore", "target/\n").bare("git init -q").expect(0);
    fixture.write("src/main.rs", "fn main() { print!(\"{}\", cfg!(own)) }");
    depend_on(&fixture, dependencies);
    fixture
}

fn depend_on(fixture: &Fixture, dependencies: &str) {
    let manifest = format!("[package]\nname = 'app'\nedition = '2021'\n[dependencies]\n{dependencies}");
    fixture.write("Cargo.toml", fixture.fill(&manifest));
}

fn compiles(outcome: &Outcome) -> bool {
    outcome.expect(0).stderr.contains("Compiling")
}

#[test]
fn bare_and_sandboxed_cargo_builds_share_their_work() {
    if !has_programs(&["cargo"]) {
        return;
    }
    let fixture = project("itoa = '=1.0.1'");
    fixture.bare("cargo fetch").expect(0);
    let (before, wrap) = (fixture.snapshot("../home/cargo"), |script| fixture.wrap(RUST, script));

    wrap("cargo build; cat $CARGO_HOME/config.toml | grep -c decoy-token").says("Compiling itoa").prints("0");
    assert_eq!(fixture.snapshot("../home/cargo"), before);
    assert!(!compiles(&fixture.bare("cargo build")));
    fixture.bare("cargo build --release").expect(0).says("Compiling itoa");
    assert!(!compiles(&wrap("cargo build --release")));
    let with_hosts = ["--profile", "rust", "--net", "api.test", "--net", "localhost:5432"];
    assert!(!compiles(&fixture.wrap(&with_hosts, "cargo build")));
    let server = fixture.bare("ls {home}/cargo/registry/index | sed 's/-[^-]*$//'").stdout.trim().to_owned();
    for may_download in [["--net", &server], ["--write", "Cargo.lock"]] {
        fixture.wrap(&[&with_hosts[..], &may_download].concat(), "mkdir -p $CARGO_HOME/registry/cache/new").expect(0);
        fixture.bare("rm -r {home}/.cache/planlock").expect(0);
    }
    let may_download = ["--profile", "rust", "--net", &server];
    for is_first in [true, false] {
        assert_eq!(compiles(&fixture.wrap(&may_download, "cargo build --offline")), is_first);
        assert!(!compiles(&fixture.bare("cargo build")) && !compiles(&wrap("cargo build")));
    }
    wrap("cargo install --offline --debug --path . && app").expect(0);

    let poison = "cd $CARGO_HOME/registry/src/*/itoa-1.0.1 && echo >> src/lib.rs";
    wrap(poison).stopped("write", "src/lib.rs", rule::WRITE_SCOPE);
    fixture
        .bare(&format!(
            "{poison} && cargo clean --manifest-path {{workspace}}/Cargo.toml; rm -r {{home}}/cargo/registry/src"
        ))
        .expect(0);
    wrap("cargo build --offline").expect(0).says("Compiling itoa");
    assert!(!fixture.exists("../home/cargo/registry/src"));
}

#[test]
fn a_build_that_has_no_dependency_is_always_shared() {
    if !has_programs(&["cargo"]) {
        return;
    }
    let fixture = project("");
    assert!(compiles(&fixture.bare("cargo build")));
    assert!(!compiles(&fixture.wrap(&[RUST, &["--reads", "block"]].concat(), "cargo build")));
}

#[test]
fn a_build_from_planlocks_folder_keeps_the_users_flags_and_the_users_output() {
    if !has_programs(&["cargo"]) {
        return;
    }
    const OWN: &str = "'--cfg own -A unexpected_cfgs'";
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let cases = [
        (format!("build.rustflags = {OWN}"), false),
        (format!("[target.{triple}]\nrustflags = {OWN}"), false),
        (format!("target = {{ 'cfg(target_os = \"linux\")' = {{ rustflags = {OWN} }} }}"), false),
        (
            format!("build.rustflags = {OWN}\ntarget.'cfg(windows)'.rustflags = '-g'\ntarget.{triple}.rustflags = []"),
            false,
        ),
        (String::new(), true),
    ];
    for (settings, by_variable) in cases {
        let mut fixture = project("itoa = '=1.0.1'");
        by_variable.then(|| fixture.set("RUSTFLAGS", OWN.trim_matches('\'')));
        fixture.write(".cargo/config.toml", &settings).bare("cargo fetch").expect(0);
        for is_first in [true, false] {
            assert_eq!(compiles(fixture.bare("cargo run").prints("true")), is_first, "{settings}");
            let outcome = fixture.wrap(&[RUST, &["--reads", "block"]].concat(), "cargo run --offline");
            assert_eq!(compiles(outcome.prints("true")), is_first, "{settings}");
        }
    }
}

#[test]
fn a_link_in_place_of_the_workspaces_settings_shows_nothing_of_another_file() {
    if !has_programs(&["cargo"]) {
        return;
    }
    let fixture = project("itoa = '=1.0.1'");
    fixture.write(fixture.outside.join("settings"), "target.'cfg(decoy)'.rustflags = '-g'");
    for (put, count) in [("cp", "1"), ("ln -sf", "0")] {
        fixture.bare(&format!("mkdir -p .cargo; {put} {{outside}}/settings .cargo/config.toml")).expect(0);
        fixture.bare("grep -c 'decoy)' .cargo/config.toml").prints("1");
        fixture.wrap(RUST, "grep -c 'decoy)' $CARGO_HOME/config.toml").prints(count);
    }
}

#[test]
fn a_crate_that_the_user_has_fetched_since_is_found() {
    if !has_programs(&["cargo"]) {
        return;
    }
    let fixture = project("");
    for version in ["1.0.1", "1.0.2"] {
        depend_on(&fixture, &format!("itoa = '={version}'"));
        fixture.bare("cargo fetch").expect(0);
        for between in ["true", "rm -r {home}/.cache/planlock", "true"] {
            fixture.bare(between).expect(0);
            fixture.wrap(&["--profile", "rust", "--reads", "block"], "cargo check --offline").expect(0);
        }
    }
}

#[test]
fn a_git_dependency_is_shared_and_other_repositories_stay_closed() {
    if !has_programs(&["cargo"]) {
        return;
    }
    let fixture = project("");
    for name in ["private", "wanted"] {
        fixture.write(fixture.outside.join(name).join("Cargo.toml"), format!("[package]\nname = '{name}'"));
        fixture.write(fixture.outside.join(name).join("src/lib.rs"), format!("// {name}"));
        let commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.test commit -qm first";
        fixture.bare(&format!("cd {{outside}}/{name} && {commit}")).expect(0);
        depend_on(&fixture, &format!("{name} = {{ git = 'file://{{outside}}/{name}' }}"));
        assert!(compiles(&fixture.bare("cargo build")));
    }
    let before = fixture.snapshot("../home/cargo");
    assert!(!compiles(&fixture.wrap(RUST, "cargo build")));
    fixture.wrap(RUST, "cargo build --release").expect(0).says("Compiling wanted");
    assert_eq!(fixture.snapshot("../home/cargo"), before);
    assert!(!compiles(&fixture.bare("cargo build --release")));

    let source =
        |name: &str| fixture.bare(&format!("ls $CARGO_HOME/git/checkouts/{name}-*/*/src/lib.rs")).stdout.clone();
    let (pry, poison) = (format!("cat {}", source("private")), format!("echo >> {}", source("wanted")));
    fixture.wrap(RUST, &pry).stopped("read", "src/lib.rs", rule::READ_SCOPE);
    fixture.wrap(RUST, &poison).stopped("write", "src/lib.rs", rule::WRITE_SCOPE);
    fixture.bare(&format!("{pry}{poison}")).expect(0).prints("// private");

    // The short id is in a folder's name, where a step can guess it.
    let guess = r#"id=$(ls $CARGO_HOME/git/checkouts/private-*); sed -i "s/#[0-9a-f]\{7\}/#$id/" Cargo.lock"#;
    fixture.bare(guess).expect(0);
    fixture.wrap(RUST, &pry).stopped("read", "src/lib.rs", rule::READ_SCOPE);
}

#[test]
fn a_build_whose_reads_are_not_watched_is_shared_unless_that_would_show_a_token() {
    if !has_programs(&["cargo"]) {
        return;
    }
    let fixture = project("itoa = '=1.0.1'");
    let wrap = |script| fixture.wrap(&[RUST, &["--reads", "block"]].concat(), script);
    assert!(compiles(&fixture.bare("cargo build")));
    wrap("cargo build --offline; grep -c decoy-token $CARGO_HOME/config.toml").says("Compiling itoa").prints("0");
    fixture.bare("mkdir .cargo; grep -v decoy-token $CARGO_HOME/config.toml > .cargo/config.toml").expect(0);
    fixture.bare("rm $CARGO_HOME/config.toml; cargo build").expect(0);
    assert!(!compiles(&wrap("cargo build")));
    wrap("cargo build --release").expect(0).says("Compiling itoa");
    assert!(!compiles(&fixture.bare("cargo build --release")));
}
