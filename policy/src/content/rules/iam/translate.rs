//! Grants that are written in another shape, as policy statements.

use super::intrinsic::render;
use crate::content::value::{combine, entries, items, text};
use serde_json::{Map, Value, json};

/// A property by its CloudFormation name, which Terraform spells in snake case.
pub fn property<'a>(properties: &'a Value, name: &str) -> &'a Value {
    let is_same = |key: &str| {
        key.bytes().filter(|byte| *byte != b'_').map(|byte| byte | 32).eq(name.bytes().map(|byte| byte | 32))
    };
    entries(properties).find(|(key, _)| is_same(key)).map_or(&Value::Null, |(_, value)| value)
}

pub fn statements(resource_type: &str, properties: &Value) -> Vec<Value> {
    match resource_type {
        "AWS::Lambda::Permission" | "aws_lambda_permission" => vec![lambda_permission(properties, "FunctionName")],
        "AWS::Lambda::LayerVersionPermission" => vec![lambda_permission(properties, "LayerVersionArn")],
        "aws_lambda_layer_version_permission" => vec![lambda_permission(properties, "LayerName")],
        "aws_iam_policy_document" => items(&properties["statement"]).iter().map(terraform_statement).collect(),
        _ => Vec::new(),
    }
}

fn lambda_permission(properties: &Value, target: &str) -> Value {
    let field = |name: &str| property(properties, name);
    let tests = |names: &[&str]| -> Value { names.iter().map(|name| (*name, field(name).clone())).collect() };
    let equal = tests(&[
        "SourceAccount",
        "PrincipalOrgID",
        "OrganizationId",
        "EventSourceToken",
        "FunctionUrlAuthType",
        "InvokedViaFunctionUrl",
    ]);
    // A function's name and its ARN are the same function.
    let function = render(field(target)).replace(".Arn}", "}");
    json!({
        "Effect": "Allow",
        "Action": field("Action"),
        "Resource": function,
        "Principal": field("Principal"),
        "Condition": {"ArnLike": tests(&["SourceArn"]), "StringEquals": equal},
    })
}

fn terraform_statement(block: &Value) -> Value {
    let mut statement = json!({"Effect": block["effect"].as_str().unwrap_or("Allow"), "Condition": {}});
    for (from, to) in [
        ("actions", "Action"),
        ("not_actions", "NotAction"),
        ("resources", "Resource"),
        ("not_resources", "NotResource"),
    ] {
        statement[to] = block[from].clone();
    }
    for (from, to) in [("principals", "Principal"), ("not_principals", "NotPrincipal")] {
        let mut by_kind: Map<String, Value> = Map::new();
        for principals in items(&block[from]) {
            let kind = if principals["type"] == "*" { "AWS".to_owned() } else { text(&principals["type"]) };
            let names = Value::from(items(&principals["identifiers"]));
            combine(by_kind.entry(kind).or_insert(Value::Null), names);
        }
        if !by_kind.is_empty() {
            statement[to] = by_kind.into();
        }
    }
    for test in items(&block["condition"]) {
        statement["Condition"][text(&test["test"])][text(&test["variable"])] = test["values"].clone();
    }
    statement
}
