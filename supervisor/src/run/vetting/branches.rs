//! What the branches held when the run began. Only their commits' ids are noted then; the rest is read when it is needed.

use super::content::{Found, is_vacant, unknown};
use crate::git::stored::{References, is_sparse};
use crate::git::verified::{Entry, Objects};
use crate::git::{Repository, settings};
use policy::git::address::resolve;
use policy::git::held::{Held, Kind, Removal};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// Submodules nest no deeper than this.
const MOST_LEVELS: usize = 8;
const MOST_COMMITS: usize = 1000;

/// Each commit with a name for it.
type Tips = Vec<(String, String)>;

pub struct Branches {
    repository: Repository,
    base: Option<String>,
    tips: Tips,
    /// By full name, the local ones first.
    named: Tips,
    /// The newest commits that the tips lead to. Read when first needed.
    history: Option<Tips>,
    objects: Objects,
}

impl Branches {
    pub fn new(repository: &Repository, head: Option<&str>, references: &References) -> Self {
        let named = [&references.local, &references.remote].into_iter().flat_map(BTreeMap::from_iter);
        let named: Tips = named.map(|(name, id)| (name.clone(), id.clone())).collect();
        let short = |name: &str| name.splitn(3, '/').last().unwrap_or_default().to_owned();
        let mut tips: Tips = named.iter().map(|(name, id)| (short(name), id.clone())).collect();
        tips.extend(head.map(|id| ("HEAD".to_owned(), id.to_owned())));
        tips.extend(references.stashes.iter().map(|id| ("the stash".to_owned(), id.clone())));
        let mut seen = HashSet::new();
        tips.retain(|(_, id)| seen.insert(id.clone()));
        Self {
            repository: repository.clone(),
            base: head.map(str::to_owned),
            tips,
            named,
            history: None,
            objects: Objects::default(),
        }
    }

    /// A path in a linked worktree or a clone counts from that one's top. One in a submodule has the commits that the
    /// branches state for it.
    pub fn held(&mut self, path: &Path) -> Found<Vec<Held>> {
        let Some(root) = self.work_tree_of(path) else { return Ok(Vec::new()) };
        Ok(self.versions(&root, path)?.into_iter().flatten().collect())
    }

    /// What the branches' recent commits held.
    pub fn held_earlier(&mut self, path: &Path) -> Found<Vec<Held>> {
        let Some(root) = self.work_tree_of(path) else { return Ok(Vec::new()) };
        if self.history.is_none() {
            let tips: Vec<&str> = self.tips.iter().map(|(_, id)| id.as_str()).collect();
            let commits = self.objects.history(&self.repository, &tips, MOST_COMMITS).map_err(unknown)?;
            self.history = Some(commits.into_iter().map(|id| (id.clone(), id)).collect());
        }
        let (history, inside) = (self.history.as_deref().unwrap_or_default(), path.strip_prefix(&root).unwrap_or(path));
        Ok(self
            .objects
            .entries(&self.repository, history, inside)
            .map_err(unknown)?
            .into_iter()
            .filter_map(held)
            .collect())
    }

    /// What the branch that is checked out around `path` held there, unless the workspace is still on its first one.
    /// A branch that the run made counts as the remote one of its name, or else as the commit that it is at.
    pub fn held_by_checkout(&mut self, path: &Path) -> Found<Vec<Held>> {
        let Some(root) = self.work_tree_of(path) else { return Ok(Vec::new()) };
        let Some(repository) = self.repository_at(&root) else { return Ok(Vec::new()) };
        if !self.commits_of_submodule(&root)?.is_empty() {
            return self.held(path);
        }
        let branch = repository.git(["symbolic-ref", "--quiet", "HEAD"]).map_err(unknown)?;
        let branch = String::from_utf8_lossy(&branch.briefly().output(&[0, 1]).map_err(unknown)?).trim().to_owned();
        let is_its_remote = |name: &str| name.splitn(4, '/').nth(3) == branch.strip_prefix("refs/heads/");
        let is_it = |name: &str| name == branch || (name.starts_with("refs/remotes/") && is_its_remote(name));
        let head = repository.head().map_err(unknown)?;
        let by_name = self.named.iter().find(|(name, _)| is_it(name));
        let tip = by_name.or_else(|| self.tips.iter().find(|(_, id)| Some(id) == head.as_ref()));
        let is_other = |(_, id): &&(String, String)| root != self.repository.root || Some(id) != self.base.as_ref();
        let tip: Tips = tip.filter(is_other).cloned().into_iter().collect();
        let inside = path.strip_prefix(&root).unwrap_or(path);
        Ok(self
            .objects
            .entries(&self.repository, &tip, inside)
            .map_err(unknown)?
            .into_iter()
            .filter_map(held)
            .collect())
    }

    /// Whether git could be removing this as part of a checkout, or of a work tree whose `.git` has gone already.
    pub fn tracks(&mut self, path: &Path) -> Found<bool> {
        Ok(self.root_tracking(path)?.is_some())
    }

    pub fn removal(&mut self, path: &Path) -> Found<Removal> {
        let Some(root) = self.root_tracking(path)? else { return Ok(Removal::default()) };
        let mut removal =
            Removal { work_tree_is_gone: root != self.repository.root && is_vacant(&root), ..Removal::default() };
        let Some(repository) = self.repository_at(&root).filter(|_| !removal.work_tree_is_gone) else {
            return Ok(removal);
        };
        let inside = path.strip_prefix(&root).unwrap_or(path);
        let head: Tips = repository.head().map_err(unknown)?.map(|id| (String::new(), id)).into_iter().collect();
        let in_head = self.objects.entries(&repository, &head, inside).map_err(unknown)?;
        removal.follows_branch = matches!(in_head[..], [(_, None)]) && self.versions(&root, path)?.contains(&None);
        if !removal.follows_branch && is_sparse(&repository).map_err(unknown)? {
            let git = repository.git(["--literal-pathspecs", "ls-files", "-t", "-z", "--"]).map_err(unknown)?;
            let rows = git.args([inside]).briefly().output(&[0]).map_err(unknown)?;
            removal.is_outside_sparse_checkout = rows.starts_with(b"S ");
        }
        Ok(removal)
    }

    /// The addresses of the base commit's submodules, and of theirs as far as they are here. `remotes` are the repository's.
    pub fn stated_addresses(&mut self, remotes: &[String]) -> Found<Vec<String>> {
        let above = [remotes, &[self.repository.root.display().to_string()]].concat();
        let mut pending: Vec<_> =
            self.base.iter().map(|id| (self.repository.clone(), id.clone(), above.clone(), 0)).collect();
        let mut found = Vec::new();
        while let Some((repository, commit, above, level)) = pending.pop() {
            let Some(text) = self.objects.file(&repository, &commit, ".gitmodules".as_ref()).map_err(unknown)? else {
                continue;
            };
            let listed = settings::in_text(&repository.program.clone().map_err(unknown)?, &text).map_err(unknown)?;
            let listed = listed.unwrap_or_default();
            for (module, url) in listed.iter().filter_map(|it| Some((it.key.strip_suffix(".url")?, &it.value))) {
                let addresses: Vec<String> = above.iter().map(|base| resolve(base, url)).collect();
                found.extend(addresses.iter().cloned());
                let path = Path::new(settings::last(&listed, &format!("{module}.path")).unwrap_or_default());
                let root = repository.root.join(path);
                if level < MOST_LEVELS
                    && root.join(".gitmodules").exists()
                    && let Some(inner) = Repository::at(&root, &repository.program)
                    && let Some((_, Some((Kind::Submodule, id)))) =
                        self.objects.entries(&repository, &[((), commit.clone())], path).map_err(unknown)?.pop()
                {
                    pending.push((inner, id, addresses, level + 1));
                }
            }
        }
        Ok(found)
    }

    fn root_tracking(&mut self, path: &Path) -> Found<Option<PathBuf>> {
        let Some(nearest) = self.work_tree_of(path) else { return Ok(None) };
        let without_marker = path.ancestors().skip(1).take_while(|folder| *folder != nearest);
        for root in [&*nearest].into_iter().chain(without_marker) {
            if self.versions(root, path)?.iter().any(Option::is_some) {
                return Ok(Some(root.to_owned()));
            }
        }
        // Without its `.git`, a submodule's commits cannot be read.
        for root in path.ancestors().skip(1) {
            if self.repository_at(root).is_none() && !self.commits_of_submodule(root)?.is_empty() {
                return Ok(Some(root.to_owned()));
            }
        }
        Ok(None)
    }

    /// One for each commit that the work tree at `root` could take. `None` where it lacks the path.
    fn versions(&mut self, root: &Path, path: &Path) -> Found<Vec<Option<Held>>> {
        let commits = self.commits_of_submodule(root)?;
        let inner = self.repository_at(root).filter(|_| !commits.is_empty());
        let (repository, tips) = inner.as_ref().map_or((&self.repository, &self.tips), |inner| (inner, &commits));
        let entries =
            self.objects.entries(repository, tips, path.strip_prefix(root).unwrap_or(path)).map_err(unknown)?;
        Ok(entries.into_iter().map(held).collect())
    }

    fn commits_of_submodule(&mut self, root: &Path) -> Found<Tips> {
        let stated = self.held(root)?.into_iter().filter(|held| held.kind == Kind::Submodule);
        Ok(stated.map(|held| (held.branch, held.id)).collect())
    }

    fn repository_at(&self, root: &Path) -> Option<Repository> {
        if root == self.repository.root {
            Some(self.repository.clone())
        } else {
            Repository::at(root, &self.repository.program)
        }
    }

    /// The nearest folder above `path` that has a `.git`. `None` for the repository's own top.
    fn work_tree_of(&self, path: &Path) -> Option<PathBuf> {
        let is_top = |folder: &&Path| *folder == self.repository.root || folder.join(".git").exists();
        let above = path.ancestors().skip(1).filter(|_| path != self.repository.root);
        above.into_iter().find(is_top).map(Path::to_owned)
    }
}

fn held((name, entry): (&String, Option<Entry>)) -> Option<Held> {
    entry.map(|(kind, id)| Held { branch: name.clone(), kind, id })
}
