//! Text on its way in from files and out to terminals.

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup};
use icu_properties::{CodePointMapData, CodePointSetData};
use std::borrow::Cow;

/// UTF-8, or what a byte-order mark says. `None` if the bytes are not text.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then_some(text)
}

/// One line that cannot move the cursor, start an escape sequence, reorder what is shown or hold what is not.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Whether a reader could miss this character, or take it for a plain space.
fn is_invisible(c: char) -> bool {
    // Unicode counts these as symbols, and fonts draw them blank: an empty Braille cell, an object's placeholder
    // and a note with no head.
    const BLANK: [char; 3] = ['\u{2800}', '\u{fffc}', '\u{1d159}'];
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    // `Other` is controls, format characters, private use and what is not assigned.
    let unseen = GeneralCategoryGroup::Other.union(GeneralCategoryGroup::Separator);
    unseen.contains(CodePointMapData::<GeneralCategory>::new().get(c))
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
        || BLANK.contains(&c)
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
