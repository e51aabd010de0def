use crate::{AMEND, adds, entries, review};
use policy::content::{MAX_BYTES, Review};
use policy::report::Check;

const ROLE: &str = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, \
                    rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}";
const NOTHING: [&str; 0] = [];

#[test]
fn evidence_appears_only_for_checks_that_ran() {
    assert_eq!(review(&[], &[]), (vec![], vec![]));
    let mut review = Review::new(&[], &[], AMEND);
    review.file("a.png", "a.png", None, Some(b"\x89PNG\xff"));
    let (checks, lines) = review.finish();
    let evidence: Vec<String> = checks.into_iter().flat_map(|check| check.evidence).collect();
    assert_eq!(evidence[..2], ["no new OAuth scopes", "no RBAC role delta"]);
    assert!(lines.is_empty() && !evidence.iter().any(|line| line.contains("allow-list")));
}

#[test]
fn rules_watch_repository_paths_and_name_workspace_paths() {
    let mut review = Review::new(&["app/hosts".to_owned()], &[], AMEND);
    review.file("hosts", "app/hosts", None, Some(b"a.example"));
    review.file(".github/workflows/a.yml", "app/.github/workflows/a.yml", None, Some(b"permissions: write-all"));
    let files: Vec<String> = review.finish().0.into_iter().filter_map(|check| check.file).collect();
    assert_eq!(files, ["hosts"]);
}

#[test]
fn a_moved_document_is_judged_against_itself_and_a_copy_is_new() {
    let both = format!("kind: Service\n---\n{ROLE}");
    let source = ("a.yaml", Some(both.as_str()), Some("kind: Service"));
    let list = format!("kind: List\nitems: [{ROLE}]");
    assert_eq!(adds(&[source, ("b.yaml", None, Some(&list))]), NOTHING);
    assert_eq!(adds(&[source, ("b.yaml", None, Some(&list.replace("get", "get, list")))]), ["list pods"]);
    assert_eq!(adds(&[source, ("b.yaml", None, Some(ROLE)), ("c.yaml", None, Some(ROLE))]), ["get pods"]);
}

#[test]
fn a_declaration_covers_one_addition_to_one_file() {
    let declared = entries(&review(&[("egress/a", None, Some("a.example"))], &[]).0);
    for file in [("egress/b", None, Some("a.example")), ("egress/a", None, Some("a.example\nb.example"))] {
        assert_eq!(entries(&review(&[file], &declared).0).len(), 1);
    }
}

#[test]
fn odd_spellings_hide_nothing() {
    let escaped = ROLE.replace("rbac.authorization.k8s.io/v1", r#""\u0072bac.authorization.k8s.io/v1""#);
    let repeated_key = ROLE.replace("kind: Role", "kind: Service, x: .inf, kind: Role");
    for text in [escaped, repeated_key] {
        assert_eq!(adds(&[("a.yaml", None, Some(&text))]), ["get pods"]);
    }
}

#[test]
fn what_cannot_be_read_blocks_only_where_it_is_watched() {
    let template = "apiVersion: rbac.authorization.k8s.io/v1\n{{- if .Values.on }}\nkind: [Role\n";
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    let bomb = format!("a0: &a0 containers\n{aliases}");
    let nested = format!("containers: {}{}", "[".repeat(100_000), "]".repeat(100_000));
    for text in [template, &bomb, &nested, &" ".repeat(MAX_BYTES + 1)] {
        let (checks, lines) = review(&[("a.yaml", None, Some(text))], &[]);
        assert!(!checks.iter().any(Check::has_failed));
        assert!(matches!(&lines[..], [line] if line.starts_with("a.yaml was not judged")), "{lines:?}");
        assert_eq!(adds(&[("a.yaml", Some(ROLE), Some(text))]), ["unreadable content"]);
        assert_eq!(adds(&[(".github/workflows/a.yml", None, Some(text))]), ["unreadable content"]);
        assert_eq!(adds(&[("a.yaml", Some(text), None)]), NOTHING);
    }
    let large = "x".repeat(MAX_BYTES + 1);
    let (checks, lines) =
        review(&[("tsconfig.json", Some("{}"), Some("{ // c\n}")), ("a.csv", None, Some(&large))], &[]);
    assert!(lines.is_empty() && !checks.iter().any(Check::has_failed));
}

#[test]
fn lists_that_multiply_out_too_far_count_as_one_widening() {
    let many = "x, ".repeat(1000);
    let role = ROLE.replace("''", &many).replace("pods", &many).replace("get", &many);
    assert_eq!(adds(&[("a.yaml", None, Some(&role))]), ["over 50000 changed grants"]);
}

#[test]
fn new_hosts_in_text_go_to_the_reviewer() {
    let after =
        r#"get("https://OLD.example/x", "https://u:p@New.example:8443/", "wss://new.example", "http://localhost")"#;
    let (checks, lines) = review(&[("a.rs", Some("https://old.example."), Some(after))], &[]);
    assert!(!checks.iter().any(Check::has_failed));
    assert_eq!(lines, ["a.rs mentions a new host: new.example"]);

    let many: String = (0..100).map(|n| format!("https://h{n}.example ")).collect();
    let (_, lines) = review(&[("a.md", None, Some(&many))], &[]);
    assert_eq!((lines.len(), lines[30].as_str()), (31, "and 70 more new hosts in text"));
}

#[test]
fn a_language_that_no_rule_reads_gives_no_clean_evidence() {
    let patch = "patches:\n- target: {kind: Role}\n  patch: |-\n    - op: add\n      path: /rules/0/verbs/-\n      value: delete\n";
    let cases = [
        ("main.tf", "resource \"aws_iam_policy\" \"all\" {}", Some("no new IAM permissions")),
        ("role.yaml.j2", ROLE, Some("no RBAC role delta")),
        ("chart/templates/role.txt", ROLE, Some("no RBAC role delta")),
        ("kustomization.yaml", patch, Some("no RBAC role delta")),
        ("main.tf", "resource \"aws_s3_bucket\" \"logs\" {}", None),
        ("docs/roles.md", ROLE, None),
    ];
    for (path, text, withheld) in cases {
        let (checks, lines) = review(&[(path, None, Some(text))], &[]);
        assert_eq!(
            lines.iter().any(|line| line.starts_with(&format!("{path} was not judged"))),
            withheld.is_some(),
            "{path}"
        );
        let evidence: Vec<&str> = checks.iter().flat_map(|check| &check.evidence).map(String::as_str).collect();
        assert!(
            evidence.contains(&"no new OAuth scopes") && withheld.is_none_or(|line| !evidence.contains(&line)),
            "{path}"
        );
    }
}
