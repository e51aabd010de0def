//! Where in a repository a run has stored versions of files, and which of those a person had stored already.

use crate::error::{Context, Result};
use crate::git::Repository;
use crate::git::stored::{self, Difference, Object};
use crate::run::baseline::Baseline;
use crate::run::content::MOST_READ;
use policy::case::fold;
use policy::git::{commits_in, names_commits};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use undo::handle::read_plain;
use undo::{Changed, UndoLog};

/// Where git keeps a version of a file.
#[derive(PartialEq, Eq)]
pub enum Place {
    Index,
    Head,
    Branch(String),
    Stash,
    Sequencer,
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Index => "the index",
            Self::Head => "HEAD",
            Self::Branch(name) => name,
            Self::Stash => "the stash",
            Self::Sequencer => "an unfinished rebase or merge",
        })
    }
}

pub type Versions = HashSet<(PathBuf, Option<Object>)>;

pub struct Search<'a> {
    repository: &'a Repository,
    before: &'a Baseline,
    pub head: Option<String>,
    pub found: Vec<(Place, Vec<Difference>)>,
    new_commits: BTreeSet<String>,
    /// Where `HEAD`, and the branches that have moved, stood when the run began.
    left_commits: BTreeSet<&'a String>,
    written_index: Option<&'a Path>,
}

impl<'a> Search<'a> {
    pub fn new(repository: &'a Repository, before: &'a Baseline, changes: &'a [Changed]) -> Result<Self> {
        let written: Vec<&Path> =
            changes.iter().map(|change| change.path.as_path()).filter(|path| repository.holds_metadata(path)).collect();
        let (head, now, index) =
            (repository.head()?, stored::references(repository)?, repository.git_dir.join("index"));
        let moved = before.references.local.iter().filter(|(name, tip)| now.local.get(*name) != Some(tip));
        let mut search = Self {
            repository,
            before,
            head: head.clone(),
            found: Vec::new(),
            new_commits: BTreeSet::new(),
            left_commits: moved.map(|(_, tip)| tip).chain(&before.head).collect(),
            written_index: written.iter().copied().find(|path| fold(path) == fold(&index)),
        };
        let is_shared_index = |path: &&Path| {
            path.file_name().is_some_and(|name| fold(name.as_ref()).to_string_lossy().starts_with("sharedindex."))
        };
        if search.written_index.is_some() || written.iter().any(is_shared_index) {
            search.found.push((Place::Index, stored::staged(repository, head.as_deref(), None)?));
        }

        let known: HashSet<String> = before.references.all.iter().chain(&before.head).cloned().collect();
        // A step could forge a remote branch. What it fetches into HEAD is in the working tree, unless that is sparse.
        if let Some(head) = head.as_ref().filter(|head| !known.contains(*head)) {
            search.add(Place::Head, head, &known, stored::is_sparse(repository)?)?;
        }
        // A person, or a run in another worktree, may move branches meanwhile.
        let inside = written.iter().filter_map(|path| path.strip_prefix(&repository.common_dir).ok());
        let inside: BTreeSet<PathBuf> = inside.map(|path| fold(path).into_owned()).collect();
        let wrote_all = inside.iter().any(|path| path.starts_with("packed-refs") || path.starts_with("reftable"));
        let wrote = |name: &str| wrote_all || inside.contains(&*fold(name.as_ref()));
        for (name, tip) in BTreeMap::from_iter(&now.local) {
            if !known.contains(tip) && Some(tip) != head.as_ref() && wrote(name) {
                search.add(Place::Branch(name.clone()), tip, &known, true)?;
            }
        }
        let wrote_stash = wrote("refs/stash") || wrote("logs/refs/stash");
        for entry in now.stashes.iter().filter(|entry| wrote_stash && !known.contains(*entry)) {
            search.add(Place::Stash, entry, &known, true)?;
            // `git stash -u` keeps untracked files in a third parent.
            let untracked = stored::between(repository, None, repository.commit(&format!("{entry}^3"))?.as_deref())?;
            search.found.push((Place::Stash, untracked));
        }
        for file in written.iter().filter(|path| names_commits(path)) {
            let text = read_plain(file, MOST_READ).at("read", file)?.unwrap_or_default();
            for commit in commits_in(&String::from_utf8_lossy(&text)) {
                search.add(Place::Sequencer, commit, &known, true)?;
            }
        }
        Ok(search)
    }

    fn add(&mut self, place: Place, tip: &str, known: &HashSet<String>, fetched: bool) -> Result<()> {
        let added = stored::new_on(self.repository, tip, known, fetched)?;
        self.new_commits.extend(added.commits);
        self.found.push((place, added.differences));
        Ok(())
    }

    /// What a person had staged, what the commits that the run left held, and what others have committed meanwhile.
    pub fn persons_versions(&self, undo: &UndoLog) -> Result<Versions> {
        let Self { repository, before, .. } = self;
        let mut versions = match self.written_index.map(|path| undo.before.old_content(path)) {
            Some(None) => Vec::new(),
            saved => stored::staged(repository, before.head.as_deref(), saved.flatten().as_deref())?,
        };
        for commit in &self.left_commits {
            versions.extend(stored::between(repository, None, Some(commit))?);
        }
        let is_others = |id: &&String| undo.before.made_by_others(&stored::loose_file(repository, id), before.noted_at);
        versions.extend(stored::changed_by(repository, &Vec::from_iter(self.new_commits.iter().filter(is_others)))?);
        Ok(versions.into_iter().map(|version| (version.path, version.after)).collect())
    }
}
