//! One field of a pod. A template may give it several values, or leave it to an action.

use crate::content::value::{is_templated, items, number, text};
use serde_json::Value;

pub struct Setting<'a> {
    key: &'a str,
    choices: &'a [Value],
}

impl<'a> Setting<'a> {
    pub fn new(key: &'a str, value: &'a Value) -> Self {
        // Charts write `hostNetwork: {enabled: true}`.
        Self { key, choices: items(value.get("enabled").unwrap_or(value)) }
    }

    /// "key: value" for each value that is unsafe, or that an action fills in and so may be.
    pub fn grants(&self, is_unsafe: impl Fn(&str) -> bool) -> Vec<String> {
        let spellings = self.choices.iter().filter(|choice| !choice.is_object()).map(spell);
        let is_granted =
            |value: &String| if is_templated(value) { !self.is_left_to_values(value) } else { is_unsafe(value) };
        spellings
            .filter(|value| !value.is_empty())
            .filter(is_granted)
            .map(|value| format!("{}: {value}", self.key))
            .collect()
    }

    /// Whether it is set, and safe in every branch.
    pub fn is_always(&self, is_safe: impl Fn(&str) -> bool) -> bool {
        !self.choices.is_empty() && self.choices.iter().map(spell).all(|value| !is_templated(&value) && is_safe(&value))
    }

    /// A value of the same name is judged in the values file.
    fn is_left_to_values(&self, action: &str) -> bool {
        let field = action.strip_prefix("{{ .Values").and_then(|rest| rest.strip_suffix(" }}")).unwrap_or_default();
        let field = field.trim_end_matches(" | default false").trim_end_matches(".enabled").trim_end_matches(".type");
        !field.contains(' ') && field.rsplit('.').next() == Some(self.key)
    }
}

/// All the ways to write a number, or in quotes a boolean, come out the same.
fn spell(value: &Value) -> String {
    match (number(value), text(value)) {
        (Some(number), _) => (number + 0.0).to_string(),
        (_, word) if ["true", "yes", "on"].contains(&word.to_lowercase().as_str()) => "true".to_owned(),
        (_, word) if ["false", "no", "off"].contains(&word.to_lowercase().as_str()) => "false".to_owned(),
        (_, word) => word,
    }
}
