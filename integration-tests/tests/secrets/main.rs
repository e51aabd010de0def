//! Secrets that a step can use and never see, and rules for what it may ask of a host.

#[macro_use]
extern crate integration_tests;

mod clients;
mod drafts;
mod foreign_keys;
mod git;
mod protocols;
mod rules;
mod values;

use integration_tests::harness::main;
use integration_tests::{Fixture, KEY, KeyedHost, Outcome};

const HOST: &str = "https://api.test:8443";
const SIGNED_IN: &str = r#"curl -sS -H "Authorization: Bearer $KEY""#;
const GRANTED: [&str; 4] = ["--net", "api.test:8443", "--secret", "KEY@api.test"];

/// With the secret for `api.test`. In a script, `{host}` is its URL and `{curl}` a curl that signs in.
fn wrap(fixture: &Fixture, flags: &[&str], script: &str) -> Outcome {
    let outcome = fixture.wrap(&[&GRANTED, flags].concat(), &filled(script));
    assert!(!format!("{}{}{}", outcome.stdout, outcome.stderr, outcome.report).contains(KEY), "{outcome}");
    outcome
}

fn filled(script: &str) -> String {
    script.replace("{host}", HOST).replace("{curl}", SIGNED_IN)
}

fn rules<'a>(rules: &[&'a str]) -> Vec<&'a str> {
    rules.iter().flat_map(|rule| ["--http", rule]).collect()
}

/// The script reaches the host with no sandbox. Under these flags it is stopped, and nothing of it arrives.
#[track_caller]
fn is_stopped(host: &KeyedHost<'_>, fixture: &Fixture, flags: &[&str], script: &str, rule: &str) -> Outcome {
    host.take_requests();
    let outcome = wrap(fixture, flags, &format!("{script} || true"));
    assert_eq!(outcome.stopped_by(rule).report["invariants"]["network_scope_cannot_widen"]["status"], "fail");
    assert_eq!(host.take_requests(), "", "{outcome}");
    let bare = fixture.bare(&filled(script));
    assert_ne!(host.take_requests(), "", "{bare}");
    outcome
}

/// Sends these bytes over TLS, and prints the answer's first line.
fn raw(bytes: &str) -> String {
    format!(
        "python3 -c 'import socket, ssl, sys\n\
         s = ssl.create_default_context().wrap_socket(socket.create_connection((\"api.test\", 8443)), server_hostname=\"api.test\")\n\
         s.settimeout(5); s.sendall(b\"{bytes}\"); print(s.recv(999).split(b\"\\r\")[0].decode())'"
    )
}
