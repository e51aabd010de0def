//! One version of a file, parsed at most once and only when a rule asks.

use super::MAX_BYTES;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};
use std::borrow::Cow;
use std::cell::OnceCell;

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Yaml,
    Toml,
    Lines,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("is over {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("is not text")]
    NotText,
    #[error("does not parse ({0})")]
    Syntax(String),
}

pub struct Side<'a> {
    format: Format,
    text: Result<Option<Cow<'a, str>>, Unreadable>,
    documents: OnceCell<Result<Vec<Value>, Unreadable>>,
}

impl Format {
    pub fn of(path: &str) -> Self {
        match path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
            Some("json") => Self::Json,
            Some("yaml" | "yml") => Self::Yaml,
            Some("toml") => Self::Toml,
            _ => Self::Lines,
        }
    }

    fn parse(self, text: &str) -> Result<Vec<Value>, Unreadable> {
        let syntax = |message: &str| Unreadable::Syntax(message.chars().take(160).collect());
        match self {
            Self::Json => serde_json::from_str(text).map(|one| vec![one]).map_err(|error| syntax(&error.to_string())),
            Self::Toml => toml::from_str(text).map(|one| vec![one]).map_err(|error| syntax(error.message())),
            Self::Yaml => serde_saphyr::from_multiple_with_options(text, yaml_options())
                .map_err(|error| syntax(&error.to_string())),
            Self::Lines => Ok(vec![text.split(['\n', '\r']).filter_map(without_comment).collect()]),
        }
    }
}

/// Lenient where the files' own readers are, since a new file that does not parse is not judged.
fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_documents: 20_000,
            max_nodes: 1_000_000,
            max_events: 2_000_000,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 50_000 },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    }
}

fn without_comment(line: &str) -> Option<&str> {
    let entry = line.split('#').next()?.split(" //").next()?.trim();
    (!entry.is_empty() && !entry.starts_with("//") && !entry.starts_with(';')).then_some(entry)
}

impl<'a> Side<'a> {
    pub fn new(bytes: Option<&'a [u8]>, format: Format) -> Self {
        let decode = |bytes: &'a [u8]| {
            if bytes.len() > MAX_BYTES {
                return Err(Unreadable::TooLarge);
            }
            crate::text::decode(bytes).filter(|text| !text.contains('\0')).ok_or(Unreadable::NotText)
        };
        Self { format, text: bytes.map(decode).transpose(), documents: OnceCell::new() }
    }

    /// Empty if the file is absent, too large or not text.
    pub fn text(&self) -> &str {
        self.text.as_ref().ok().and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.text().contains(word))
    }

    /// Whether a word could be there although [`Self::mentions`] misses it: unread, or spelled with an escape.
    pub fn is_opaque(&self) -> bool {
        self.text.is_err() || self.text().contains('\\')
    }

    /// None if the file is absent.
    pub fn documents(&self) -> Result<&[Value], &Unreadable> {
        match self.text.as_ref()? {
            Some(text) => self.documents.get_or_init(|| self.format.parse(text)).as_deref(),
            None => Ok(&[]),
        }
    }
}
