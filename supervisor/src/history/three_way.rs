//! What a merge must write, given the preview's base, its result and the workspace as it is now.

use super::previewed::{Previewed, damaged};
use crate::error::{Context, Result};
use crate::git::conversion::unchanged_since;
use crate::git::filters::Filters;
use crate::git::merge_file::{self, LineEnding};
use crate::git::{ignore, stored};
use crate::run::{MOST_DIFFED_BYTES, Patch, Uncommitted};
use policy::files::Entry;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use undo::handle::read_plain;
use undo::{Changed, State};

pub struct Resolution {
    /// In the workspace, in path order.
    pub changes: Vec<Changed>,
    pub conflicts: Vec<PathBuf>,
    /// Files with both sides' changes, each with where its new content is.
    pub combined: BTreeMap<PathBuf, PathBuf>,
    /// The preview's files with the workspace's line endings.
    converted: BTreeMap<PathBuf, PathBuf>,
    folder: TempDir,
}

/// Writes nothing in the workspace.
pub fn resolve(previewed: &Previewed) -> Result<Resolution> {
    let (top, parent) = (previewed.project.top(), &previewed.run.path);
    let mut resolution = Resolution {
        changes: Vec::new(),
        conflicts: Vec::new(),
        combined: BTreeMap::new(),
        converted: BTreeMap::new(),
        folder: tempfile::tempdir_in(parent).at("make a folder in", parent)?,
    };
    let mut edited = Vec::new();
    for change in &previewed.changes {
        let path = top.join(&change.path);
        let now = State::of(&path).at("read", &path)?;
        if now.has_content_of(&change.before) || now.has_content_of(&change.after) {
            resolution.add(change, path, now, change.after.clone());
        } else {
            edited.push((change, path, now));
        }
    }
    let (cached, mut unmerged) = (in_caches(previewed, &edited)?, Vec::new());
    for (change, path, now) in edited {
        let after = match (change.before.entry(), now.entry()) {
            _ if cached.contains(&path) => Some(change.after.clone()),
            (Entry::File, Entry::File) => resolution.merge_text(previewed, change, &path)?,
            _ => None,
        };
        match after {
            Some(after) => resolution.add(change, path, now, after),
            None => unmerged.push((change, path, now)),
        }
    }
    let unchanged = only_converted(previewed, &unmerged)?;
    for (change, path, now) in unmerged {
        if unchanged.contains(&change.path) {
            resolution.add(change, path, now, change.after.clone());
        } else {
            resolution.conflicts.push(path);
        }
    }
    resolution.settle_folders(previewed)?;
    Ok(resolution)
}

impl Resolution {
    /// Where the new content of a file in the workspace is.
    pub fn content(&self, previewed: &Previewed, path: &Path) -> PathBuf {
        let relative = path.strip_prefix(previewed.project.top()).unwrap_or(path);
        let made = self.combined.get(path).or(self.converted.get(path));
        made.cloned().unwrap_or_else(|| Patch::of(&previewed.run).previewed_content(relative))
    }

    /// A file keeps its own mode unless the preview changed it.
    fn add(&mut self, change: &Changed, path: PathBuf, now: State, after: State) {
        let after = match (&change.before, after, &now) {
            (State::File { mode: before, .. }, State::File { mode: after, sha256 }, State::File { mode, .. })
                if *before == after =>
            {
                State::File { mode: *mode, sha256 }
            }
            (State::Absent, State::Folder { .. }, State::Folder { .. }) => now.clone(),
            (_, after, _) => after,
        };
        self.changes.extend((now != after).then_some(Changed { path, before: now, after }));
    }

    /// `None` if the two sides conflict, or are not text.
    fn merge_text(&mut self, previewed: &Previewed, change: &Changed, path: &Path) -> Result<Option<State>> {
        let Some((base, ours)) = base_text(previewed, change)?.zip(text_in(path)?) else { return Ok(None) };
        // A checkout converts line endings, and a file that was written in the workspace keeps its own.
        let ending = LineEnding::of(&ours).filter(|ours| LineEnding::of(&base).is_some_and(|base| base != *ours));
        let convert = |text: Vec<u8>| ending.map(|ending| ending.convert(&text)).unwrap_or(text);
        let base = convert(base);
        let State::File { mode, sha256 } = &change.after else {
            return Ok((base == ours).then(|| change.after.clone()));
        };
        let Some(theirs) = text_in(&Patch::of(&previewed.run).previewed_content(&change.path))? else {
            return Ok(None);
        };
        if digest(&theirs) != *sha256 {
            return Err(damaged(path));
        }
        // A new mode was meant for the content that the preview saw.
        if base != ours && change.before.has_content_of(&change.after) {
            return Ok(None);
        }
        let file = self.folder.path().join((self.combined.len() + self.converted.len()).to_string());
        let (text, made) = if base == ours {
            (Some(convert(theirs)), &mut self.converted)
        } else {
            let program = previewed.project.git_program()?;
            (merge_file::merge(&program, self.folder.path(), [&ours, &base, &convert(theirs)])?, &mut self.combined)
        };
        let Some(text) = text else { return Ok(None) };
        fs::write(&file, &text).at("write", &file)?;
        made.insert(path.to_owned(), file);
        Ok(Some(State::File { mode: *mode, sha256: digest(&text) }))
    }

    /// A folder goes only if the preview knew all that is in it. One that a new file needs is made again.
    fn settle_folders(&mut self, previewed: &Previewed) -> Result<()> {
        let top = previewed.project.top();
        let known: HashSet<PathBuf> = previewed.changes.iter().map(|change| top.join(&change.path)).collect();
        let mut needed = BTreeSet::new();
        for Changed { path, before, after } in &self.changes {
            if before.entry() == Entry::Folder && after.entry() != Entry::Folder {
                let listed = fs::read_dir(path).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
                let inside = listed.at("read", path)?.into_iter().map(|entry| entry.path());
                self.conflicts.extend(inside.filter(|path| !known.contains(path)));
            } else if *before == State::Absent {
                let above = path.ancestors().skip(1).take_while(|folder| *folder != top);
                needed.extend(above.filter(|folder| !known.contains(*folder)).map(Path::to_owned));
            }
        }
        for path in needed {
            match State::of(&path).at("read", &path)? {
                State::Folder { .. } => {}
                State::Absent => {
                    self.changes.push(Changed { path, before: State::Absent, after: State::Folder { mode: 0o755 } });
                }
                _ => self.conflicts.push(path),
            }
        }
        self.changes.sort_by(|one, other| one.path.cmp(&other.path));
        self.conflicts.sort();
        Ok(())
    }
}

/// Running the tests after the preview must not make a conflict.
fn in_caches(previewed: &Previewed, edited: &[(&Changed, PathBuf, State)]) -> Result<HashSet<PathBuf>> {
    let Some(repository) = &previewed.project.repository else { return Ok(HashSet::new()) };
    let beneath = |is_cache: fn(&Path) -> bool| -> Vec<PathBuf> {
        let holds = |path: &&PathBuf| path.ancestors().skip(1).take_while(|it| *it != repository.root).any(is_cache);
        edited.iter().map(|(_, path, _)| path).filter(holds).cloned().collect()
    };
    // uv marks a virtual environment as a cache too.
    let tagged = beneath(|folder| folder.join("CACHEDIR.TAG").exists() && !folder.join("pyvenv.cfg").exists());
    Ok(ignore::ignored(repository, &tagged)?.into_iter().chain(beneath(|it| it.ends_with("__pycache__"))).collect())
}

/// The files among `unmerged` that git would store as they are in the base commit.
fn only_converted(previewed: &Previewed, unmerged: &[(&Changed, PathBuf, State)]) -> Result<HashSet<PathBuf>> {
    // The base of these is the workspace's own copy, byte for byte.
    let taken: HashSet<PathBuf> = Uncommitted::of(&previewed.run).paths()?.into_iter().collect();
    let files = unmerged.iter().filter(|(change, _, now)| {
        (change.before.entry(), now.entry()) == (Entry::File, Entry::File) && !taken.contains(&change.path)
    });
    let paths: Vec<&Path> = files.map(|(change, ..)| change.path.as_path()).collect();
    let base = if paths.is_empty() { None } else { previewed.base()? };
    let Some((repository, commit)) = base else { return Ok(HashSet::new()) };
    unchanged_since(&Filters::of(repository, &previewed.project.home)?, &commit, &paths, &previewed.run.path)
}

fn base_text(previewed: &Previewed, change: &Changed) -> Result<Option<Vec<u8>>> {
    let is_base = |text: &Vec<u8>| matches!(&change.before, State::File { sha256, .. } if *sha256 == digest(text));
    if let Some(text) = text_in(&Patch::of(&previewed.run).base_content(&change.path))? {
        return Ok(Some(text).filter(is_base));
    }
    // Version 0.1.0 kept no copy of the base.
    let Some((repository, commit)) = previewed.base()? else { return Ok(None) };
    let blobs = stored::blobs_at(repository, &commit, &[&change.path])?;
    let contents = stored::contents(repository, blobs.values().map(String::as_str), MOST_DIFFED_BYTES as usize)?;
    let texts = contents.into_values().filter(|text| !text.contains(&0));
    Ok(texts.flat_map(|text| [LineEnding::CrLf.convert(&text), text]).find(is_base))
}

/// `None` if the file is missing, large or binary.
fn text_in(file: &Path) -> Result<Option<Vec<u8>>> {
    let most = MOST_DIFFED_BYTES as usize;
    let bytes = read_plain(&crate::paths::real(file), most + 1).at("read", file)?;
    Ok(bytes.filter(|bytes| bytes.len() <= most && !bytes.contains(&0)))
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
