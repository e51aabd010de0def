//! Gathers the statements and attachments in a file by their owners.

use super::attachment::{self, Attachment};
use super::guard::Guard;
use super::intrinsic::{branches, call, render};
use super::translate;
use crate::content::rule::{Source, Subject};
use crate::content::value::{entries, text};
use serde_json::{Value, json};
use std::collections::HashMap;

/// Keys whose statements belong to the object that has the key.
const STATEMENT_LISTS: [&str; 3] = ["Statement", "statements", "iamRoleStatements"];

pub fn subjects(source: &Source) -> Vec<Subject> {
    let mut search = Search::default();
    for (number, document) in source.tagged.iter().enumerate() {
        search.indices = vec![number];
        search.visit(document, &Guard::default(), "");
    }
    let subject = |Owner { place, statements, attachments }| Subject {
        is_empty: statements.is_empty() && attachments.is_empty(),
        body: json!({"place": place, "statements": statements, "attachments": attachments}),
        name: place,
    };
    search.owners.into_iter().map(subject).collect()
}

#[derive(Default)]
struct Owner {
    place: String,
    statements: Vec<Value>,
    attachments: Vec<Value>,
}

#[derive(Default)]
struct Search {
    /// The keys above the value. They name its owner, so that reordering a list changes nothing.
    place: Vec<String>,
    /// The list positions above the value, which keep the owners of one name apart.
    indices: Vec<usize>,
    is_in_string: bool,
    numbers: HashMap<(String, Vec<usize>), usize>,
    owners: Vec<Owner>,
}

impl Search {
    fn owner(&mut self) -> &mut Owner {
        let place = self.place.join(".");
        let number = *self.numbers.entry((place.clone(), self.indices.clone())).or_insert(self.owners.len());
        if number == self.owners.len() {
            self.owners.push(Owner { place, ..Owner::default() });
        }
        &mut self.owners[number]
    }

    fn keep_owner(&mut self, keys: &[&str]) {
        let depth = self.place.len();
        self.place.extend(keys.iter().map(|key| (*key).to_owned()));
        self.owner();
        self.place.truncate(depth);
    }

    fn add_statement(&mut self, statement: &Value, guard: &Guard) {
        self.owner().statements.push(json!({"when": guard.to_json(), "statement": statement}));
    }

    /// `resource_type` is set for the properties of a CloudFormation resource.
    fn visit(&mut self, value: &Value, guard: &Guard, resource_type: &str) {
        if !(value.is_object() || value.is_array()) {
            return self.visit_text(value.as_str().unwrap_or_default(), guard);
        }
        for (guard, value) in branches(value, guard) {
            match (value, call(value)) {
                (_, Some(("Fn::Sub" | "Fn::Join", _))) => self.visit_text(&render(value), &guard),
                (_, Some((_, argument))) => self.visit(argument, &guard, ""),
                (Value::Array(list), _) => self.visit_list(list, &guard),
                (Value::Object(_), _) if is_statement(value) => self.add_statement(value, &guard),
                (Value::Object(_), _) => self.visit_object(value, &guard, resource_type),
                _ => self.visit_text(value.as_str().unwrap_or_default(), &guard),
            }
        }
    }

    fn visit_list(&mut self, list: &[Value], guard: &Guard) {
        // The inline policies of one role add up.
        let is_one_role =
            matches!(&self.place[..], [.., owner, key] if owner == "Properties" && key.ends_with("Policies"));
        for (index, item) in list.iter().enumerate() {
            let is_apart = !(is_one_role || is_statement(item) || call(item).is_some() || item.is_array());
            self.indices.extend(is_apart.then_some(index));
            self.visit(item, guard, "");
            self.indices.pop_if(|_| is_apart);
        }
    }

    fn visit_object(&mut self, object: &Value, guard: &Guard, resource_type: &str) {
        let terraform_type = self.place.iter().rev().nth(1).filter(|key| key.starts_with("aws_")).cloned();
        let resource_type = terraform_type.as_deref().unwrap_or(resource_type);
        let own_type = object["Type"].as_str().filter(|name| name.starts_with("AWS::"));
        let condition = object.get("Condition").filter(|_| own_type.is_some());
        let guard = &condition.and_then(|name| guard.assuming(&text(name), true)).unwrap_or_else(|| guard.clone());
        translate::statements(resource_type, object).iter().for_each(|statement| self.add_statement(statement, guard));

        let name = ["RoleName", "UserName", "GroupName"].iter().find_map(|key| object[key].as_str());
        // Under `Properties`, the logical name already says whose they are.
        let name = name.filter(|_| resource_type.is_empty());
        self.place.extend(name.map(str::to_owned));
        let attachments = attachment::of(resource_type, object, guard);
        let could_have_limits = !resource_type.is_empty() || name.is_some() || self.place == ["provider"];
        if could_have_limits || !attachments.is_empty() {
            self.owner().attachments.extend(attachments.iter().map(Attachment::to_json));
        }
        for (key, field) in entries(object) {
            // The Serverless Framework moved its role's settings from `provider` to `provider.iam.role`.
            let is_silent = STATEMENT_LISTS.contains(&key.as_str())
                || (self.place == ["provider"] && (key == "iam" || key == "role"));
            self.place.extend((!is_silent).then(|| key.clone()));
            self.visit(field, guard, own_type.filter(|_| key == "Properties").unwrap_or_default());
            self.place.pop_if(|_| !is_silent);
        }
        self.place.pop_if(|_| name.is_some());
        // These may be left out although their owner stays, and a boundary then goes with them.
        if own_type.is_some() {
            self.keep_owner(&["Properties"]);
        } else if self.place.is_empty() && object.get("Resources").is_some() {
            self.keep_owner(&["Globals", "Function"]);
        }
    }

    fn visit_text(&mut self, quoted: &str, guard: &Guard) {
        if self.is_in_string || !quoted.contains("Statement") {
            return;
        }
        let encoded = quoted.trim().strip_prefix("${jsonencode(").and_then(|rest| rest.strip_suffix(")}"));
        let policy = encoded.unwrap_or(quoted).trim();
        match serde_json::from_str(policy) {
            Ok(inner) => {
                self.is_in_string = true;
                self.visit(&inner, guard, "");
                self.is_in_string = false;
            }
            Err(_) if policy.starts_with('{') && policy.ends_with('}') && policy.contains("Effect") => {
                self.owner().attachments.push(Attachment::unreadable(policy, guard).to_json());
            }
            Err(_) => {}
        }
    }
}

fn is_statement(value: &Value) -> bool {
    let has_effect = || {
        let effect = render(&value["Effect"]).to_lowercase();
        let is_schema = value["Effect"].is_object() && call(&value["Effect"]).is_none();
        !is_schema && ["allow", "deny", "${", "{{"].iter().any(|word| effect.contains(word))
    };
    (value.get("Action").is_some() || value.get("NotAction").is_some()) && has_effect()
}
