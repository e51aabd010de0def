//! Commits, trees and blobs that are what their ids say. A step may overwrite an object, and git reads most unchecked.

use super::repository::Repository;
use super::stored::contents_by;
use crate::error::Result;
use policy::files::vetting::MOST_BYTES;
use policy::git::held::Kind;
use sha2::Digest;
use std::collections::{HashMap, HashSet};
use std::path::Path;

pub type Entry = (Kind, String);

/// By id, so that one serves every repository.
#[derive(Default)]
pub struct Objects(HashMap<String, Vec<u8>>);

/// `like` is any id of the repository, whose length tells the hash.
pub fn id_of(kind: &str, bytes: &[u8], like: &str) -> String {
    let head = format!("{kind} {}\0", bytes.len());
    match like.len() {
        64 => hex::encode(sha2::Sha256::new().chain_update(head).chain_update(bytes).finalize()),
        _ => hex::encode(sha1::Sha1::new().chain_update(head).chain_update(bytes).finalize()),
    }
}

impl Objects {
    /// What each commit holds at `path`. One that cannot be read that far is left out.
    pub fn entries<'a, Name>(
        &mut self,
        repository: &Repository,
        commits: &'a [(Name, String)],
        path: &Path,
    ) -> Result<Vec<(&'a Name, Option<Entry>)>> {
        self.load(repository, "commit", commits.iter().map(|(_, id)| id.as_str()))?;
        let top = |(name, id): &'a (Name, String)| {
            let tree = self.0.get(id)?.strip_prefix(b"tree ")?.get(..id.len())?;
            Some((name, Some((Kind::Folder, String::from_utf8_lossy(tree).into_owned()))))
        };
        let mut found: Vec<_> = commits.iter().filter_map(top).collect();
        for name in path {
            let trees = found.iter().filter_map(|(_, entry)| entry.as_ref().filter(|(kind, _)| *kind == Kind::Folder));
            self.load(repository, "tree", trees.map(|(_, id)| id.as_str()))?;
            let mut inside = HashMap::new();
            found.retain_mut(|(_, entry)| {
                let Some((Kind::Folder, id)) = entry.take() else { return true };
                let Some(tree) = self.0.get(&id) else { return false };
                let length = id.len() / 2;
                entry.clone_from(inside.entry(id).or_insert_with(|| entry_in(tree, name.as_encoded_bytes(), length)));
                true
            });
        }
        Ok(found)
    }

    /// The tips and their newest ancestors. git's list is only a guess: each counts once a verified commit names it.
    pub fn history(&mut self, repository: &Repository, tips: &[&str], most: usize) -> Result<Vec<String>> {
        let list = repository.git(["rev-list", "--ignore-missing", "--stdin", &format!("--max-count={most}")])?;
        let listed = list.input((tips.join("\n") + "\n").into()).briefly().output(&[0])?;
        self.load(repository, "commit", String::from_utf8_lossy(&listed).lines())?;
        let (mut pending, mut found) = (Vec::from_iter(tips.iter().map(|id| id.to_string())), HashSet::new());
        while let Some(id) = pending.pop() {
            if let Some(commit) = self.0.get(&id).filter(|_| found.insert(id.clone())) {
                let text = String::from_utf8_lossy(commit);
                pending.extend(text.lines().skip(1).map_while(|line| line.strip_prefix("parent ")).map(str::to_owned));
            }
        }
        Ok(found.into_iter().collect())
    }

    pub fn file(&mut self, repository: &Repository, commit: &str, path: &Path) -> Result<Option<Vec<u8>>> {
        let commits = [((), commit.to_owned())];
        let Some((_, Some((_, id)))) = self.entries(repository, &commits, path)?.pop() else { return Ok(None) };
        self.load(repository, "blob", [id.as_str()].into_iter())?;
        Ok(self.0.get(&id).cloned())
    }

    fn load<'a>(&mut self, repository: &Repository, kind: &str, ids: impl Iterator<Item = &'a str>) -> Result<()> {
        let missing: HashSet<&str> = ids.filter(|id| !self.0.contains_key(*id)).collect();
        let read = contents_by(|| Ok(repository.reader()?.briefly()), missing.into_iter(), MOST_BYTES);
        self.0.extend(read?.into_iter().filter(|(id, bytes)| id_of(kind, bytes, id) == *id));
        Ok(())
    }
}

/// Each of a tree's rows is a mode, a space, a name, a zero and an id of `length` bytes.
fn entry_in(mut tree: &[u8], wanted: &[u8], length: usize) -> Option<Entry> {
    loop {
        let (row, rest) = tree.split_at(tree.iter().position(|byte| *byte == 0)?);
        let (mode, name) = row.split_at(row.iter().position(|byte| *byte == b' ')?);
        let (id, rest) = rest[1..].split_at_checked(length)?;
        if &name[1..] == wanted {
            let kind = match mode {
                b"40000" | b"040000" => Kind::Folder,
                b"100755" => Kind::Executable,
                b"120000" => Kind::Link,
                b"160000" => Kind::Submodule,
                _ => Kind::File,
            };
            return Some((kind, hex::encode(id)));
        }
        tree = rest;
    }
}
