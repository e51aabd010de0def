//! What steps have done to make git ignore things, so that no later run takes that for a person's choice.

use super::make_private;
use crate::error::{Context, Result};
use crate::git::ignore::{is_rule_file, rules_in};
use policy::case::fold;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use undo::stored::Versioned;
use undo::{Changed, UndoLog, path_text};

pub struct IgnoreRecord {
    pub file: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub struct BySteps {
    rules: BTreeMap<Name, RuleFile>,
    /// Folders in which a step took a file out of git, and left it on disk.
    untracked: BTreeSet<Name>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Name(#[serde(with = "path_text")] PathBuf);

#[derive(Serialize, Deserialize)]
struct RuleFile {
    /// As a person last left it.
    before: String,
    /// The hash of each version that steps have left since. Any other is a person's.
    written: BTreeSet<String>,
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Each changed file of ignore rules, with its old text.
pub fn rules_before(changes: &[Changed], undo: &UndoLog) -> Result<Vec<(PathBuf, String)>> {
    let old = |path: &Path| undo.before.old_content(path).map_or(Ok(String::new()), |saved| rules_in(&saved));
    let paths = changes.iter().map(|change| &change.path).filter(|path| is_rule_file(path));
    paths.map(|path| Ok((path.clone(), old(path)?))).collect()
}

impl IgnoreRecord {
    pub fn read(&self) -> Result<BySteps> {
        Versioned::read(&self.file).map(Option::unwrap_or_default).at("read", &self.file)
    }

    pub fn add(&self, rules: Vec<(PathBuf, String)>, untracked: Vec<PathBuf>) -> Result<()> {
        if rules.is_empty() && untracked.is_empty() {
            return Ok(());
        }
        let folder = self.file.parent().unwrap_or(&self.file);
        make_private(folder)?;
        // Runs in other worktrees write it too.
        let _lock = std::fs::File::open(folder).and_then(|open| open.lock().map(|()| open)).at("lock", folder)?;
        let mut known = self.read()?;
        for (path, before) in rules {
            let (now, name) = (hash(&rules_in(&path)?), Name(path));
            let earlier = known.rules.remove(&name).filter(|file| file.written.contains(&hash(&before)));
            let mut file = earlier.unwrap_or(RuleFile { before, written: BTreeSet::new() });
            file.written.insert(now);
            known.rules.insert(name, file);
        }
        known.untracked.extend(untracked.iter().filter_map(|file| file.parent()).map(|folder| Name(folder.to_owned())));
        Versioned::new(known).write(&self.file).at("write", &self.file)
    }
}

impl BySteps {
    /// By folded path, the person's text of each file that now holds a step's.
    pub fn texts_before(&self) -> Result<BTreeMap<PathBuf, String>> {
        let mut texts = BTreeMap::new();
        for (Name(path), file) in &self.rules {
            if file.written.contains(&hash(&rules_in(path)?)) {
                texts.insert(fold(path).into_owned(), file.before.clone());
            }
        }
        Ok(texts)
    }

    pub fn untracked_in(&self, folder: &Path) -> bool {
        self.untracked.range(Name(folder.to_owned())..).next().is_some_and(|Name(first)| first.starts_with(folder))
    }
}
