//! JSON that is safe to print.

use super::words::{RUNNER_COMMAND, is_active};
use serde::Serialize;

pub fn render(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("a report's keys are strings");
    escape_in_quotes(&json, |c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect())
        + "\n"
}

/// Escapes what a serializer leaves alone and a terminal or a CI runner would act on. All of it must stand
/// between double quotes, where JSON and YAML both read `\uXXXX`. They differ above U+FFFF, which `long` spells.
pub fn escape_in_quotes(document: &str, long: fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(document.len());
    for c in document.chars() {
        if c != '\n' && is_active(c) {
            escaped.push_str(&if c > '\u{ffff}' { long(c) } else { format!("\\u{:04x}", u32::from(c)) });
        } else {
            escaped.push(c);
        }
    }
    escaped.replace(RUNNER_COMMAND, "##\\u005b")
}
