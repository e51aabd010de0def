//! A user's settings without their secrets: only listed keys are kept.

use super::{ConfigFile, ConfigFormat};

impl ConfigFile {
    /// The copy that steps see. A file that cannot be understood gives an empty one.
    pub fn sanitize(&self, bytes: &[u8]) -> String {
        let text = policy::text::decode(bytes).unwrap_or_default();
        let keeps = |key: &str| self.keep.iter().any(|glob| matches(&glob.to_lowercase(), &key.to_lowercase()));
        without_credentials(&match self.format {
            ConfigFormat::Ini => ini(&text, keeps),
            ConfigFormat::Toml => table(text.parse().unwrap_or_default(), "", &keeps).to_string(),
        })
    }
}

fn ini(text: &str, keeps: impl Fn(&str) -> bool) -> String {
    let (mut kept, mut section, mut keeping) = (String::new(), String::new(), false);
    let mut header = None;
    for line in text.lines() {
        let trimmed = line.trim();
        if let Some((name, _)) = trimmed.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name.replace(" \"", ".").replace('"', "") + ".";
            (header, keeping) = (Some(format!("[{name}]\n")), false);
            continue;
        }
        // An indented line with no key of its own continues the value above it.
        match trimmed.split_once('=') {
            Some((key, _)) => keeping = keeps(&format!("{section}{}", key.trim())),
            None => keeping &= line.starts_with([' ', '\t']),
        }
        if keeping && !trimmed.starts_with(['#', ';']) {
            kept.extend(header.take());
            kept.extend([line, "\n"]);
        }
    }
    kept
}

fn table(entries: toml::Table, path: &str, keeps: &impl Fn(&str) -> bool) -> toml::Table {
    let keep = |(key, value): (String, toml::Value)| match value {
        toml::Value::Table(inner) => {
            let inner = table(inner, &format!("{path}{key}."), keeps);
            (!inner.is_empty()).then(|| (key, inner.into()))
        }
        value => keeps(&format!("{path}{key}")).then_some((key, value)),
    };
    entries.into_iter().filter_map(keep).collect()
}

/// Removes `user:password@` from every web URL.
pub fn without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part.split(['/', ' ', '\n', '"', '\'']).next().unwrap_or_default();
        // `ssh://git@host` names an account and no secret.
        let secret = authority.rfind('@').filter(|at| !clean.ends_with("ssh") || authority[..*at].contains(':'));
        clean.extend(["://", &part[secret.map_or(0, |at| at + 1)..]]);
    }
    clean
}

/// `*` stands for any text.
pub(super) fn matches(glob: &str, text: &str) -> bool {
    match glob.split_once('*') {
        None => glob == text,
        Some((head, tail)) => text
            .strip_prefix(head)
            .is_some_and(|rest| (0..=rest.len()).any(|cut| rest.get(cut..).is_some_and(|rest| matches(tail, rest)))),
    }
}
