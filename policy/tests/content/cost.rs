//! Large files. A comparison that is not close to linear runs out of work, and then fails with another line.

use crate::{adds, entries, review};
use policy::report::Check;

/// Enough that comparing each entry with each would run out of work.
const MANY: usize = 12_000;

/// A file's path, its text around `@`, an entry with `#` for its number, the entry narrowed, and one that widens.
type Large<'a> = (&'a str, &'a str, &'a str, &'a str, &'a str);

const POLICY: &str = r#"{"Statement":[@]}"#;
const ROLE: &str = r#"{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","rules":[@]}"#;
const EGRESS: &str = r#"{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","spec":{"egress":[@]}}"#;

#[rustfmt::skip]
const FILES: [Large; 11] = [
    ("statements.json", POLICY, r#"{"Effect":"Allow","Action":"s3:Get*","Resource":"arn:aws:s3:*:*:b#/*"}"#, r#"{"Effect":"Allow","Action":"s3:GetObject","Resource":"arn:aws:s3:r:1:b#/x"}"#, r#"{"Effect":"Allow","Action":"a","Resource":"*"}"#),
    ("conditions.json", POLICY, r#"{"Effect":"Allow","Action":"*","Condition":{"StringLike":{"k":"v#/*"}}}"#, r#"{"Effect":"Allow","Action":"a","Condition":{"StringLike":{"k":"v#/x"}}}"#, r#"{"Effect":"Allow","Action":"a"}"#),
    ("resources.json", r#"{"Statement":{"Effect":"Allow","Action":"a","Resource":[@]}}"#, r#""b#/*""#, r#""b#/x""#, r#""c""#),
    ("rules.json", ROLE, r#"{"apiGroups":[""],"resources":["r#"],"verbs":["get","list"]}"#, r#"{"apiGroups":[""],"resources":["r#"],"verbs":["get"]}"#, r#"{"nonResourceURLs":["/"],"verbs":["get"]}"#),
    ("subjects.json", r#"{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"RoleBinding","subjects":[@]}"#, r#"{"name":"u#"}"#, r#"{"name":"u#","apiGroup":""}"#, r#"{"name":"x"}"#),
    ("containers.json", r#"{"kind":"Pod","spec":{"containers":[@]}}"#, r#"{"name":"c#"}"#, r#"{"name":"c#","image":"i"}"#, r#"{"name":"x","ports":[{"hostPort":1}]}"#),
    ("addresses.json", EGRESS, r#"{"to":[{"ipBlock":{"cidr":"fd00:%::/48"}}],"ports":[{"port":#}]}"#, r#"{"to":[{"ipBlock":{"cidr":"fd00:%::/64"}}],"ports":[{"port":#}]}"#, "{}"),
    ("pods.json", EGRESS, r#"{"to":[{"podSelector":{"matchLabels":{"a":"p#"}}}]}"#, r#"{"to":[{"podSelector":{"matchLabels":{"a":"p#","b":"c"}}}]}"#, "{}"),
    ("api.json", r#"{"openapi":"3","security":[{"o":["s"]}],"paths":{@}}"#, r#""/p#":{"get":{}}"#, r#""/p#":{"get":{"security":[{"o":["s"]}]}}"#, r#""/x":{"get":{"security":[{"o":["t"]}]}}"#),
    (".github/workflows/a.yml", "jobs: {@}", "a#: {permissions: {issues: write}}", "b#: {permissions: {issues: read}}", "x: {permissions: write-all}"),
    ("egress/a.json", "[@]", r#""*.d#.example""#, r#""a.d#.example""#, r#""x.example""#),
];

fn repeat(entry: &str) -> String {
    let numbered = |n: usize| entry.replace('#', &n.to_string()).replace('%', &format!("{n:x}"));
    (1..=MANY).map(numbered).collect::<Vec<_>>().join(",")
}

#[test]
fn one_widening_is_found_among_many_narrowed_entries() {
    for (path, frame, entry, narrowed, wider) in FILES {
        let before = frame.replace('@', &repeat(entry));
        let after = frame.replace('@', &format!("{},{wider}", repeat(narrowed)));
        let found = adds(&[(path, Some(&before), Some(&after))]);
        assert!(
            matches!(&found[..], [one] if !one.contains("much") && !one.contains("unreadable")),
            "{path}: {found:?}"
        );
    }
}

#[test]
fn many_additions_can_be_declared() {
    let hosts = format!("[{}]", repeat(r#""h#.example""#));
    let files = [("egress/a.json", None, Some(hosts.as_str()))];
    let declared = entries(&review(&files, &[]).0);
    assert_eq!(declared.len(), MANY);
    assert!(!review(&files, &declared).0.iter().any(Check::has_failed));
}

#[test]
fn a_comparison_that_runs_out_of_work_fails() {
    let policy = |resource: String| {
        POLICY.replace('@', &format!(r#"{{"Effect":"Allow","Action":"a","Resource":"{resource}b"}}"#))
    };
    let (before, after) = (policy(format!("*{}", "a".repeat(20_000))), policy("a".repeat(40_000)));
    assert_eq!(adds(&[("a.json", Some(&before), Some(&after))]), ["too much to compare"]);
}
