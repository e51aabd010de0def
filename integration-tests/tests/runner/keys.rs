//! Throw-away SSH keys, and a repository that trusts one of them.

use integration_tests::{Fixture, User};
use serde_json::{Value, json};

/// A fixture with the keys `{outside}/trusted` and `{outside}/stranger`. `{outside}/signers` lists the first.
pub fn with_keys(user: User) -> Fixture {
    let fixture = Fixture::new(user);
    let script = "cd {outside} && for name in trusted stranger; do ssh-keygen -q -t ed25519 -N '' -f $name; done
        echo \"trusted@example.test $(cat trusted.pub)\" > signers";
    fixture.bare(script).expect(0);
    fixture
}

/// Signs `plan.json` as on another machine, so no local approval is left.
#[track_caller]
pub fn sign(fixture: &Fixture, key: &str) {
    let approve = format!(
        "env -u GITHUB_BASE_REF XDG_STATE_HOME={{home}}/elsewhere {} approve plan.json --yes --amend test --key {{outside}}/{key}",
        integration_tests::planlock().display()
    );
    fixture.bare(&approve).expect(0);
}

pub fn sign_plan(fixture: &Fixture, key: &str, scope: Value, command: &str) {
    fixture.plan(scope, &[("exec", command)]);
    sign(fixture, key);
}

/// A clone on the branch `change`. Its origin's `main` trusts the key `trusted`, and allows writes only to `out/`.
pub fn pull_request(user: User) -> Fixture {
    let fixture = with_keys(user);
    fixture.write("planlock.toml", "[ceiling]\nwrite = [\"out/\"]\n");
    fixture.write(".planlock/allowed_signers", fixture.read(fixture.outside.join("signers"))).commit();
    let script = "git clone -q --bare . {outside}/origin.git && git remote add origin {outside}/origin.git &&
        git fetch -q origin && git remote set-head origin main && git checkout -q -b change";
    fixture.bare(script).expect(0);
    fixture
}

pub fn no_scope() -> Value {
    json!({})
}
