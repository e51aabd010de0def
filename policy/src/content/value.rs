//! Readers for parsed documents, in which anything may be missing or of the wrong type.

use serde_json::Value;

/// A list's items. A lone value counts as a list of one, and null as an empty list.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A string as it is, null as nothing, and anything else as JSON.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn texts(value: &Value) -> Vec<String> {
    items(value).iter().map(text).collect()
}

/// The number that a value is or spells. Helm prints a quoted value without its quotes.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Whether a template fills in some of this text.
pub fn is_templated(text: &str) -> bool {
    text.contains("{{")
}

/// Keeps both values of a key that is given twice: maps merge, lists join, and unequal scalars become a list.
pub fn combine(held: &mut Value, new: Value) {
    match (&mut *held, new) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| combine(fields.entry(key).or_insert(Value::Null), value));
        }
        // Text beside a map is what a template prints into it.
        (Value::Object(_), Value::String(_)) => {}
        (old, new @ Value::Object(_)) if items(old).last().is_none_or(Value::is_string) => *held = new,
        (Value::Null, new) => *held = new,
        (Value::Array(list), Value::Array(more)) => list.extend(more),
        (Value::Array(list), new) => list.push(new),
        (old, new) if *old == new => {}
        (old, new) => {
            *old = Value::Array(vec![old.take()]);
            combine(old, new);
        }
    }
}
