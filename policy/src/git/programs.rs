//! Which of git's leftovers can make it run a program, or check out other content.

use std::collections::BTreeSet;
use std::path::Path;

/// Every command of a to-do list but `exec`.
const TODO_COMMANDS: &str =
    "p pick r reword e edit s squash f fixup b break d drop l label t reset m merge u update-ref revert noop";
const STRATEGIES: [&str; 6] = ["ort", "recursive", "resolve", "octopus", "ours", "subtree"];

/// The SHA-256 of the file that a Git LFS pointer stands for, if the text is a pointer and nothing more.
pub fn large_file_hash(text: &[u8]) -> Option<&str> {
    let rest = str::from_utf8(text).ok()?.strip_prefix("version https://git-lfs.github.com/spec/v1\noid sha256:")?;
    let (hash, size) = rest.split_once("\nsize ")?;
    size.strip_suffix('\n')?.parse::<u64>().ok().map(|_| hash)
}

/// Whether git reads this file when an unfinished rebase, cherry-pick or revert goes on.
pub fn is_sequencer_file(path: &Path) -> bool {
    let names = ["rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/todo", "sequencer/opts"];
    let folded = crate::case::fold(path);
    names.iter().any(|name| folded.ends_with(name))
}

/// Whether git checks out the commits that this file names when an unfinished rebase or merge goes on, or is given up.
pub fn names_commits(path: &Path) -> bool {
    let names = ["git-rebase-todo", "sequencer/todo", "sequencer/head", "merge_autostash"];
    let in_rebase = ["rebase-merge", "rebase-apply"]
        .into_iter()
        .flat_map(|folder| ["autostash", "orig-head"].map(|name| format!("{folder}/{name}")));
    let folded = crate::case::fold(path);
    names.into_iter().map(str::to_owned).chain(in_rebase).any(|name| folded.ends_with(name))
}

/// The commit on each line of such a file: a word alone, or the first that follows a command and its options.
pub fn commits_in(text: &str) -> BTreeSet<&str> {
    let lines = text.lines().map(str::trim).filter(|line| line.starts_with(char::is_alphanumeric));
    let words =
        lines.filter_map(|line| line.split_whitespace().skip(1).find(|word| !word.starts_with('-')).or(Some(line)));
    words.filter(|word| word.starts_with(char::is_alphanumeric)).collect()
}

/// The lines of a sequencer's file that could run a program.
pub fn commands_in<'a>(path: &Path, text: &'a str) -> Vec<&'a str> {
    let folded = crate::case::fold(path);
    let runs = |line: &&str| match folded.file_name().and_then(|name| name.to_str()) {
        Some("strategy") => !STRATEGIES.contains(line),
        Some("opts") => {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            key.trim().to_lowercase().ends_with("strategy") && !STRATEGIES.contains(&value.trim())
        }
        // `core.commentChar` may be any sign.
        _ => {
            line.starts_with(char::is_alphabetic)
                && !TODO_COMMANDS.split(' ').any(|known| line.split_whitespace().next() == Some(known))
        }
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty()).filter(runs).collect()
}
