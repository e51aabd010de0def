//! Merges versions of an index, entry by entry.

use super::command::{Git, list};
use super::layout::common_folder;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Each path with its rows from `ls-files --stage`: more than one in a conflict.
type Entries = BTreeMap<Vec<u8>, Vec<Vec<u8>>>;

/// `now`, with each entry that still is as the run `left` it taken back to `saved`. No bytes stand for no index.
pub fn revert(program: &Path, folder: &Path, [saved, left, now]: [&[u8]; 3]) -> Option<Vec<u8>> {
    let scratch = tempfile::Builder::new().prefix("planlock-").tempdir().ok()?;
    let file = scratch.path().join("index");
    let git = |arguments: &[&str]| {
        let mut git = Git::alone(program, folder).inside(scratch.path(), folder, common_folder(folder));
        git.command.env("GIT_INDEX_FILE", &file);
        git.wall.write = Some(scratch.path().to_owned());
        let settings = ["core.fsmonitor=false", "core.splitIndex=false", "core.hooksPath=/dev/null"];
        git.args(settings.iter().flat_map(|setting| ["-c", setting])).args(arguments)
    };
    let read = |bytes: &[u8]| {
        if bytes.is_empty() { undo::remove_tree(&file) } else { std::fs::write(&file, bytes) }.ok()?;
        git(&["ls-files", "-z", "--stage"]).output(&[0]).ok().map(|rows| entries(&rows))
    };
    let (old, by_run, present) = (read(saved)?, read(left)?, read(now)?);
    if by_run == present {
        return Some(saved.to_vec());
    }
    let mut rows: Vec<Vec<u8>> = Vec::new();
    for path in old.keys().chain(by_run.keys()).collect::<BTreeSet<_>>() {
        if old.get(path) != by_run.get(path) && by_run.get(path) == present.get(path) {
            // Mode 0 removes every stage of a path.
            let object = |row: &Vec<u8>| row.split(|byte| *byte == b' ').nth(1).map(<[u8]>::to_vec);
            let any: Vec<u8> = object(old.get(path).or(by_run.get(path))?.first()?)?;
            rows.push([b"0 ", &any[..], b" 0\t", path].concat());
            rows.extend(old.get(path).into_iter().flatten().cloned());
        }
    }
    let input = list(rows.iter().map(|row| OsStr::from_bytes(row)), 0);
    git(&["update-index", "-z", "--index-info"]).input(input).output(&[0]).ok()?;
    std::fs::read(&file).ok()
}

fn entries(rows: &[u8]) -> Entries {
    let mut entries = Entries::new();
    for row in rows.split(|byte| *byte == 0) {
        if let Some(tab) = row.iter().position(|byte| *byte == b'\t') {
            entries.entry(row[tab + 1..].to_vec()).or_default().push(row.to_vec());
        }
    }
    entries
}
