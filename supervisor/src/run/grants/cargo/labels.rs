//! A flag that gives a build's output names of its own in `target/`. cargo takes its flags from the first that has any of
//! `RUSTFLAGS`, `target.*.rustflags` and `build.rustflags`. So the flag goes to the last, and to each that the user has filled.

use super::files::{settings_around, settings_text};
use crate::paths::real;
use sandbox_profiles::profile::Machine;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const FLAG: &str = "-Cmetadata=planlock";

/// The lists that the `rust` profile puts in those places. They are empty unless `is_needed`.
pub fn of(machine: &Machine, is_needed: bool) -> [(&'static str, Vec<PathBuf>); 3] {
    let label = |is_used: bool| Vec::from_iter((is_needed && is_used).then(|| "planlock".into()));
    let tables: Option<String> = is_needed.then(|| target_tables(machine)).filter(|text| !text.is_empty());
    [
        ("cargo_label", label(true)),
        ("cargo_label_in_rustflags", label(machine.environment.contains_key("RUSTFLAGS"))),
        ("cargo_label_tables", Vec::from_iter(tables.map(PathBuf::from))),
    ]
}

/// Settings that add the flag wherever one of the user's `target.*.rustflags` applies, and nowhere else.
fn target_tables(machine: &Machine) -> String {
    let homes: Vec<PathBuf> = machine.paths("${CARGO_HOME:-~/.cargo}");
    let files: Vec<PathBuf> = settings_around(machine, &Vec::from_iter(homes.iter().map(Path::new)));
    // A step reads the result, and may have left a link to a file that it cannot read.
    let stays_inside = |file: &&PathBuf| !machine.steps_may_write(file) || machine.steps_may_write(&real(file));
    let texts = files.iter().filter(stays_inside).filter_map(|file| settings_text(file));
    let texts = texts.filter(|text| text.contains("rustflags"));
    let mut conditions: BTreeSet<String> = BTreeSet::new();
    for settings in texts.filter_map(|text| text.parse::<toml::Table>().ok()) {
        let targets = settings.get("target").and_then(toml::Value::as_table).into_iter().flatten();
        let with_flags = targets.filter(|(_, table)| table.get("rustflags").is_some_and(is_filled));
        conditions.extend(with_flags.filter_map(|(target, _)| condition_of(target)));
    }
    // cargo cannot join a list to a string under one key, so this is a key that nobody would write.
    let any: String = conditions.iter().map(|condition| format!(", {condition}")).collect();
    let key = serde_json::Value::from(format!("cfg(any(any(){any}))"));
    if conditions.is_empty() { String::new() } else { format!("\n[target.{key}]\nrustflags = [\"{FLAG}\"]") }
}

fn is_filled(flags: &toml::Value) -> bool {
    flags.as_array().is_some_and(|list| !list.is_empty()) || flags.as_str().is_some_and(|text| !text.trim().is_empty())
}

/// A `target` key as a `cfg` condition. Of the triples, only this machine's own are known.
fn condition_of(target: &str) -> Option<String> {
    let arch: &str = std::env::consts::ARCH;
    match target.strip_prefix(arch).and_then(|rest| rest.strip_prefix("-unknown-linux-")) {
        Some(library @ ("gnu" | "musl")) => Some(format!(
            r#"all(target_arch = "{arch}", target_vendor = "unknown", target_os = "linux", target_env = "{library}")"#
        )),
        _ => Some(target.strip_prefix("cfg(")?.strip_suffix(')')?.to_owned()),
    }
}
