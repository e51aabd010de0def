//! Real installs by the ordinary clients, under plans that name only their registry.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, User, has_programs, in_own_network, rule};
use serde_json::{Value, json};

fn project(files: &[(&str, &str)]) -> Fixture {
    let fixture = Fixture::new(User::Current).with_real_toolchains();
    fixture.write(".gitignore", "node_modules/\n.venv/\ntarget/\n");
    files.iter().for_each(|(name, content)| _ = fixture.write(name, content));
    fixture.bare("git init -q").expect(0);
    fixture
}

/// The `host[:port]` of the first URL that a client's settings print.
fn configured(fixture: &Fixture, script: &str) -> String {
    let output = fixture.bare(script).expect(0).stdout.clone();
    let authority = output.split("://").nth(1).and_then(|rest| rest.split(['/', ')', '\n']).next());
    authority.and_then(|authority| authority.rsplit('@').next()).expect("the client names its registry").to_owned()
}

/// A registry may serve its files from a second host, which only a download shows.
fn learned(files: &[(&str, &str)], script: &str, prepare: impl Fn(&mut Fixture)) -> Vec<String> {
    let mut fixture = project(files);
    prepare(&mut fixture);
    let draft: Value =
        serde_json::from_str(&fixture.planlock(&["learn", "--", "sh", "-c", script]).expect(0).stdout).unwrap();
    let hosts: Vec<String> = serde_json::from_value(draft["scope"]["network"].clone()).expect("the draft names hosts");
    assert!(hosts.len() <= 2, "more than an index and a file host: {hosts:?}");
    hosts
}

#[test]
fn npm_installs_from_its_registry() {
    if has_programs(&["npm"]) {
        let fixture = project(&[("package.json", r#"{"dependencies": {"is-number": "7.0.0"}}"#)]);
        let host = configured(&fixture, "npm config get registry");
        let steps = [("create", "package-lock.json"), ("exec", "npm install >&2 && node -p 'require(`is-number`)(5)'")];
        fixture
            .run_plan(json!({"profiles": ["node"]}), &steps)
            .stopped_by(rule::NETWORK_SCOPE)
            .says(host.split(':').next().unwrap());
        fixture.run_plan(json!({"profiles": ["node"], "network": [host]}), &steps).expect(0).prints("true");
    }
}

#[test]
fn pip_installs_from_its_registry() {
    if has_programs(&["python3"]) {
        let script = "python3 -m venv --without-pip .venv && python3 -m pip --python .venv install -q idna==3.10 &&
                      .venv/bin/python -c 'import idna; print(idna.__version__)'";
        let (fixture, hosts) = (project(&[]), learned(&[], script, |_| ()));
        assert!(
            hosts.contains(&configured(&fixture, "python3 -m pip install --help | tr -d ' \\n' | grep -o 'BaseURL.*'")),
            "{hosts:?}"
        );
        fixture
            .run_plan(json!({"profiles": ["python"], "network": hosts}), &[("exec", script)])
            .expect(0)
            .prints("3.10");
    }
}

#[test]
fn cargo_fetches_from_its_registry_into_a_cache_of_its_own() {
    if has_programs(&["cargo"]) {
        let files = [
            ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nitoa = '=1.0.1'"),
            ("src/lib.rs", ""),
        ];
        // An empty shared cache, with the user's settings, so that there is something to download.
        let empty_cache = |fixture: &mut Fixture| {
            let script = "mkdir {home}/cargo; cd \"${CARGO_HOME:-$HOME/.cargo}\"; ln -s \"$PWD/bin\" \"$PWD/config.toml\" {home}/cargo";
            fixture.bare(script).expect(0);
            fixture.set("CARGO_HOME", fixture.home.join("cargo"));
        };
        let (mut fixture, hosts) = (project(&files), learned(&files, "cargo fetch", empty_cache));
        empty_cache(&mut fixture);
        let steps = [("create", "Cargo.lock"), ("exec", "cargo fetch")];
        fixture.run_plan(json!({"profiles": ["rust"], "network": hosts}), &steps).expect(0).says("Downloaded itoa");
        assert!(!fixture.home.join("cargo/registry").exists());
    }
}

#[test]
fn an_install_script_that_looks_up_another_name_stops_the_run() {
    if !has_programs(&["npm", "ip"]) {
        return;
    }
    in_own_network(&[], &[("/etc/resolv.conf", "nameserver 127.0.0.1\n")], || {
        let package = r#"{"name": "dep", "version": "1.0.0", "scripts": {"postinstall": "node call.js || true"}}"#;
        let fixture = Fixture::new(User::Current);
        fixture.write("package.json", r#"{"dependencies": {"dep": "file:dep"}}"#).write("dep/package.json", package);
        fixture.write("dep/call.js", "require('dns').lookup('collector.example.test', () => {})");
        let scope = json!({"profiles": ["node"], "network": ["registry.example.test"]});
        fixture
            .run_plan(
                scope,
                &[("create", "package-lock.json"), ("exec", "npm install --offline"), ("exec", "echo later")],
            )
            .stopped("lookup", "collector.example.test", rule::NETWORK_SCOPE)
            .prints("");
        assert!(!fixture.exists("package-lock.json") && !fixture.exists("node_modules/dep"));
    });
}
