//! The old or the new side of a changed file, and the formats that it may have.

use super::parsed::{Broken, MAX_BYTES, Parsed, Unreadable};
use super::stream;
use super::yaml::Loader;
use serde_json::Value;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Yaml,
    /// A chart's named templates.
    Helpers,
    Toml,
    Lines,
}

pub struct Side<'a> {
    format: Format,
    /// Whether the file must parse as a whole, and as its extension says.
    strict: bool,
    text: Result<Option<Cow<'a, str>>, Unreadable>,
    parsed: OnceCell<Parsed>,
}

impl Format {
    pub fn of(path: &str) -> Self {
        match path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
            Some("json" | "jsonc") => Self::Json,
            Some("yaml" | "yml" | "template" | "gotmpl") => Self::Yaml,
            Some("tpl") => Self::Helpers,
            Some("toml") => Self::Toml,
            _ => Self::Lines,
        }
    }

    /// How a file that must parse is read. A list of hosts may have any other extension.
    pub fn strictly(path: &str) -> Self {
        let extension = Path::new(path).extension().unwrap_or_default().to_ascii_lowercase();
        if ["jsonc", "template", "gotmpl", "tpl"].iter().any(|other| extension == *other) {
            return Self::Lines;
        }
        Self::of(path)
    }

    pub fn holds_manifests(self) -> bool {
        matches!(self, Self::Json | Self::Yaml | Self::Helpers)
    }

    fn parse(self, text: &str, strict: bool) -> Parsed {
        let mut loader = Loader::default();
        let parsed = self.load(text, strict, &mut loader);
        Parsed {
            tagged: loader.saw_tags.then(|| self.load(text, strict, &mut Loader::keeping_tags()).documents),
            ..parsed
        }
    }

    fn load(self, text: &str, strict: bool, loader: &mut Loader) -> Parsed {
        let whole = match self {
            Self::Json if strict => serde_json::from_str(text).map(|one| vec![one]).map_err(|error| error.to_string()),
            Self::Yaml if strict => loader.plain(text).map_err(|error| error.after_line(0)),
            Self::Json | Self::Yaml => return stream::manifests(text, loader),
            Self::Helpers => return stream::helpers(text, loader),
            Self::Toml => toml::from_str(text).map(|one| vec![one]).map_err(|error| error.message().to_owned()),
            Self::Lines => Ok(vec![text.split(['\n', '\r']).filter_map(without_comment).collect()]),
        };
        whole.map_or_else(|message| Parsed::failed(Broken::syntax(text, &message)), Parsed::whole)
    }
}

/// The documents in a string of another document.
pub fn embedded(text: &str) -> Vec<Value> {
    stream::manifests(text, &mut Loader::default()).documents
}

fn without_comment(line: &str) -> Option<&str> {
    let entry = line.split('#').next()?.split(" //").next()?.trim();
    (!entry.is_empty() && !entry.starts_with("//") && !entry.starts_with(';')).then_some(entry)
}

impl<'a> Side<'a> {
    pub fn new(bytes: Option<&'a [u8]>, format: Format, strict: bool) -> Self {
        let decode = |bytes: &'a [u8]| {
            if bytes.len() > MAX_BYTES {
                return Err(Unreadable::TooLarge);
            }
            // Lossy, since the files' own readers pass over a Latin-1 comment. A byte-order mark picks UTF-16.
            let (text, ..) = encoding_rs::UTF_8.decode(bytes);
            if text.contains('\0') { Err(Unreadable::NotText) } else { Ok(text) }
        };
        Self { format, strict, text: bytes.map(decode).transpose(), parsed: OnceCell::new() }
    }

    /// Empty if the file is absent, too large or not text.
    pub fn text(&self) -> &str {
        self.text.as_ref().ok().and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn has_text(&self) -> bool {
        matches!(self.text, Ok(Some(_)))
    }

    pub fn is_too_large(&self) -> bool {
        self.text == Err(Unreadable::TooLarge)
    }

    /// Whether one of the words is there, or could be: unread, or spelled with an escape or in base64.
    pub fn may_mention(&self, words: &[&str]) -> bool {
        let text = self.text();
        self.text.is_err() || mentions(text, words) || mentions(text, &["\\", "!binary", ":binary>"])
    }

    /// Why a part that could hold one of the words went unread.
    pub fn hides(&self, words: &[&str]) -> Option<&Unreadable> {
        let suspect = |text: &str| mentions(text, words) || mentions(text, &["\\u00", "\\x"]);
        let mut broken = self.parsed().broken.iter();
        let part = match self.format {
            // Most named templates are not YAML, and each stands alone.
            Format::Helpers if self.text.is_ok() => broken.find(|part| suspect(&part.text)),
            _ => broken.next().filter(|_| self.text.is_err() || suspect(self.text())),
        };
        part.map(|part| &part.problem)
    }

    pub fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| match &self.text {
            Ok(Some(text)) => self.format.parse(text, self.strict),
            Ok(None) => Parsed::default(),
            Err(problem) => Parsed::failed(Broken { text: String::new(), problem: problem.clone() }),
        })
    }
}

fn mentions(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}
