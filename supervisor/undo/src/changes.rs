//! The net change since the log began.

use crate::changed::Changed;
use crate::handle::Handle;
use crate::records::Records;
use crate::state::{State, entry_at};
use policy::files::{Effect, Entry};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A name that may have changed.
struct Candidate<'a> {
    path: &'a Path,
    before: &'a State,
    now: Entry,
}

/// Is shown each change, with the start of a file's new content.
pub type Reader<'a> = &'a mut dyn FnMut(&Changed, &[u8]) -> io::Result<()>;

/// Leaves a name beneath a new folder out.
pub type Skip<'a> = &'a dyn Fn(&Path) -> bool;

/// In path order, so a folder comes before what it holds.
pub fn all(log: &Records, skip: Skip<'_>, most: usize, reader: Reader<'_>) -> io::Result<Vec<Changed>> {
    let mut found = Vec::new();
    walk(log, log.iter().map(|record| &record.path), skip, &mut |Candidate { path, before, now }| {
        let (after, head) =
            if now == Entry::File { State::with_head(path, most)? } else { (State::of(path)?, Vec::new()) };
        if *before != after {
            let change = Changed { path: path.into(), before: before.clone(), after };
            reader(&change, &head)?;
            found.push(change);
        }
        Ok(())
    })?;
    Ok(found)
}

pub fn among(
    log: &Records,
    paths: &BTreeSet<PathBuf>,
    skip: Skip<'_>,
    mut wanted: impl FnMut(Effect<'_>) -> bool,
) -> io::Result<Vec<Changed>> {
    let mut found = Vec::new();
    walk(log, paths.iter(), skip, &mut |Candidate { path, before, now }| {
        if wanted(Effect { path, before: before.entry(), after: now }) {
            let after = State::of(path)?;
            found.extend((*before != after).then(|| Changed { path: path.into(), before: before.clone(), after }));
        }
        Ok(())
    })?;
    Ok(found)
}

fn walk<'a>(
    log: &Records,
    paths: impl Iterator<Item = &'a PathBuf>,
    skip: Skip<'_>,
    visit: Visit<'_>,
) -> io::Result<()> {
    let roots: BTreeMap<&PathBuf, &State> =
        paths.filter_map(|path| log.record_for(path)).map(|record| (&record.path, &record.state)).collect();
    roots
        .into_iter()
        .try_for_each(|(path, before)| descend(Candidate { path, before, now: entry_at(path)? }, skip, visit))
}

type Visit<'a> = &'a mut dyn FnMut(Candidate<'_>) -> io::Result<()>;

/// Visits a name and, if it is a new folder, all that it holds.
fn descend(candidate: Candidate<'_>, skip: Skip<'_>, visit: Visit<'_>) -> io::Result<()> {
    let (path, is_new_folder) =
        (candidate.path, candidate.now == Entry::Folder && candidate.before.entry() != Entry::Folder);
    visit(candidate)?;
    if !is_new_folder {
        return Ok(());
    }
    // A step could close a folder to hide what it put there.
    let folder = Handle::exact(path)?;
    let (mode, pinned) = (folder.stat.st_mode & 0o7777, folder.pinned_path());
    let is_closed = mode & 0o500 != 0o500;
    let set_mode = |wanted: u32| {
        if is_closed { fs::set_permissions(&pinned, PermissionsExt::from_mode(wanted)) } else { Ok(()) }
    };
    set_mode(mode | 0o500)?;
    let listed =
        fs::read_dir(&pinned)?.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))));
    let listed = listed.collect::<io::Result<BTreeMap<_, _>>>()?;
    // One descriptor for each level would run out in a deep tree.
    let _folder = is_closed.then_some(folder);
    let visited = listed.into_iter().try_for_each(|(name, kind)| {
        let child = path.join(name);
        if skip(&child) {
            return Ok(());
        }
        let now = if kind.is_file() { Entry::File } else { entry_at(&child)? };
        descend(Candidate { path: &child, before: &State::Absent, now }, skip, visit)
    });
    set_mode(mode).and(visited)
}
