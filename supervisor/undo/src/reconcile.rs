//! Takes the run's change out of a name that someone else has changed too.

use crate::state::State;
use crate::version::Version;
use policy::files::Entry;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

/// After this, a diff settles for larger hunks, which conflict sooner.
const PATIENCE: Duration = Duration::from_secs(1);

/// What undo has to say about a name. Each outweighs those before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    /// Only the run's lines were taken out.
    Merged,
    /// It was put back, but not in every respect.
    Noted(String),
    /// It is someone else's, so it was left alone.
    Theirs,
    /// The two changes could not be told apart, so both were taken out.
    Overwritten,
    Failed(String),
}

pub enum Resolution {
    Saved,
    Theirs,
    Merged(String),
}

/// `left` is what the run had left, if that is known, and `now` differs from it.
pub fn reconcile(saved: &Version, left: Option<&Version>, now: &Version) -> (Resolution, Option<Fate>) {
    let are_folders = |version: &Version| [version, now].iter().all(|each| each.state.entry() == Entry::Folder);
    match left {
        _ if now.state == saved.state => (Resolution::Saved, None),
        Some(left) if left.state == saved.state => (Resolution::Theirs, None),
        _ if are_folders(saved) || left.is_some_and(are_folders) => (Resolution::Saved, None),
        Some(left) if left.is_absent() => (Resolution::Theirs, Some(Fate::Theirs)),
        _ => match left.and_then(|left| merge(&text(left)?, &text(saved)?, &text(now)?)) {
            Some(merged) => (Resolution::Merged(merged), Some(Fate::Merged)),
            None => (Resolution::Saved, Some(Fate::Overwritten)),
        },
    }
}

/// For a file whose lines stand alone, in any order.
pub fn reconcile_rows(saved: &Version, left: Option<&Version>, now: &Version) -> (Resolution, Option<Fate>) {
    let rows = |version: &Version| if version.is_absent() { Some(String::new()) } else { text(version) };
    let (Some(old), Some(by_run), Some(present)) = (rows(saved), left.and_then(rows), rows(now)) else {
        return reconcile(saved, left, now);
    };
    let [old, by_run, present] = [&old, &by_run, &present].map(|text| text.split_inclusive('\n'));
    let (in_run, in_present): (HashSet<&str>, HashSet<&str>) = (by_run.collect(), present.clone().collect());
    let staying = old.filter(|row| !in_run.contains(row) || in_present.contains(row));
    (Resolution::Merged(staying.chain(present.filter(|row| !in_run.contains(row))).collect()), Some(Fate::Merged))
}

/// A merged file has the saved mode, unless the other writer changed that.
pub fn merged_version(text: String, saved: &Version, left: Option<&Version>, now: &Version) -> Version {
    let mode = |version: &Version| if let State::File { mode, .. } = version.state { mode } else { 0o644 };
    let chosen = if left.is_some_and(|left| mode(left) != mode(now)) { now } else { saved };
    Version { inode: saved.inode, ..Version::of_bytes(mode(chosen), text.into_bytes()) }
}

fn text(version: &Version) -> Option<String> {
    String::from_utf8(version.bytes()?).ok()
}

/// Both sides' changes to `base`, unless they touch the same line. Unlike git's merge, it accepts neighbouring ones.
fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| text.split_inclusive('\n').collect::<Vec<&str>>());
    let mut hunks: Vec<(Range<usize>, String)> = [hunks(&base, &ours), hunks(&base, &theirs)].concat();
    hunks.sort_by_key(|(lines, _)| (lines.start, lines.end));
    hunks.dedup();
    if hunks.windows(2).any(|pair| pair[0].0.end > pair[1].0.start || pair[0].0 == pair[1].0) {
        return None;
    }
    let (mut pieces, mut next) = (Vec::<&str>::new(), 0);
    for (lines, text) in &hunks {
        pieces.extend(base[next..lines.start].iter().copied().chain([text.as_str()]).filter(|it| !it.is_empty()));
        next = lines.end;
    }
    pieces.extend(&base[next..]);
    // A last line with no end must not run into the other side's next line.
    pieces.iter().rev().skip(1).all(|piece| piece.ends_with('\n')).then(|| pieces.concat())
}

/// The lines of `base` that differ, each run with its new text.
fn hunks(base: &[&str], other: &[&str]) -> Vec<(Range<usize>, String)> {
    let steps = capture_diff_slices_deadline(Algorithm::Myers, base, other, Some(Instant::now() + PATIENCE));
    let (mut hunks, mut at) = (Vec::<(Range<usize>, String)>::new(), 0);
    for (tag, old, new) in steps.iter().map(|step| step.as_tag_tuple()) {
        let lines = at..at + old.len();
        at = lines.end;
        match hunks.last_mut() {
            _ if tag == DiffTag::Equal => {}
            Some((last, text)) if last.end == lines.start => {
                (last.end, *text) = (at, text.clone() + &other[new].concat())
            }
            _ => hunks.push((lines, other[new].concat())),
        }
    }
    hunks
}

#[cfg(test)]
mod tests {
    use super::merge;

    #[test]
    fn changes_to_different_lines_are_told_apart() {
        assert_eq!(merge("a\nrun\n", "a\n", "a\nrun\nmine\n").unwrap(), "a\nmine\n");
        assert_eq!(merge("A\nb\nc\n", "a\nb\nc\n", "A\nB\nc\n").unwrap(), "a\nB\nc\n");
        assert_eq!(merge("a\nc\n", "a\nb\nc\n", "mine\r\na\nc\nend").unwrap(), "mine\r\na\nb\nc\nend");
    }

    #[test]
    fn a_merge_can_be_repeated() {
        assert_eq!(merge("A\nb\nc\n", "a\nb\nc\n", "a\nb\nC\n").unwrap(), "a\nb\nC\n");
    }

    #[test]
    fn changes_to_one_line_or_at_one_place_conflict() {
        assert_eq!(merge("run\n", "old\n", "mine\n"), None);
        assert_eq!(merge("a\n", "a\nold\n", "a\nmine\n"), None);
        assert_eq!(merge("run\n", "old", "run\nmine\n"), None);
    }
}
