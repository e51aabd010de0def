//! YAML with the keys of the JSON report, which YAML 1.1 and 1.2 readers read alike.

use super::json::escape_in_quotes;
use super::words::inert;
use crate::report::Report;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

pub fn render(report: &Report) -> String {
    // In a block scalar, a step's text would begin a line.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let yaml = serde_saphyr::to_string_with_options(&Node(&serde_json::json!(report)), options);
    escape_in_quotes(&yaml.expect("every JSON value has a YAML form"), |c| format!("\\U{:08x}", u32::from(c)))
}

/// Puts each string that needs escapes between double quotes, the only style that has them.
struct Node<'a>(&'a Value);

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if inert(text) != *text => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Node)),
            Value::Object(keys) => serializer.collect_map(keys.iter().map(|(key, value)| (key, Node(value)))),
            other => other.serialize(serializer),
        }
    }
}
