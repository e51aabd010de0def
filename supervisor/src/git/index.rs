//! Merges versions of an index, entry by entry.

use super::command::{Git, list};
use super::layout::common_folder;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use undo::handle::read_plain;

const MOST_BYTES: usize = 64 << 20;
/// A step may have left a FIFO among the objects.
const PATIENCE_SECONDS: u32 = 30;

/// Each path with its rows from `ls-files --stage`: more than one in a conflict.
type Entries = BTreeMap<Vec<u8>, Vec<Vec<u8>>>;

/// `now`, with each entry that still is as the run `left` it taken back to `saved`. No bytes stand for no index.
///
/// The git `folder` is still as a step left it, so git gets a new one with only the objects and the shared indexes.
pub fn revert(program: &Path, folder: &Path, [saved, left, now]: [&[u8]; 3]) -> Option<Vec<u8>> {
    let scratch = tempfile::Builder::new().prefix("planlock-").tempdir().ok()?;
    let (copy, file) = (scratch.path().join(".git"), scratch.path().join(".git/index"));
    stand_in(folder, &copy).ok()?;
    let git = |arguments: &[&str]| {
        let mut git = Git::alone(program, scratch.path()).inside(scratch.path(), &copy, &copy);
        git.wall.seconds = PATIENCE_SECONDS;
        git.wall.write = Some(scratch.path().to_owned());
        git.args(arguments)
    };
    let read = |bytes: &[u8]| {
        if bytes.is_empty() { undo::remove_tree(&file) } else { fs::write(&file, bytes) }.ok()?;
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
    fs::read(&file).ok()
}

fn stand_in(folder: &Path, copy: &Path) -> std::io::Result<()> {
    let (common, text) = (common_folder(folder), |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).to_lowercase());
    let settings: String = read_plain(&common.join("config"), MOST_BYTES)?.map(text).unwrap_or_default();
    let is_long = settings.lines().any(|line| line.trim_start().starts_with("objectformat") && line.contains("sha256"));
    let format: &str = if is_long { "sha256" } else { "sha1" };
    ["objects/info", "refs"].iter().try_for_each(|name| fs::create_dir_all(copy.join(name)))?;
    fs::write(copy.join("objects/info/alternates"), common.join("objects").as_os_str().as_bytes())?;
    fs::write(copy.join("HEAD"), "ref: refs/heads/main\n")?;
    let core = "[core]\nrepositoryFormatVersion = 1\nsplitIndex = false";
    fs::write(copy.join("config"), format!("{core}\n[extensions]\nobjectFormat = {format}\n"))?;
    for entry in fs::read_dir(folder)?.flatten().filter(|it| it.file_name().as_bytes().starts_with(b"sharedindex.")) {
        fs::write(copy.join(entry.file_name()), read_plain(&entry.path(), MOST_BYTES)?.unwrap_or_default())?;
    }
    Ok(())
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
