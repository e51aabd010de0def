//! Unquoted YAML scalars as Kubernetes reads them, which is by YAML 1.1.

use serde_json::Value;

pub fn resolve(text: String) -> Value {
    match text.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ => number(&text).unwrap_or_else(|| text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let bare = text.replace('_', "").to_ascii_lowercase();
    let unsigned = bare.strip_prefix(['+', '-']).unwrap_or(&bare);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x', ..] => (16, &unsigned[2..]),
        [b'0', b'o', ..] => (8, &unsigned[2..]),
        [b'0', b'b', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    match i64::from_str_radix(digits, radix) {
        Ok(whole) => Some(if bare.starts_with('-') { whole.wrapping_neg() } else { whole }.into()),
        // An AWS account that starts with 0 keeps its digits.
        Err(_) if unsigned.bytes().all(|byte| byte.is_ascii_digit()) => None,
        Err(_) => serde_json::Number::from_f64(bare.parse().ok()?).map(Value::Number),
    }
}
