//! A request's path, normalised once, and the patterns that rules match it with.

use percent_encoding::percent_decode_str;
use std::fmt::{self, Write};

/// Some servers decode a path again at each layer.
const MOST_DECODINGS: usize = 4;

/// As RFC 3986, section 6.2.2, normalises it, and with no doubled slash but after a colon. This text is judged and is sent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NormalPath(String);

/// `*` is any text within one segment, and `**` any number of segments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern(Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Segment {
    /// The decoded texts that stars stand between.
    One(Vec<Vec<u8>>),
    Any,
}

impl NormalPath {
    /// `None` if servers would disagree on where it leads, as with `..%2F` or `..;`.
    pub fn parse(raw: &str) -> Option<Self> {
        let (mut kept, mut is_folder): (Vec<String>, bool) = (Vec::new(), false);
        let mut segments = raw.strip_prefix('/')?.split('/').map(tidy).peekable();
        while let Some(segment) = segments.next() {
            is_folder = ["", ".", ".."].contains(&segment.as_str());
            // As in `/fetch/https://host/`.
            let is_in_url: bool = kept.last().is_some_and(|last| last.ends_with(':')) && segments.peek().is_some();
            match segment.as_str() {
                ".." => drop(kept.pop()),
                "" if is_in_url => kept.push(segment),
                _ if is_folder => {}
                _ if is_ambiguous(&segment) => return None,
                _ => kept.push(segment),
            }
        }
        kept.extend(is_folder.then(String::new));
        Some(Self(format!("/{}", kept.join("/"))))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Decoded, so that `%40` is `@`. A `%2F` stays inside its segment, as in npm's scoped packages.
    pub(crate) fn segments(&self) -> Vec<Vec<u8>> {
        self.0[1..].split('/').map(decode).collect()
    }

    /// Whether some server might find this name among its segments.
    pub(crate) fn may_name(&self, name: &str) -> bool {
        pieces(&self.0).iter().any(|piece| piece.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(name))
    }

    /// The pattern that matches this path alone.
    pub(crate) fn escaped(&self) -> String {
        self.0.replace('*', "%2A").replace('{', "%7B").replace('}', "%7D")
    }
}

impl fmt::Display for NormalPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl PathPattern {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains(['?', '#']) {
            return Err("has a query, and a rule judges the path alone");
        }
        if text.contains(['{', '}']) {
            return Err("has braces, which stand for nothing here; write a rule for each path, or use *");
        }
        if text.split('/').any(|segment| segment.contains("**") && segment != "**") {
            return Err("has ** inside a segment; it stands alone between slashes");
        }
        let normal = NormalPath::parse(text).filter(|_| !text.split('/').any(|segment| tidy(segment) == ".."));
        let segment = |text: &str| match text {
            "**" => Segment::Any,
            _ => Segment::One(text.split('*').map(decode).collect()),
        };
        Ok(Self(normal.ok_or("has .. or a control character in its path")?.0[1..].split('/').map(segment).collect()))
    }

    pub fn matches(&self, path: &NormalPath) -> bool {
        self.covers(&Self(path.segments().into_iter().map(|segment| Segment::One(vec![segment])).collect()))
    }

    /// Whether this matches every path that `other` does. It may say no where that is hard to tell.
    pub fn covers(&self, other: &Self) -> bool {
        // For each start of `other`, whether the segments so far cover it.
        let mut covered: Vec<bool> = (0..=other.0.len()).map(|length| length == 0).collect();
        for own in &self.0 {
            match own {
                Segment::Any => (1..covered.len()).for_each(|at| covered[at] |= covered[at - 1]),
                Segment::One(parts) => {
                    for (at, segment) in other.0.iter().enumerate().rev() {
                        covered[at + 1] = covered[at] && matches!(segment, Segment::One(its) if part_of(its, parts));
                    }
                    covered[0] = false;
                }
            }
        }
        covered[other.0.len()]
    }
}

/// A NUL is in no path, so it can stand for the inner pattern's stars, which only a star then matches.
fn part_of(inner: &[Vec<u8>], outer: &[Vec<u8>]) -> bool {
    let text: Vec<u8> = inner.join(&0);
    (!text.is_empty() || outer.len() == 1) && fits(outer, &text)
}

/// Whether `text` is these parts in order, with anything between them.
pub(crate) fn fits(parts: &[impl AsRef<[u8]>], text: &[u8]) -> bool {
    let [first, middle @ .., last] = parts else { return parts.iter().any(|only| only.as_ref() == text) };
    let between = text.strip_prefix(first.as_ref()).and_then(|rest| rest.strip_suffix(last.as_ref()));
    let after = |rest: &'_ [u8], part: &[u8]| (0..=rest.len()).find(|at| rest[*at..].starts_with(part));
    let rest =
        middle.iter().map(AsRef::as_ref).fold(between, |rest, part| Some(&rest?[after(rest?, part)? + part.len()..]));
    rest.is_some()
}

fn decode(text: &str) -> Vec<u8> {
    percent_decode_str(text).collect()
}

/// Decodes the escapes that mean nothing else, and escapes a `%` that starts none, so that none is made anew.
fn tidy(segment: &str) -> String {
    let mut pieces = segment.split('%');
    let mut tidied: String = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let _ = match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                write!(tidied, "{}{}", char::from(byte), &piece[2..])
            }
            Some(byte) => write!(tidied, "%{byte:02X}{}", &piece[2..]),
            None => write!(tidied, "%25{piece}"),
        };
    }
    tidied
}

fn is_ambiguous(segment: &str) -> bool {
    // Windows ignores final spaces, and 0xC0 starts an overlong `.` or `/`.
    decoded_again(segment).iter().any(|byte| byte.is_ascii_control() || *byte == 0xC0)
        || pieces(segment).iter().any(|piece| piece.trim_end() == "..")
}

/// The segments as the most eager server would find them.
fn pieces(text: &str) -> Vec<String> {
    String::from_utf8_lossy(&decoded_again(text)).split(['/', '\\', ';']).map(str::to_owned).collect()
}

fn decoded_again(text: &str) -> Vec<u8> {
    (0..MOST_DECODINGS).fold(text.into(), |bytes: Vec<u8>, _| percent_encoding::percent_decode(&bytes).collect())
}
