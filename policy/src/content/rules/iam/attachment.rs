//! Access that a resource gets by naming something: managed policies, groups, boundaries and open URLs.

use super::guard::Guard;
use super::intrinsic::{call, members, render};
use super::names::partition_free;
use super::translate::property;
use crate::content::rule::UNREADABLE;
use crate::content::value::{entries, items, text};
use crate::content::widening::Widening;
use crate::content::work::Work;
use serde_json::{Value, json};
use std::collections::HashMap;

const MANAGED: &str = "managed policy ";
const ADMINISTRATOR: &str = "managed policy AdministratorAccess";
/// More than AWS attaches to one role.
const MAX_POLICIES: usize = 32;
const POLICY_LISTS: [&str; 4] =
    ["ManagedPolicyArns", "ManagedPolicies", "IamManagedPolicies", "AttachedManagedPolicies"];

/// Something that a resource gains or, if it is a limit, something that it must not lose.
pub struct Attachment {
    /// What gaining the grant, or losing the limit, adds.
    adds: String,
    /// What tells it from another that adds the same.
    detail: String,
    guard: Guard,
    is_limit: bool,
}

impl Attachment {
    /// A policy in a string that is not JSON. Any change to it is a widening.
    pub fn unreadable(policy: &str, guard: &Guard) -> Self {
        let detail = policy.split_whitespace().collect();
        Self { adds: UNREADABLE.to_owned(), detail, guard: guard.clone(), is_limit: false }
    }

    pub fn to_json(&self) -> Value {
        json!({"adds": self.adds, "detail": self.detail, "when": self.guard.to_json(), "limit": self.is_limit})
    }
}

/// `resource_type` is empty for an object that is no resource's properties.
pub fn of(resource_type: &str, properties: &Value, guard: &Guard) -> Vec<Attachment> {
    let mut found = Vec::new();
    let mut add = |list: &Value, is_limit: bool, describe: &dyn Fn(&Value) -> Option<String>| {
        for (guard, member) in members(list, guard) {
            found.extend(describe(member).map(|adds| Attachment { adds, detail: String::new(), guard, is_limit }));
        }
    };
    let field = |name: &str| property(properties, name);
    POLICY_LISTS.iter().for_each(|name| add(field(name), false, &managed_policy));
    add(field("PermissionsBoundary"), true, &|boundary| {
        let arn = boundary.get("PermissionsBoundaryArn").unwrap_or(boundary);
        is_name(arn).then(|| format!("no permissions boundary {}", policy_name(arn)))
    });
    let open_url = |login: &Value| (*login != "AWS_IAM").then(|| "function URL without authentication".to_owned());
    match resource_type {
        "AWS::Lambda::Url" => add(field("AuthType"), false, &open_url),
        "aws_lambda_function_url" => add(field("AuthorizationType"), false, &open_url),
        "AWS::IAM::User" | "aws_iam_user_group_membership" => {
            add(field("Groups"), false, &|group| Some(format!("member of group {}", render(group))));
        }
        "AWS::IAM::UserToGroupAddition" | "aws_iam_group_membership" => {
            let group = render(field("GroupName")) + &render(field("Group"));
            add(field("Users"), false, &|user| Some(format!("{} in group {group}", render(user))));
        }
        "AWS::IAM::Policy" | "AWS::IAM::ManagedPolicy" => {
            let document = field("PolicyDocument").to_string();
            for holders in ["Roles", "Users", "Groups"].map(field) {
                if document.contains("Allow") {
                    add(holders, false, &|holder| Some(format!("policy for {}", render(holder))));
                }
                if document.contains("Deny") {
                    add(holders, true, &|holder| Some(format!("no Deny for {}", render(holder))));
                }
            }
        }
        _ if resource_type.starts_with("AWS::Serverless::") => {
            add(field("Policies"), false, &|policy| managed_policy(policy).or_else(|| policy_template(policy)));
            for (_, url) in members(field("FunctionUrlConfig"), guard) {
                add(&url["AuthType"], false, &open_url);
            }
        }
        _ if resource_type.starts_with("aws_iam_") => {
            for holders in ["Role", "Roles", "User", "Users", "Group", "Groups"].map(field) {
                for policy in [field("PolicyArn"), field("PolicyArns")].into_iter().flat_map(items).take(MAX_POLICIES) {
                    add(holders, false, &|holder| Some(format!("{} for {}", managed_policy(policy)?, render(holder))));
                }
            }
        }
        _ => {}
    }
    found
}

fn is_name(value: &Value) -> bool {
    value.is_string() || call(value).is_some()
}

/// SAM names the policies that AWS manages without their ARN.
fn policy_name(arn: &Value) -> String {
    partition_free(&render(arn)).trim_start_matches("arn:aws:iam::aws:policy/").to_owned()
}

fn managed_policy(policy: &Value) -> Option<String> {
    let arn = policy.get("PolicyArn").unwrap_or(policy);
    is_name(arn).then(|| format!("{MANAGED}{}", policy_name(arn)))
}

fn policy_template(policy: &Value) -> Option<String> {
    let (name, parameters) = entries(policy).next().filter(|_| policy.get("Statement").is_none())?;
    Some(format!("policy template {name} {}", render(parameters)))
}

pub fn widenings(before: &Value, after: &Value, work: &Work) -> Vec<Widening> {
    let mut found = missing(after, before, false, work);
    // A resource that is deleted needs no limits.
    if !after.is_null() {
        found.extend(missing(before, after, true, work));
    }
    found
}

fn missing(inner: &Value, outer: &Value, limits: bool, work: &Work) -> Vec<Widening> {
    let listed = |body| items(body).iter().filter(move |entry| entry["limit"] == limits);
    let mut held: HashMap<(String, String), Vec<Guard>> = HashMap::new();
    for entry in listed(&outer["attachments"]) {
        held.entry((text(&entry["adds"]), text(&entry["detail"]))).or_default().push(Guard::from_json(&entry["when"]));
    }
    let is_held = |entry: &&Value| {
        let keys = with_broader(&text(&entry["adds"])).into_iter().map(|adds| (adds, text(&entry["detail"])));
        Guard::from_json(&entry["when"]).is_within(keys.filter_map(|key| held.get(&key)).flatten(), work)
    };
    let describe = |entry: &Value| match text(&entry["adds"]) {
        adds if adds == UNREADABLE => Widening::new("a policy in a string is not JSON", adds),
        adds => Widening::new(if limits { "IAM limit removed" } else { "new IAM permission" }, adds),
    };
    listed(&inner["attachments"]).filter(|entry| !is_held(entry)).map(describe).collect()
}

/// A grant and those that include it, by the naming of the policies that AWS manages.
fn with_broader(adds: &str) -> Vec<String> {
    let mut all = vec![adds.to_owned()];
    if let Some(rest) = adds.strip_prefix(MANAGED) {
        let (name, holder) = rest.split_at(rest.find(" for ").unwrap_or(rest.len()));
        all.push(format!("{ADMINISTRATOR}{holder}"));
        let service = name.strip_suffix("ReadOnlyAccess").filter(|service| !service.contains([':', '$']));
        all.extend(service.map(|service| format!("{MANAGED}{service}FullAccess{holder}")));
    }
    all
}
