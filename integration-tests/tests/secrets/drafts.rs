//! What `learn` and `check` make of secrets and rules, and which changes to them are widening.

use crate::filled;
use integration_tests::{Fixture, KeyedHost, User};
use serde_json::{Value, json};

fn learn(fixture: &Fixture, flags: &[&str], script: &str) -> Value {
    let learned =
        fixture.planlock(&[&["learn", "-o", "plan.json"], flags, &["--", "sh", "-c", &filled(script)]].concat());
    let plan: Value = serde_json::from_str(&fixture.read("plan.json")).unwrap();
    fixture.approve().planlock(&["run", "plan.json"]).expect(0).prints(learned.expect(0).stdout.trim_end());
    plan["scope"].clone()
}

#[test]
fn learn_drafts_rules_that_pass() {
    KeyedHost::serve(|host| {
        crate::git::repositories(host);
        let script =
            "set -e; {curl} {host}/whoami; {curl} -d x {host}/v1/jobs/$$/cancel; curl -sS https://api.test/hello
            git push -q origin HEAD:agent/$(git ls-remote origin | grep -c nothing || true)";
        let scope = learn(&crate::git::clone(host, User::Current), &["--secret", "KEY@api.test"], script);
        assert_eq!(scope["secrets"], json!([{"env": "KEY", "hosts": ["api.test"]}]));
        let rules = [
            "read-only api.test:443",
            "POST api.test:8443/v1/jobs/*/cancel",
            "git-push api.test:8443/git/org/repo refs/heads/agent/0",
            "read-only api.test:8443",
        ];
        assert_eq!(scope["http"], json!(rules));
    });
}

#[test]
fn learn_leaves_alone_what_it_could_not_open() {
    KeyedHost::serve(|host| {
        let fixture = host.client(User::Current);
        fixture.write("own.pem", host.far.files.read("ca.pem"));
        let script = "set -e; curl -sS https://api.test/hello; curl -sS --cacert own.pem https://cdn.test:8443/public
            curl -sSk https://wrong.test:8443/public; bash -c 'head -1 < /dev/tcp/cdn.test/7'";
        assert_eq!(learn(&fixture, &[], script)["http"], json!(["read-only api.test"]));
    });
}

#[test]
fn check_suggests_a_secret_and_calls_a_looser_rule_widening() {
    let fixture = Fixture::new(User::Current);
    let check = |scope: Value| {
        fixture.plan(scope, &[("exec", "true")]);
        fixture.planlock(&["check", "plan.json"])
    };
    check(json!({"network": ["api.test"], "env": ["MODEL_API_KEY"]})).expect(0).says("move it to scope.secrets");
    let secrets = json!([{"env": "MODEL_API_KEY", "hosts": ["api.test"]}]);
    let with = |secrets: &Value, rules: &[&str]| json!({"network": ["api.test"], "secrets": secrets, "http": rules});
    check(with(&secrets, &["POST api.test/v1/*"])).expect(0).says("+ scope.secrets: MODEL_API_KEY@api.test");
    fixture.approve();
    check(with(&secrets, &["POST api.test/v1/messages"])).expect(0);
    check(with(&secrets, &["POST api.test/v1/**"])).expect(77).says("new request allowed: POST api.test/v1/**");
    check(with(&secrets, &[])).expect(77).says("api.test is no longer held to rules");
    check(with(&json!([]), &["POST api.test/v1/*"])).expect(77).says("api.test would take any credential");
}
