//! IAM in CloudFormation, SAM, the Serverless Framework and Terraform's JSON.

use crate::{ABSENT, adds, review, table};
use policy::plan::IntendedWidening;

const GET: &str = "{Effect: Allow, Action: 's3:GetObject', Resource: b/x}";
const ALL: &str = "{Effect: Allow, Action: '*', Resource: '*'}";
const DENY: &str = "{Effect: Deny, Action: 'iam:*', Resource: '*'}";

fn resource(kind: &str, properties: &str) -> String {
    format!("Resources:\n  R:\n    Type: AWS::{kind}\n    Properties: {{{properties}}}\n")
}

fn role(statements: &str) -> String {
    resource("IAM::Role", &format!("Policies: [{{PolicyName: p, PolicyDocument: {{Statement: {statements}}}}}]"))
}

fn when(then: &str) -> String {
    format!("!If [C, {then}, !Ref 'AWS::NoValue']")
}

#[test]
#[rustfmt::skip]
fn statements_under_conditions() {
    let deny_changed: &[&str] = &["undenied iam:* on * under a changed Condition"];
    table("a/a.template", role, &[
        (GET, &format!("[{GET}, {}]", when(ALL)), &["* on *"]),
        (GET, &format!("[{GET}, {{'Fn::If': [C, {{Ref: 'AWS::NoValue'}}, {ALL}]}}]"), &["* on *"]),
        (GET, &format!("!If [C, [{GET}], !If [D, [{GET}], [{ALL}]]]"), &["* on *"]),
        (GET, &GET.replace("b/x", "!If [C, b/x, '*']"), &["s3:getobject on *"]),
        (GET, &GET.replace("'s3:GetObject'", &format!("['s3:GetObject', {}]", when("'s3:*'"))), &["s3:* on b/x"]),
        (GET, &GET.replace("b/x", "!Join ['', [b/, !If [C, x, '*']]]"), &["s3:getobject on b/*"]),
        (DENY, &DENY.replace("Deny", "!If [C, Deny, Allow]"), &["iam:* on *", deny_changed[0]]),
        (GET, &ALL.replace("Allow", "!Ref Effect"), &["* on *"]),
        (GET, &format!("[{}]", when(GET)), &[]),
        (&format!("[{}]", when(GET)), GET, &["s3:getobject on b/x under a changed Condition"]),
        (&format!("[{}]", when(ALL)), &format!("[{}]", when(GET)), &[]),
        (&format!("!If [C, {ALL}, {GET}]"), GET, &[]),
        (DENY, &format!("[{}]", when(DENY)), deny_changed),
        (DENY, &DENY.replace("'*'", "!If [C, '*', x]"), deny_changed),
        (&format!("[{}]", when(DENY)), DENY, &[]),
        (DENY, &format!("!If [C, {DENY}, [{DENY}]]"), &[]),
        (&GET.replace('}', ", Condition: {Bool: {k: true}}}"), &GET.replace('}', &format!(", Condition: {}}}", when("{Bool: {k: 'true'}}"))), &["s3:getobject on b/x under a changed Condition"]),
        ("{Effect: Allow, NotAction: [a, b], Resource: x}", &format!("{{Effect: Allow, NotAction: [a, {}], Resource: x}}", when("b")), &["all but a on x"]),
        ("{Effect: Allow, Action: a, Principal: {AWS: '1'}}", "{Effect: Allow, Action: a, Principal: !If [C, {AWS: '1'}, {AWS: [!If [D, '1', '*']]}]}", &["a for *"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn documents_under_conditions() {
    let policy = |statement: &str| format!("{{PolicyDocument: {{Statement: [{statement}]}}}}");
    let (get, deny) = (policy(GET), policy(DENY));
    table("a/a.yaml", |policies| resource("IAM::Role", &format!("Policies: [{policies}]")), &[
        (&get, &format!("{get}, {}", when(&policy(ALL))), &["* on *"]),
        (&get, &format!("{{PolicyDocument: !If [C, {{Statement: {GET}}}, {{Statement: {ALL}}}]}}"), &["* on *"]),
        (&get, &when(&get), &[]),
        (&deny, &when(&deny), &["undenied iam:* on * under a changed Condition"]),
        (&policy(&format!("{GET}, {DENY}")), &format!("{deny}, {get}"), &[]),
        (&get, &format!(r#"{get}, {{PolicyDocument: !Sub '{{"Statement": {{"Effect": "Allow", "Action": "a", "Resource": "${{B}}"}}}}'}}"#), &["a on ${B}"]),
        (&get, &format!(r#"{get}, {{PolicyDocument: !Sub '{{"Statement": {{"Effect": "Allow", "Action": ${{A}}}}}}'}}"#), &["unreadable content"]),
    ]);
    let always = resource("IAM::Policy", &format!("PolicyDocument: {{Statement: {DENY}}}"));
    let sometimes = always.replace("    Type", "    Condition: C\n    Type");
    assert_eq!(adds(&[("a.yaml", Some(&always), Some(&sometimes))]), ["undenied iam:* on * under a changed Condition"]);
}

#[test]
#[rustfmt::skip]
fn every_spelling_of_a_name_is_the_same() {
    let sub = "!Sub '${B.Arn}/*'";
    table("a/a.yaml", |name| role(&GET.replace("b/x", name)), &[
        (sub, "{'Fn::Sub': '${B.Arn}/*'}", &[]),
        ("{'Fn::Sub': '${B.Arn}/*'}", "{'Fn::Sub': '${B.Arn}/logs/*'}", &[]),
        ("{'Fn::Sub': '${B.Arn}/logs/*'}", "{'Fn::Sub': '${B.Arn}/*'}", &["s3:getobject on ${B.Arn}/*"]),
        (sub, "!Sub ['${a}/x', {a: !GetAtt B.Arn}]", &[]),
        (sub, "!Sub ['${B.Arn}/x', {B.Arn: '*'}]", &["s3:getobject on */x"]),
        (sub, "!Join [/, [{'Fn::GetAtt': [B, Arn]}, x]]", &[]),
        ("!Ref B", "{Ref: B}", &[]),
        ("!Ref B", "!Sub '${B}'", &[]),
        ("!Ref B", "B", &["s3:getobject on B"]),
        ("!ImportValue x", "{'Fn::ImportValue': x}", &[]),
        ("!Select [0, [a, '*']]", "!Select [0, [a, b]]", &["s3:getobject on ${Fn::Select [0, [a, b]]}"]),
        ("'arn:aws:s3:::b/*'", "!Sub 'arn:${AWS::Partition}:s3:::b/x'", &[]),
    ]);
}

#[test]
fn a_plan_may_declare_a_function_as_it_is_written() {
    for (name, declared) in [("!GetAtt B.Arn", "B.Arn"), ("{Ref: B}", r#"{"Ref":"B"}"#)] {
        let entry = serde_json::json!({"file": "a.yaml", "adds": format!("s3:getobject on {declared}"), "reason": "r"});
        let intended: IntendedWidening = serde_json::from_value(entry).unwrap();
        let (checks, _) = review(&[("a.yaml", None, Some(&role(&GET.replace("b/x", name))))], &[intended]);
        assert!(checks.iter().all(|check| !check.has_failed()), "{checks:#?}");
    }
}

#[test]
#[rustfmt::skip]
fn attachments() {
    let attached = |name: &str| format!("ManagedPolicyArns: ['arn:aws:iam::aws:policy/{name}']");
    let (admin, read) = (attached("AdministratorAccess"), attached("AmazonS3ReadOnlyAccess"));
    let new_admin: &[&str] = &["managed policy AdministratorAccess"];
    table("a/a.yaml", |properties| resource("IAM::Role", properties), &[
        (&read, &admin, new_admin),
        ("", &admin, new_admin),
        (ABSENT, &admin, new_admin),
        ("", &format!("ManagedPolicyArns: {}", when("[!Sub 'arn:${AWS::Partition}:iam::aws:policy/AdministratorAccess']")), new_admin),
        (&admin, &read, &[]),
        (&attached("AmazonS3FullAccess"), &read, &[]),
        (&read, "", &[]),
        ("PermissionsBoundary: b", "", &["no permissions boundary b"]),
        ("PermissionsBoundary: b", "PermissionsBoundary: c", &["no permissions boundary b"]),
        ("PermissionsBoundary: b", &format!("PermissionsBoundary: {}", when("b")), &["no permissions boundary b"]),
        ("PermissionsBoundary: b", ABSENT, &[]),
        ("", "PermissionsBoundary: b", &[]),
    ]);
    table("a/a.yaml", |holders| resource("IAM::ManagedPolicy", &format!("PolicyDocument: {{Statement: {GET}}}, {holders}")), &[
        ("Roles: [a]", "Roles: [!Ref B, a]", &["policy for ${B}"]),
        ("Roles: [a, b]", "Roles: [b]", &[]),
    ]);
    table("a/a.yaml", |properties| resource("Serverless::Function", properties), &[
        ("Policies: AmazonS3ReadOnlyAccess", "Policies: [AdministratorAccess]", new_admin),
        ("", "Policies: [{S3CrudPolicy: {BucketName: !Ref B}}]", &["policy template S3CrudPolicy (BucketName=${B})"]),
        ("", &format!("Policies: [{{Statement: [{ALL}]}}]"), &["* on *"]),
        ("FunctionUrlConfig: {AuthType: AWS_IAM}", "FunctionUrlConfig: {AuthType: NONE}", &["function URL without authentication"]),
        ("Timeout: 3", "Timeout: 9, FunctionUrlConfig: {AuthType: AWS_IAM}", &[]),
    ]);
    let one = |first: &str, second: &str| format!("{}{}", resource("IAM::Role", first), resource("IAM::Role", second).replace("Resources:\n  R", "  S"));
    assert_eq!(adds(&[("a.yaml", Some(&one(&admin, "")), Some(&one("", &admin)))]), new_admin);
}

#[test]
fn a_boundary_cannot_leave_with_its_block_or_in_a_move() {
    let (bounded, lost) = (resource("IAM::User", "PermissionsBoundary: b"), ["no permissions boundary b"]);
    let bare = "Resources: {R: {Type: 'AWS::IAM::User'}}";
    assert_eq!(adds(&[("a.yaml", Some(&bounded), Some(bare))]), lost);
    assert_eq!(adds(&[("a.yaml", Some(&bounded), None), ("b.yaml", None, Some(bare))]), lost);
    let global = format!("Globals: {{Function: {{PermissionsBoundary: b}}}}\n{bare}");
    assert_eq!(adds(&[("a.yaml", Some(&global), Some(bare))]), lost);
}

#[test]
fn other_data_with_the_same_keys_is_no_statement() {
    assert_eq!(adds(&[("a.yaml", None, Some("spells: [{Effect: burn, Action: cast}]"))]), [""; 0]);
}

#[test]
#[rustfmt::skip]
fn lambda_permissions() {
    let sourced = "Principal: s3.amazonaws.com, SourceArn: 'b*', SourceAccount: '1'";
    let looser: &[&str] = &["lambda:invokefunction on ${F} for s3.amazonaws.com under a changed Condition"];
    table("a/a.yaml", |rest| resource("Lambda::Permission", &format!("Action: 'lambda:InvokeFunction', FunctionName: !Ref F, {rest}")), &[
        (sourced, "Principal: '*'", &["lambda:invokefunction on ${F} for *"]),
        (sourced, &sourced.replace("SourceArn: 'b*', ", ""), looser),
        (sourced, &sourced.replace(", SourceAccount: '1'", ""), looser),
        (sourced, &sourced.replace("'b*'", &when("'b*'")), looser),
        (sourced, &sourced.replace("b*", "bucket"), &[]),
        ("Principal: '*'", sourced, &[]),
    ]);
    let [closed, open] = ["AWS_IAM", "NONE"].map(|login| resource("Lambda::Url", &format!("AuthType: {login}")));
    assert_eq!(adds(&[("a.yaml", Some(&closed), Some(&open))]), ["function URL without authentication"]);
    assert_eq!(adds(&[("a.yaml", Some(&open), Some(&closed))]), [""; 0]);
}

#[test]
#[rustfmt::skip]
fn serverless_and_terraform() {
    let old_form = format!("provider: {{iamRoleStatements: [{GET}]}}");
    table("a/a.yml", str::to_owned, &[
        (&old_form, &old_form.replace(GET, ALL), &["* on *"]),
        (&old_form, &format!("provider: {{iam: {{role: {{statements: [{GET}]}}}}}}"), &[]),
        ("provider: {}", "provider: {iam: {role: {managedPolicies: [p]}}}", &["managed policy p"]),
        ("provider: {iam: {role: {permissionsBoundary: b}}}", "provider: {name: aws}", &["no permissions boundary b"]),
    ]);
    let block = |section: &str, kind: &str, body: &str| format!(r#"{{"{section}": {{"{kind}": {{"x": {{{body}}}}}}}}}"#);
    let document = |actions: &str| block("data", "aws_iam_policy_document", &format!(r#""statement": [{{"actions": ["{actions}"], "resources": ["*"]}}]"#));
    table("a/a.tf.json", str::to_owned, &[
        (&document("s3:Get*"), &document("s3:*"), &["s3:* on *"]),
        (&document("s3:*"), &document("s3:Get*"), &[]),
        (ABSENT, &block("resource", "aws_iam_role_policy_attachment", r#""role": "r", "policy_arn": "p""#), &["managed policy p for r"]),
        (ABSENT, &block("resource", "aws_iam_role", r#""managed_policy_arns": ["p"]"#), &["managed policy p"]),
        (&block("resource", "aws_iam_role", r#""permissions_boundary": "b""#), &block("resource", "aws_iam_role", ""), &["no permissions boundary b"]),
        (ABSENT, &block("resource", "aws_lambda_permission", r#""action": "a", "function_name": "f", "principal": "*""#), &["a on f for *"]),
    ]);
}
