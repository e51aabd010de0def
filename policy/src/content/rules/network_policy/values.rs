//! Egress rules that Helm values give a chart's policy.

use crate::content::kubernetes::{self, Values};
use crate::content::rule::Subject;
use crate::content::value::entries;
use serde_json::{Value, json};

pub fn subjects(values: &Values) -> Vec<Subject> {
    let mut found = Vec::new();
    if values.is_certain {
        find(&values.tree, &mut vec![if values.name.is_empty() { "values" } else { &values.name }], &mut found);
    }
    found
}

fn find<'a>(value: &'a Value, place: &mut Vec<&'a str>, found: &mut Vec<Subject>) {
    let is_rule = |item: &Value| item["to"].is_array() || item["ports"].is_array() || *item == json!({});
    let is_under = |word: &str| place.iter().any(|key| key.to_lowercase().contains(word));
    match value {
        Value::Array(list) if list.iter().any(is_rule) && is_under("egress") && is_under("networkpolic") => {
            let place = place.join(".");
            found.push(Subject::new(&place, json!({"place": place, "spec": {"egress": list}})));
        }
        Value::Array(list) => list.iter().for_each(|item| find(item, place, found)),
        _ if kubernetes::is_object(value) => {}
        _ => {
            for (key, field) in entries(value) {
                place.push(key);
                find(field, place, found);
                place.pop();
            }
        }
    }
}
