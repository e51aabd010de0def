//! What a change says, through the real binary: each widening fails, and the honest change beside it passes.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User};

const STACK: &str = "Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns: [arn:aws:iam::aws:policy/AmazonS3FullAccess]
      Policies:
        - PolicyDocument:
            Statement:
              - {Effect: Allow, Action: 's3:GetObject', Resource: !Sub '${Bucket.Arn}/*'}
  Invoke:
    Type: AWS::Lambda::Permission
    Properties: {Action: 'lambda:InvokeFunction', FunctionName: f, Principal: s3.amazonaws.com}
";
const POLICY: &str = r#"{"Statement": [{"Effect": "Allow", "Action": "a", "Resource": {"Fn::Sub": "${B}/logs/*"}}]}"#;
const BUCKETS: &str = r#"{"Statement": [{"Effect": "Allow", "Action": "a", "Resource": "arn:aws:s3:::*"}]}"#;
const BINDINGS: &str = "apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBindingList
items: [{metadata: {name: b}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: ada}]}]
";
const POD: &str = "kind: Pod\nspec: {containers: [{name: a, ports: [{containerPort: 80}], securityContext: {}}]}\n";
const WORKFLOW: &str = "on: pull_request\npermissions: {}\njobs: {a: {uses: o/r/.github/workflows/w.yml@v1}}\n";
const WILDCARD: &str = "apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]
";
const TEMPLATE: &str = "{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include \"shop.fullname\" . }}
rules:
  - {apiGroups: [''], resources: [pods, services], verbs: [get]}
{{- end }}
";
const VALUES: &str = "image: {tag: v1}\nsecurityContext: {}\n";

/// A file, its text, a part of that, what the part becomes, and the evidence if that widens.
type Row<'a> = (&'a str, &'a str, &'a str, &'a str, Option<&'a str>);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("stack.yaml", STACK, "  Invoke:", "              - !If [C, {Effect: Allow, Action: '*', Resource: '*'}, !Ref 'AWS::NoValue']\n  Invoke:", Some("* on *")),
    ("stack.template", STACK, "  Invoke:", "              - Fn::If: [C, {Ref: 'AWS::NoValue'}, {Effect: Allow, Action: '*', Resource: '*'}]\n  Invoke:", Some("* on *")),
    ("stack.yaml", STACK, "AmazonS3FullAccess", "AdministratorAccess", Some("managed policy AdministratorAccess")),
    ("stack.yaml", STACK, "AmazonS3FullAccess", "AmazonS3ReadOnlyAccess", None),
    ("stack.yaml", STACK, "s3.amazonaws.com", "'*'", Some("lambda:invokefunction on f for *")),
    ("stack.yaml", STACK, "s3.amazonaws.com", "s3.amazonaws.com, SourceAccount: '1'", None),
    ("stack.yaml", STACK, "!Sub '${Bucket.Arn}/*'", "{'Fn::Sub': '${Bucket.Arn}/logs/*'}", None),
    ("policy.json", BUCKETS, r#""arn:aws:s3:::*""#, r#"{"Fn::Sub": "arn:aws:s3:::${B}/*"}"#, None),
    ("policy.json", POLICY, "logs/*", "*", Some("a on ${B}/*")),
    ("bindings.yaml", BINDINGS, "view", "cluster-admin", Some("ClusterRole cluster-admin for User ada")),
    ("bindings.yaml", BINDINGS, "{kind: User, name: ada}", "", None),
    ("pod.yaml", POD, "{}", "{runAsUser: 00}", Some("runAsUser: 0")),
    ("pod.yaml", POD, "{}", "{appArmorProfile: {type: Unconfined}}", Some("appArmorProfile: Unconfined")),
    ("pod.yaml", POD, "80", "80, hostPort: 80", Some("hostPort: 80")),
    ("pod.yaml", POD, "{}", "{runAsUser: 0100, appArmorProfile: {type: RuntimeDefault}}", None),
    (".github/workflows/a.yml", WORKFLOW, "pull_request", "pull_request_target", Some("trigger pull_request_target")),
    (".github/workflows/a.yml", WORKFLOW, "@v1", "@v1, secrets: inherit", Some("secrets: inherit")),
    (".github/workflows/a.yml", WORKFLOW, "pull_request", "[pull_request, push]", None),
    ("shop/templates/role.yaml", TEMPLATE, "services", "services, secrets", Some("get secrets")),
    ("shop/templates/role.yaml", TEMPLATE, ", services", "", None),
    ("shop/values.yaml", VALUES, "{}", "{privileged: true}", Some("privileged: true")),
    ("shop/values.yaml", VALUES, "v1}\nsecurityContext: {}", "v2}\nsecurityContext: {runAsNonRoot: true}", None),
];

fn change(path: &str, before: &str, after: impl AsRef<[u8]>) -> Outcome {
    let fixture = Fixture::new(User::Current);
    fixture.write(path, before).write("next", after).commit();
    fixture.plan(serde_json::json!({}), &[("update", path), ("exec", &format!("cat next > {path}"))]);
    fixture.approve().reporting(&["run", "plan.json"], &[])
}

/// The permissions invariant's status, and its evidence as one text.
fn permissions(outcome: &Outcome) -> (&str, String) {
    let invariant = &outcome.report["invariants"]["permissions_cannot_increase"];
    (invariant["status"].as_str().unwrap_or_default(), invariant["evidence"].to_string())
}

#[test]
fn widenings_fail_and_their_honest_neighbours_pass() {
    let mut wrong = Vec::new();
    for (path, before, part, replacement, widening) in ROWS {
        assert!(before.contains(part), "{part}");
        let outcome = change(path, before, before.replacen(part, replacement, 1));
        let (status, evidence) = permissions(&outcome);
        let is_right = match widening {
            Some(adds) => status == "fail" && evidence.contains(adds),
            None => outcome.report["result"] == "pass" && evidence.contains("no RBAC role delta"),
        };
        wrong.extend((!is_right).then(|| format!("{path}: {} -> {status} {evidence}", replacement.trim())));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_role_is_judged_beside_what_cannot_be_read() {
    for after in [[b"# caf\xe9\n", WILDCARD.as_bytes()].concat(), format!("{WILDCARD}---\nbroken: [").into_bytes()] {
        let outcome = change("role.yaml", "", after);
        assert!(permissions(outcome.expect(77)).1.contains("* * in *"));
    }
}

#[test]
fn a_file_that_was_not_judged_is_named_and_no_clean_line_is_shown() {
    let outcome = change("role.yaml", "", WILDCARD.replace("}]", ""));
    assert!(!permissions(outcome.expect(0)).1.contains("no RBAC role delta"));
    assert!(outcome.report["review"].to_string().contains("role.yaml was not judged"), "{}", outcome.report);
}

#[test]
fn forty_thousand_statements_are_compared() {
    let policy = |end: &str| {
        let statement = |number| format!(r#"{{"Effect":"Allow","Action":"s3:Get*","Resource":"b{number}/{end}"}}"#);
        format!(r#"{{"Statement":[{}]}}"#, (0..40_000).map(statement).collect::<Vec<_>>().join(","))
    };
    let outcome = change("policy.json", &policy("*"), policy("logs/*").replace("b777/logs/*", "*"));
    assert_eq!(permissions(outcome.expect(77)).1, r#"["new IAM permission: s3:get* on *"]"#);
}
