//! A file's content as a line diff in which every byte can be seen.

use crate::text::printable;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline, group_diff_ops};
use std::time::Instant;

const CONTEXT_LINES: usize = 3;

/// Every line, as added.
pub fn whole(text: &str) -> Vec<String> {
    lines(text).into_iter().flat_map(|line| shown('+', line)).collect()
}

/// Unified hunks. Past the deadline they grow longer than they need be, and stay true.
pub fn changes(old: &str, new: &str, deadline: Instant) -> Vec<String> {
    let (old, new, mut diff) = (lines(old), lines(new), Vec::new());
    let edits = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    for hunk in group_diff_ops(edits, CONTEXT_LINES) {
        let starts = hunk.first().map(|edit| (edit.old_range().start + 1, edit.new_range().start + 1));
        diff.extend(starts.map(|(old, new)| format!("@@ -{old} +{new} @@")));
        for (tag, before, after) in hunk.iter().map(|edit| edit.as_tag_tuple()) {
            if tag == DiffTag::Equal {
                diff.extend(new[after].iter().flat_map(|line| shown(' ', line)));
            } else {
                diff.extend(old[before].iter().flat_map(|line| shown('-', line)));
                diff.extend(new[after].iter().flat_map(|line| shown('+', line)));
            }
        }
    }
    diff
}

/// Only a line feed ends a line, so a carriage return stays in it and is shown.
fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn shown(sign: char, line: &str) -> impl Iterator<Item = String> {
    // With backslashes doubled, a single one is always planlock's escape.
    let text = printable(&line.strip_suffix('\n').unwrap_or(line).replace('\\', "\\\\"));
    let text = match text.strip_suffix(' ') {
        Some(rest) => format!("{sign}{rest}\\u{{20}}"),
        None => format!("{sign}{text}"),
    };
    [text].into_iter().chain((!line.ends_with('\n')).then(|| "\\ No newline at end of file".to_owned()))
}
