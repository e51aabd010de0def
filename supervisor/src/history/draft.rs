//! The commits that planlock adds to a preview's own, as `git add -A` would have made them.

use super::previewed::{Previewed, damaged};
use crate::error::{Context, Result};
use crate::git::filters::Filters;
use crate::git::ignore::{is_rule_file, matched_with, rules_in};
use crate::git::{Repository, list, paths_in, settings, stored};
use crate::paths::real;
use crate::run::{Patch, Uncommitted};
use policy::case::fold;
use policy::files::Entry;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use undo::{Changed, State};

pub struct Draft<'a> {
    pub previewed: &'a Previewed,
    pub filters: &'a Filters<'a>,
    /// A quarantine.
    pub repository: &'a Repository,
}

impl Draft<'_> {
    /// A commit on `base` of these paths, as the person had them when the preview began.
    pub fn commit_uncommitted(&self, base: &str, paths: &[PathBuf]) -> Result<String> {
        if paths.is_empty() {
            return Ok(base.to_owned());
        }
        let files = real(&Uncommitted::of(&self.previewed.run).files());
        let is_present = |path: &&PathBuf| {
            let file = files.join(path);
            undo::handle::Handle::exact(&file).is_ok_and(|found| !found.is_folder())
        };
        let (present, gone): (Vec<&PathBuf>, Vec<&PathBuf>) = paths.iter().partition(is_present);
        self.repository.writer()?.args(["read-tree", base]).output(&[0])?;
        stored::stage(self.repository, gone.iter().map(|path| (path.as_path(), None)), base.len())?;
        self.add(&files, &present)?;
        self.commit(base, &format!("Add the uncommitted work that run {} began with", self.previewed.run.id))
    }

    /// A commit on `parent` of the tree that the preview left, which began as `start`. Also returns the changed files
    /// that git ignores.
    pub fn commit_result(&self, start: &str, parent: &str) -> Result<(String, Vec<PathBuf>)> {
        let Self { previewed, repository, .. } = *self;
        let (top, files) = (previewed.project.top(), real(&Patch::of(&previewed.run).previewed_content("".as_ref())));
        let (present, gone): (Vec<&Changed>, Vec<&Changed>) =
            previewed.changes.iter().partition(|change| matches!(change.after.entry(), Entry::File | Entry::Link));
        present.iter().try_for_each(|change| require_intact(change, &files))?;

        repository.writer()?.args(["read-tree", parent]).output(&[0])?;
        let tracked = repository.git(["ls-files", "-z"])?.output(&[0])?;
        let tracked: HashSet<&Path> = paths_in(&tracked).collect();
        let listed: HashSet<&Path> = previewed.changes.iter().map(|change| change.path.as_path()).collect();
        let mut unlisted = stored::between(repository, Some(start), Some(parent))?;
        unlisted.retain(|one| !listed.contains(one.path.as_path()));

        let untracked = present.iter().map(|change| &change.path).filter(|path| !tracked.contains(path.as_path()));
        let added_or_dropped = unlisted.iter().filter(|one| one.before.is_none() || one.after.is_none());
        let asked = untracked.chain(added_or_dropped.map(|one| &one.path)).map(|path| top.join(path));
        let ignored = matched_with(self.filters.source, &Vec::from_iter(asked), &self.new_rules(&files)?)?;
        let is_ignored = |path: &Path| ignored.contains(&top.join(path));

        // The run left these as it found them, whatever it committed. But git does not look at what it ignores.
        let put_back = unlisted.iter().filter(|one| !is_ignored(&one.path));
        let put_back = put_back.map(|one| (one.path.as_path(), one.before.as_ref()));
        let removed = gone.iter().map(|change| change.path.as_path()).filter(|path| tracked.contains(path));
        stored::stage(repository, removed.map(|path| (path, None)).chain(put_back), start.len())?;
        let (left_out, added): (Vec<&PathBuf>, Vec<&PathBuf>) =
            present.iter().map(|change| &change.path).partition(|path| is_ignored(path));
        self.add(&files, &added)?;
        let which = if parent == start { "changes" } else { "uncommitted changes" };
        let tip = self.commit(parent, &format!("Apply the {which} of run {}", previewed.run.id))?;
        Ok((tip, left_out.into_iter().map(|path| top.join(path)).collect()))
    }

    /// The ignore files that the preview changed, by their folded paths in the workspace.
    fn new_rules(&self, files: &Path) -> Result<BTreeMap<PathBuf, String>> {
        let changed = self.previewed.changes.iter().map(|change| &change.path).filter(|path| is_rule_file(path));
        let top = self.previewed.project.top();
        changed.map(|path| Ok((fold(&top.join(path)).into_owned(), rules_in(&files.join(path))?))).collect()
    }

    fn add(&self, work_tree: &Path, paths: &[&PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let git = self.filters.git(self.repository, work_tree)?.settings(self.filters.required());
        git.args(["update-index", "--add", "--replace", "-z", "--stdin"]).input(list(paths, 0)).output(&[0]).map(drop)
    }

    /// Returns `parent` if the index is as that commit.
    fn commit(&self, parent: &str, subject: &str) -> Result<String> {
        let line = |output: Vec<u8>| String::from_utf8_lossy(&output).trim().to_owned();
        let tree = line(self.repository.writer()?.args(["write-tree"]).output(&[0])?);
        if tree == line(self.repository.git(["rev-parse", &format!("{parent}^{{tree}}")])?.output(&[0])?) {
            return Ok(parent.to_owned());
        }
        let message = format!("{subject}\n\nPlan-Digest: {}\n", self.previewed.report.plan_digest);
        // A CI runner has no identity.
        let identity = [("user.name", "planlock"), ("user.email", "planlock@invalid")]
            .map(|(key, default)| format!("{key}={}", settings::last(&self.filters.settings, key).unwrap_or(default)));
        let git = self.repository.writer()?.settings(identity).args(["commit-tree", "-p", parent, &tree]);
        git.input(message.into_bytes()).output(&[0]).map(line)
    }
}

fn require_intact(change: &Changed, files: &Path) -> Result<()> {
    let file = files.join(&change.path);
    if State::of(&file).at("read", &file)?.has_content_of(&change.after) { Ok(()) } else { Err(damaged(&change.path)) }
}
