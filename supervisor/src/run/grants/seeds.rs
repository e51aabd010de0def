//! Fills planlock's cache or the private home from a folder of the user's.

use crate::cache::Sources;
use crate::state::make_folders;
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use sandbox::existing;
use sandbox_profiles::profile::{Machine, Seed};
use serde::{Deserialize, Serialize};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};
use undo::handle::Handle;
use undo::remove_tree;
use undo::stored::Versioned;

#[derive(Serialize, Deserialize)]
struct Filled {
    /// What was asked for, with its variables filled in.
    seed: String,
    sources: Sources,
}

/// `record` is a file that says how things stood when nothing was left to fill.
pub fn fill_if_changed(seed: &Seed, machine: &Machine, (from, to): (&Path, &Path), record: &Path) -> io::Result<()> {
    let signs = seed.changes_with.iter().flat_map(|entry| machine.patterns(entry)).flat_map(|it| existing(&it));
    let signs: Vec<PathBuf> = signs.collect();
    let (asked, began) = (format!("{:?}", (from, to, &seed.link, &seed.copy, &signs)), SystemTime::now());
    let filled: Option<Filled> = Versioned::read(record).ok().flatten();
    if filled.is_some_and(|then| then.seed == asked && then.sources.are_unchanged()) {
        return Ok(());
    }
    fill(seed, from, to)?;
    let watched: Vec<PathBuf> = if seed.changes_with.is_empty() { all_that_counts(seed, from) } else { signs };
    let watched = watched.into_iter().chain([to.to_owned()]).map(|it| if it.is_dir() { it.join("") } else { it });
    // Only speed is lost if it cannot be kept.
    let _ = Sources::new(watched, began).map(|sources| Versioned::new(Filled { seed: asked, sources }).write(record));
    Ok(())
}

/// The folders in which a match could appear, and the files that are copied.
fn all_that_counts(seed: &Seed, from: &Path) -> Vec<PathBuf> {
    let parsed = |globs: &[String]| Vec::from_iter(globs.iter().map(|glob| Pattern::parse(glob, from, from)));
    let (linked, copied) = (parsed(&seed.link), parsed(&seed.copy));
    let copied: PathSet = copied.into_iter().map(Pattern::with_contents).collect();
    let counts = |entry: &walkdir::DirEntry| {
        let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
        let may_hold_link = || linked.iter().any(|it| !it.matches(path) && it.reaches_into(path));
        copied.contains(path) || (is_folder && (copied.reaches_into(path) || may_hold_link()))
    };
    let below = walkdir::WalkDir::new(from).min_depth(1).into_iter().filter_entry(counts).flatten();
    below.map(walkdir::DirEntry::into_path).chain([from.to_owned()]).collect()
}

pub fn fill(seed: &Seed, from: &Path, to: &Path) -> io::Result<()> {
    let matching = |globs: &[String]| {
        globs.iter().flat_map(|glob| existing(&Pattern::parse(glob, from, from))).collect::<Vec<_>>()
    };
    remove_dead_links(seed, from, to)?;
    let mut ready = PathBuf::new();
    let mut place_for = |shared: &Path| -> io::Result<PathBuf> {
        let own = to.join(shared.strip_prefix(from).map_err(io::Error::other)?);
        if let Some(folder) = own.parent().filter(|folder| *folder != ready) {
            make_folders(folder)?;
            folder.clone_into(&mut ready);
        }
        Ok(own)
    };
    for shared in matching(&seed.link).into_iter().filter(|shared| shared.exists()) {
        let own = place_for(&shared)?;
        if own.symlink_metadata().is_err() {
            symlink(&shared, &own)?;
        }
    }
    let files = matching(&seed.copy)
        .into_iter()
        .flat_map(walkdir::WalkDir::new)
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    for shared in files.map(walkdir::DirEntry::into_path) {
        let (own, modified) =
            (place_for(&shared)?, |path: &Path| path.symlink_metadata().and_then(|about| about.modified()).ok());
        if modified(&own) < modified(&shared) {
            remove_tree(&own)?;
            fs::copy(&shared, &own)?;
        }
    }
    Ok(())
}

/// The user has cleaned the shared cache, and a tool cannot download to a name that such a link holds.
fn remove_dead_links(seed: &Seed, from: &Path, to: &Path) -> io::Result<()> {
    for own in seed.link.iter().flat_map(|glob| existing(&Pattern::parse(glob, to, to))) {
        let shared: PathBuf = from.join(own.strip_prefix(to).map_err(io::Error::other)?);
        let is_dead: bool = !shared.exists() && fs::read_link(&own).is_ok_and(|target| target == shared);
        // A step may have left a link on the way to it.
        if is_dead && Handle::exact(&own).is_ok() {
            fs::remove_file(&own)?;
        }
    }
    Ok(())
}
