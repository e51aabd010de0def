//! Files that can grant what a rule watches, in a form that no rule reads.

use super::parse::Format;
use std::path::Path;

/// Languages and templates that manifests are generated from.
const GENERATORS: [&str; 13] =
    ["tf", "tofu", "hcl", "tftpl", "jsonnet", "libsonnet", "cue", "j2", "jinja", "jinja2", "tmpl", "erb", "envsubst"];

pub fn is_generator(path: &str) -> bool {
    let path = Path::new(path);
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    // Helm renders every file in `templates`, whatever its name ends in.
    let in_chart = path.iter().any(|folder| folder == "templates") && !path.ends_with("NOTES.txt");
    GENERATORS.iter().any(|known| ending == *known) || (in_chart && (ending.is_empty() || ending == "txt"))
}

/// Why the rule with these `marks` cannot vouch for a version of a file, if it cannot.
pub fn why(marks: &[&str], path: &str, text: &str) -> Option<&'static str> {
    if marks.is_empty() || text.is_empty() {
        return None;
    }
    let is_marked = || marks.iter().any(|mark| text.contains(mark));
    let has_key = |key: &str| text.lines().any(|line| line.trim_start_matches([' ', '-']).starts_with(key));
    if is_generator(path) {
        return is_marked().then_some("is in a language that planlock does not read");
    }
    if !Format::of(path).holds_manifests() {
        return (starts_as_manifest(text) && is_marked())
            .then_some("looks like a manifest, but is not named as YAML or JSON");
    }
    let is_patch = [".yaml", ".yml"].iter().any(|ending| path.ends_with(ending))
        && is_marked()
        && (has_key("patch: |") || (has_key("op:") && has_key("path: /")));
    is_patch.then_some("is a patch, and planlock does not apply those")
}

/// A tool that is given the file, or a link to it, reads it whatever its name.
fn starts_as_manifest(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '-']));
    lines.next().is_some_and(|first| match first.starts_with('{') {
        true => ["\"apiVersion\"", "\"Statement\""].iter().any(|key| text.contains(key)),
        false => ["apiVersion:", "kind:", "metadata:", "rules:", "spec:"].iter().any(|key| first.starts_with(key)),
    })
}
