//! JSON that is safe to print.

use super::words::{RUNNER_COMMAND, is_active};
use serde::Serialize;

pub fn render(value: &impl Serialize) -> String {
    escape_in_quotes(&serde_json::to_string_pretty(value).expect("a report's keys are strings")) + "\n"
}

/// Escapes what a serializer leaves alone and a terminal or a CI runner would act on. All of it must stand
/// between double quotes, where JSON and YAML both read `\uXXXX`.
pub fn escape_in_quotes(document: &str) -> String {
    let mut escaped = String::with_capacity(document.len());
    for c in document.chars() {
        if c != '\n' && is_active(c) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    escaped.replace(RUNNER_COMMAND, "##\\u005b")
}
