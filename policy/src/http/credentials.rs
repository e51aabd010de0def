//! Finds a credential that is not the step's own. Every key of the step's is a placeholder here.

use super::placeholder::prefix_of;
use super::request::Request;
use super::rule::only_reads;
use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use base64::engine::{DecodePaddingMode, general_purpose::STANDARD};
use std::fmt;

/// The end of a word in the name of a header that signs a client in, as in `X-Api-Key` and `Private-Token`.
const HEADER_ENDINGS: [&str; 11] = [
    "authorization",
    "authentication",
    "auth",
    "key",
    "token",
    "secret",
    "password",
    "jwt",
    "otp",
    "credential",
    "credentials",
];
/// With one of these in its name, a header is about something else.
const OTHER_HEADERS: [&str; 13] = [
    "surrogate",
    "sec-websocket-",
    "idempoten",
    "csrf",
    "xsrf",
    "page",
    "continuation",
    "next",
    "cache",
    "partition",
    "routing",
    "encryption",
    "lock-token",
];
/// Compared without `-` and `_`. Too many parameters have `token` in their names for a rule about words.
const PARAMETERS: &str = "accesstoken privatetoken authtoken apitoken oauthtoken jobtoken apikey accesskey secretkey \
    clientsecret password authorization auth jwt subscriptionkey xamzcredential xgoogcredential awsaccesskeyid";
/// These are as often a cache's key or a page's token, so only a value with the shape of a key counts.
const VAGUE_PARAMETERS: [&str; 2] = ["key", "token"];
/// What clients send as the password when the key is the user's name.
const FILLER_PASSWORDS: [&str; 6] = ["", "x", "X", "x-oauth-basic", "api_token", "token"];
/// From this length, a word as long as the step's own key is taken for another.
const SHORTEST_KEY: usize = 20;

/// Where a request has a foreign credential. It never holds the credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Header(String),
    Parameter(String),
}

/// What a step may show to one host.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub placeholders: &'a [&'a str],
    /// Whether the host has set this `name=value` in the run.
    pub has_cookie: &'a dyn Fn(&str) -> bool,
    /// Whether a link that the host gave in the run had a parameter with this value.
    pub was_linked: &'a dyn Fn(&str) -> bool,
}

impl Held<'_> {
    pub(crate) fn find_foreign(&self, request: &Request<'_>) -> Option<Place> {
        let header = request.headers.iter().find(|(name, value)| self.is_foreign_header(name, value));
        // A step can make a host repeat a stranger's key in a redirect, so a signed link is good for downloads only.
        let only_downloads = || {
            let sends =
                ["content-length", "transfer-encoding", "upgrade"].iter().any(|it| request.values(it).next().is_some());
            !sends && request.methods().iter().all(|method| only_reads(method))
        };
        let is_foreign = |(name, value): &(String, String)| {
            self.is_foreign_parameter(name, value) && !((self.was_linked)(value) && only_downloads())
        };
        let parameter = || request.parameters().find(is_foreign);
        header.map(|(name, _)| Place::Header((*name).to_owned())).or_else(|| Some(Place::Parameter(parameter()?.0)))
    }

    fn is_foreign_header(&self, name: &str, value: &[u8]) -> bool {
        let value = String::from_utf8_lossy(value.trim_ascii());
        match name {
            "cookie" => !value.split(';').map(str::trim).all(|pair| self.is_own_cookie(pair)),
            _ if names_credential(name) => !self.is_own(&value),
            // Under any name, a key from the same issuer is one.
            _ => value.split([' ', ',', '=', '"', '.']).any(|word| self.has_own_issuer(word)),
        }
    }

    fn is_foreign_parameter(&self, name: &str, value: &str) -> bool {
        let name: String = name.replace(['-', '_'], "");
        match PARAMETERS.split_whitespace().any(|known| known == name) {
            true => !self.is_own(value),
            false => self.has_own_issuer(value) || (VAGUE_PARAMETERS.contains(&name.as_str()) && self.is_opaque(value)),
        }
    }

    fn is_own_cookie(&self, pair: &str) -> bool {
        pair.is_empty()
            || (self.has_cookie)(pair)
            || pair.split_once('=').is_some_and(|(_, it)| self.is_placeholder(it))
    }

    /// A placeholder or nothing, after a scheme such as `Bearer` if there is one.
    fn is_own(&self, value: &str) -> bool {
        let is_scheme =
            |word: &str| word.len() < 16 && word.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        let is_empty = |word: &str| ["", "bearer", "basic", "token"].contains(&word.to_lowercase().as_str());
        match value.split_once(' ').filter(|(scheme, _)| is_scheme(scheme)).map(|(_, rest)| rest.trim_start()) {
            _ if is_empty(value) || self.is_placeholder(value) => true,
            Some(rest) if self.is_placeholder(rest.trim_start_matches("token=").trim_matches('"')) => true,
            _ => basic_account(value.as_bytes()).is_some_and(|it| self.is_own_account(&String::from_utf8_lossy(&it))),
        }
    }

    /// A host may take either half for the key.
    fn is_own_account(&self, account: &str) -> bool {
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        self.is_placeholder(account)
            || (self.is_placeholder(password) && !self.is_other_key(user))
            || (FILLER_PASSWORDS.contains(&password) && self.is_placeholder(user))
            || (user, password) == ("", "")
    }

    fn is_placeholder(&self, text: &str) -> bool {
        self.placeholders.contains(&text)
    }

    fn is_opaque(&self, word: &str) -> bool {
        let is_generated: bool = word.len() >= SHORTEST_KEY
            && word.bytes().any(|byte| byte.is_ascii_digit())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        self.is_other_key(word) || (is_generated && !self.is_placeholder(word))
    }

    fn is_other_key(&self, word: &str) -> bool {
        let is_as_long = |own: &&str| own.len() == word.len() && word.len() >= SHORTEST_KEY && !word.contains('@');
        !self.is_placeholder(word) && (prefix_of(word).is_some() || self.placeholders.iter().any(is_as_long))
    }

    /// `sk-ant-` and `sk-proj-` are kinds of `sk-`.
    fn has_own_issuer(&self, word: &str) -> bool {
        let issuer = |key: &str| prefix_of(key).filter(|prefix| *prefix != "eyJ").map(|prefix| &prefix[..2]);
        word.len() >= SHORTEST_KEY
            && issuer(word).is_some_and(|its| self.placeholders.iter().any(|own| issuer(own) == Some(its)))
            && !self.placeholders.iter().any(|own| own.contains(word))
    }
}

pub fn names_credential(header: &str) -> bool {
    let last_word: &str = header.rsplit(['-', '_']).next().unwrap_or(header);
    HEADER_ENDINGS.iter().any(|ending| last_word.ends_with(ending))
        && !OTHER_HEADERS.iter().any(|other| header.contains(other))
}

/// The `user:password` of Basic authentication, read as leniently as a server may.
pub fn basic_account(value: &[u8]) -> Option<Vec<u8>> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    let (scheme, encoded) = value.split_at_checked(6)?;
    let decoder = GeneralPurpose::new(&base64::alphabet::STANDARD, lenient);
    scheme.eq_ignore_ascii_case(b"basic ").then(|| decoder.decode(encoded.trim_ascii()).ok())?
}

pub fn base64_of(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "the {name:.40} header"),
            Self::Parameter(name) => write!(f, "the {name:.40} parameter"),
        }
    }
}
