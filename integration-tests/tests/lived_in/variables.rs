//! What a step gets of its user's variables and settings, and what is said of the rest.

use super::{project, with_toolchains};
use integration_tests::{User, as_each_user, has_programs, in_own_network, rule};
use serde_json::json;

#[test]
fn harmless_variables_are_passed_in_and_secrets_are_not() {
    as_each_user(|user| {
        let mut fixture = project(user, &[]);
        let passed = ["CI", "SHELL", "USER", "LOGNAME", "DO_NOT_TRACK", "NEXT_TELEMETRY_DISABLED", "LC_PAPER"];
        for name in passed.into_iter().chain(["API_TOKEN", "LC_PASSWORD", "DATABASE_URL"]) {
            fixture.set(name, "decoy");
        }
        let listed = fixture.planlock(&["wrap", "--", "env"]);
        let mut names: Vec<&str> = listed.stdout.lines().filter_map(|line| line.strip_suffix("=decoy")).collect();
        names.sort_by_key(|name| passed.iter().position(|known| known == name));
        assert_eq!((&names[..], listed.stderr.as_str()), (&passed[..], ""));
    });
}

#[test]
fn a_withheld_variable_that_matters_is_named_and_the_hint_passes_it() {
    let mut fixture = project(User::Current, &[("check.sh", "#!/bin/sh\necho \"mode $APP_MODE$API_TOKEN\"")]);
    fixture.set("APP_MODE", "strict").set("API_TOKEN", "decoy").set("CARGO_TARGET_DIR", "out").set("OTHER", "1");
    let outcome = fixture.wrap(&[], "./check.sh");
    outcome.expect(0).prints("mode").says("use --env APP_MODE").says("as a possible secret: API_TOKEN");
    assert!(!outcome.stderr.contains("CARGO") && !outcome.stderr.contains("--env API_TOKEN"), "{outcome}");
    assert!(outcome.report["review"].to_string().contains("not passed in: CARGO_TARGET_DIR, OTHER"), "{outcome}");

    let followed = fixture.wrap(&["--env", "APP_MODE"], "./check.sh");
    assert!(!followed.prints("mode strict").stderr.contains("APP_MODE"), "{followed}");
    fixture.wrap(&["--profile", "rust"], "true").says("use --env CARGO_TARGET_DIR");
    fixture.run_plan(json!({}), &[("exec", "./check.sh")]).expect(0).says("to pass APP_MODE, list it in scope.env");
}

#[test]
fn the_users_options_stay_beside_a_profiles_unless_they_hold_a_secret() {
    let mut fixture = project(User::Current, &[]);
    fixture.set("MAVEN_OPTS", "-Xmx1g").set("GRADLE_OPTS", "-Dhttp.proxyPassword=decoy");
    let outcome = fixture.wrap(&["--profile", "java"], "env | grep _OPTS=");
    outcome.says("MAVEN_OPTS=-Xmx1g -Dmaven.repo.local=").says("use --env GRADLE_OPTS");
    assert!(!outcome.stdout.contains("decoy"), "{outcome}");
}

const REGISTRY: &str = "const { readFileSync: read } = require('fs'), pem = read(process.argv[2]);
    require('https').createServer({ key: pem, cert: pem }, (_, reply) => reply.end('{}')).listen(4873, '127.0.0.1')";

#[test]
fn npm_trusts_an_authority_that_only_its_settings_name() {
    if !has_programs(&["npm", "openssl"]) {
        return;
    }
    in_own_network(&[], &[], || {
        let fixture = with_toolchains(&[("registry.js", REGISTRY), ("{home}/certs/private", "decoy")]);
        let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem \
            -addext subjectAltName=IP:127.0.0.1 -out cert.pem && cat key.pem cert.pem | tee both.pem > {home}/certs/ca.pem";
        fixture.bare(make).expect(0);
        let ping = "node registry.js both.pem & until curl -sk https://127.0.0.1:4873 >&2; do sleep 0.1; done
            npm ping --registry https://127.0.0.1:4873 --fetch-retries 0; status=$?; kill $!; exit $status";
        fixture.wrap(&["--profile", "node"], ping).expect(1).says("self-signed certificate");
        for (settings, file) in [("{home}/.npmrc", "~/certs/ca.pem"), (".npmrc", "{home}/certs/ca.pem")] {
            fixture.write(fixture.fill(settings), fixture.fill(&format!("cafile={file}\n")));
            fixture.wrap(&["--profile", "node"], ping).expect(0).says("PONG");
        }
        // A step can write such settings, so they open nothing but certificates.
        fixture.bare("grep -c 'PRIVATE KEY' {home}/certs/ca.pem").prints("2");
        fixture.wrap(&["--profile", "node"], "grep -c 'PRIVATE KEY' {home}/certs/ca.pem").prints("0");
        fixture.write(".npmrc", fixture.fill("cafile={home}/certs/private\n"));
        fixture.wrap(&["--profile", "node"], "cat {home}/certs/private").stopped("read", "/private", rule::READ_SCOPE);
    });
}
