//! What comes of parsing a file.

use serde_json::Value;

/// The largest file that is parsed.
pub const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("is over {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("is not text")]
    NotText,
    #[error("does not parse ({0})")]
    Syntax(String),
}

/// The documents of a file that could be read, and the parts that could not.
#[derive(Default)]
pub struct Parsed {
    pub documents: Vec<Value>,
    /// The same with CloudFormation's tags as functions, if there are any. Other readers ignore such tags.
    pub tagged: Option<Vec<Value>>,
    pub broken: Vec<Broken>,
}

impl Parsed {
    pub fn whole(documents: Vec<Value>) -> Self {
        Self { documents, ..Self::default() }
    }

    pub fn failed(broken: Broken) -> Self {
        Self { broken: vec![broken], ..Self::default() }
    }
}

pub struct Broken {
    pub text: String,
    pub problem: Unreadable,
}

impl Broken {
    pub fn syntax(text: &str, message: &str) -> Self {
        Self { text: text.to_owned(), problem: Unreadable::Syntax(message.chars().take(160).collect()) }
    }
}
