//! Reads as much of a file as its own tool would: by content and not by extension, one document at a time.

use super::parsed::{Broken, Parsed};
use super::yaml::Loader;
use super::{action, template};
use crate::content::value::combine;
use serde_json::{Map, Value, json};

/// The one key of the document that gathers what a manifest's `define` blocks hold.
pub const NAMED_TEMPLATES: &str = "define";

pub fn manifests(text: &str, loader: &mut Loader) -> Parsed {
    let (leading, json_error) = json_values(text);
    let Some(json_error) = json_error else { return Parsed::whole(leading) };
    // YAML 1.1 ends a line, and so a comment, at these too.
    let (json, text) = (json_with_comments(text), text.replace(['\u{85}', '\u{2028}', '\u{2029}'], "\n"));
    let yaml = loader.plain(&text).ok();
    // YAML takes a `//` comment for part of a key, and JSON takes a key that starts with `/*` for a comment.
    let has_object = |documents: &Option<Vec<Value>>| documents.iter().flatten().any(|one| one.get("kind").is_some());
    if let Some(documents) = if has_object(&yaml) && !has_object(&json) { yaml } else { json.or(yaml) } {
        return Parsed::whole(documents);
    }
    let mut parsed = Parsed::default();
    // Braces in the strings of plain YAML define nothing, so each document is first tried as that.
    for (line, part) in split_before(&text, is_marker) {
        match action::without_definitions(part).filter(|_| loader.plain(part).is_err()) {
            Some((body, definitions)) => {
                read_documents(&body, line, loader, &mut parsed);
                let mut named = helpers(&definitions, loader);
                let fragments = named.documents.pop();
                parsed.documents.extend(named.documents.into_iter().chain([json!({NAMED_TEMPLATES: fragments})]));
                parsed.broken.extend(named.broken);
            }
            None => read_documents(part, line, loader, &mut parsed),
        }
    }
    // kubectl applies the values of a JSON stream up to the first broken one.
    if parsed.documents.is_empty() && leading.iter().any(Value::is_object) {
        return Parsed { broken: vec![Broken::syntax(&text, &json_error.to_string())], ..Parsed::whole(leading) };
    }
    parsed
}

/// Whole objects stay documents. Fragments are gathered into one more, each under its template's name.
pub fn helpers(text: &str, loader: &mut Loader) -> Parsed {
    if !text.contains("{{") {
        return manifests(text, loader);
    }
    let (mut parsed, mut fragments) = (Parsed::default(), Map::new());
    for (line, part) in split_before(text, |line| defined_name(line).is_some()) {
        let known = parsed.documents.len();
        read_documents(part, line, loader, &mut parsed);
        let name = part.lines().next().and_then(defined_name).unwrap_or_default();
        for document in parsed.documents.split_off(known) {
            match document.get("kind") {
                Some(_) => parsed.documents.push(document),
                None => combine(fragments.entry(name).or_insert(Value::Null), document),
            }
        }
    }
    parsed.documents.push(fragments.into());
    parsed
}

fn defined_name(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix("{{")?.trim_start_matches(['-', ' ']).strip_prefix("define ")?.split('"').nth(1)
}

fn json_values(text: &str) -> (Vec<Value>, Option<serde_json::Error>) {
    let mut values = Vec::new();
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let error = stream.try_for_each(|value| value.map(|value| values.push(value))).err();
    (values, error)
}

fn json_with_comments(text: &str) -> Option<Vec<Value>> {
    let mut bare = text.to_owned();
    json_strip_comments::strip(&mut bare).ok()?;
    let (values, error) = json_values(&bare);
    error.is_none().then_some(values)
}

/// Plain YAML comes first, so that braces in a string or a comment cannot blank out what lies between them.
fn read_documents(text: &str, first_line: usize, loader: &mut Loader, parsed: &mut Parsed) {
    for (line, part) in split_before(text, is_marker) {
        let line = first_line + line;
        let documents = loader.plain(part).or_else(|error| {
            if !part.contains("{{") {
                return Err(error.after_line(line));
            }
            let place = |message: &str| format!("{message}, in the template from line {}", line + 1);
            let blanked = template::blank(part).map_err(place)?;
            loader.template(&blanked).map_err(|error| place(&error.message))
        });
        match documents {
            Ok(documents) => parsed.documents.extend(documents),
            Err(message) => parsed.broken.push(Broken::syntax(part, &message)),
        }
    }
}

fn is_marker(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(|rest| !rest.starts_with('-'))
}

/// Each part with the number of lines before it.
fn split_before(text: &str, starts_part: impl Fn(&str) -> bool) -> Vec<(usize, &str)> {
    let (mut parts, mut first_line, mut start, mut end) = (Vec::new(), 0, 0, 0);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        if starts_part(line) {
            parts.push((first_line, &text[start..end]));
            (first_line, start) = (number, end);
        }
        end += line.len();
    }
    parts.push((first_line, &text[start..]));
    parts
}
