//! The values of a run's secrets, and the placeholders that stand for them.

use super::scrubber::Swaps;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use policy::http::credentials::{base64_of, basic_account};
use policy::http::placeholder;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use zeroize::Zeroizing;

/// No host takes a key in these, and many record or show them.
const NEVER_IN: [&str; 9] =
    ["host", "user-agent", "referer", "origin", "accept", "content-", "range", "if-", "access-control-"];
const NOT_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The base64 of a shorter value could occur in a download by chance.
const SHORTEST_IN_BASE64: usize = 12;

#[derive(Default)]
pub struct Keyring {
    keys: BTreeMap<String, Key>,
    swaps: Arc<Swaps>,
}

struct Key {
    value: Zeroizing<String>,
    placeholder: String,
}

impl Keyring {
    /// Takes each variable's name with its value. Two names for one value get one placeholder.
    pub fn new(values: impl IntoIterator<Item = (String, String)>) -> Self {
        let (mut keys, mut swaps) = (BTreeMap::<String, Key>::new(), Swaps::default());
        for (name, value) in BTreeMap::from_iter(values) {
            let same: Option<&Key> = keys.values().find(|key| *key.value == value);
            let placeholder: String = same.map_or_else(|| placeholder::of(&name, &value), |it| it.placeholder.clone());
            spellings(&value)
                .zip(spellings(&placeholder))
                .for_each(|(from, to)| swaps.add(from.as_bytes(), to.as_bytes()));
            keys.insert(name, Key { value: value.into(), placeholder });
        }
        Self { keys, swaps: Arc::new(swaps) }
    }

    pub fn placeholder(&self, name: &str) -> Option<&str> {
        self.keys.get(name).map(|key| key.placeholder.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// For what a step is given: a variable, an argument or a file of settings. A word in base64 stays valid.
    pub fn conceal(&self, text: &[u8]) -> Vec<u8> {
        if !self.swaps.occur_in(text) {
            return text.to_vec();
        }
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
        let recoded = text.chunk_by(|one, next| is_base64(one) == is_base64(next)).flat_map(|word| {
            let plain = STANDARD_NO_PAD.decode(word).ok().map(Zeroizing::new).filter(|it| self.swaps.occur_in(it));
            plain.map_or_else(|| word.to_vec(), |plain| STANDARD_NO_PAD.encode(self.swaps.applied_to(&plain)).into())
        });
        self.swaps.applied_to(&Vec::from_iter(recoded))
    }

    /// The names of the secrets whose values are in this text.
    pub fn found_in(&self, text: &[u8]) -> Vec<&str> {
        let is_there = |key: &Key| spellings(&key.value).any(|it| memmem::find(text, it.as_bytes()).is_some());
        self.keys.iter().filter(|(_, key)| is_there(key)).map(|(name, _)| name.as_str()).collect()
    }

    pub(super) fn is_in(&self, text: &[u8]) -> bool {
        self.swaps.occur_in(text)
    }

    /// Puts the values of these secrets where their placeholders are, in headers and in Basic authentication.
    /// Gives the names of those that were used, and what to take out of the response.
    pub(super) fn insert(&self, names: &[&str], headers: &mut HeaderMap) -> (BTreeSet<String>, Arc<Swaps>) {
        let (mut used, mut swaps) = (BTreeSet::new(), self.swaps.clone());
        let takes_keys = |header: &str| !NEVER_IN.iter().any(|start| header.starts_with(start));
        for (_, value) in headers.iter_mut().filter(|(header, _)| takes_keys(header.as_str())) {
            let mut filled = self.fill(names, value.as_bytes(), &mut used);
            if let Some(account) = basic_account(value.as_bytes()).filter(|_| filled.is_none())
                && let Some(real) = self.fill(names, &account, &mut used)
            {
                let encoded = Zeroizing::new(base64_of(&real));
                Arc::make_mut(&mut swaps).add(encoded.as_bytes(), base64_of(&account).as_bytes());
                filled = Some([b"Basic ", encoded.as_bytes()].concat().into());
            }
            if let Some(mut real) = filled.and_then(|bytes| HeaderValue::from_bytes(&bytes).ok()) {
                // HTTP/2 then keeps it out of its table, whose effect on sizes the step could measure.
                real.set_sensitive(true);
                *value = real;
            }
        }
        (used, swaps)
    }

    fn fill(&self, names: &[&str], text: &[u8], used: &mut BTreeSet<String>) -> Option<Zeroizing<Vec<u8>>> {
        let mut filled: Option<Zeroizing<Vec<u8>>> = None;
        for (name, Key { value, placeholder }) in names.iter().filter_map(|name| self.keys.get_key_value(*name)) {
            for at in memmem::find_iter(text, placeholder) {
                filled.get_or_insert_with(|| text.to_vec().into())[at..at + value.len()]
                    .copy_from_slice(value.as_bytes());
                used.insert(name.clone());
            }
        }
        filled
    }
}

/// As a host may echo it: in lower case, as a header's name is read, in a URL, in JSON, or inside base64 at each of the three offsets.
fn spellings(text: &str) -> impl Iterator<Item = Zeroizing<String>> {
    let in_json: String = text.replace('\\', "\\\\").replace('"', "\\\"");
    let in_base64 = (0..3).filter(|_| text.len() >= SHORTEST_IN_BASE64).map(|skipped: usize| {
        let whole_groups: usize = (text.len() - skipped) / 3 * 3;
        base64_of(&text.as_bytes()[skipped..skipped + whole_groups])
    });
    let escaped = [utf8_percent_encode(text, NOT_IN_URLS).to_string(), in_json.replace('/', "\\/"), in_json];
    [text.to_owned(), text.to_ascii_lowercase()].into_iter().chain(escaped).chain(in_base64).map(Zeroizing::new)
}
