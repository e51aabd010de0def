//! What the run put in the index or in commits and not in the working tree. A later checkout or push would bring it out.

use super::{Before, has_changed, planted};
use crate::error::{Context, Result};
use crate::git::stored::{self, Difference, Object};
use crate::git::{Repository, ignore};
use crate::handle::read_plain;
use crate::run::Run;
use crate::run::content::HEAD;
use crate::undo::Changed;
use policy::attempt::{Breach, Grant, Operation};
use policy::case::fold;
use policy::content::MAX_BYTES;
use policy::files::{FileRules, protected};
use policy::git::{commits_in, names_commits};
use policy::plan::Action;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

impl Run<'_> {
    /// Returns the first breach, and the files that git no longer tracks although they are still there.
    pub(super) fn judge_stored(
        &mut self,
        repository: &Repository,
        before: &Before,
        changes: &[Changed],
    ) -> Result<(Option<Breach>, Vec<PathBuf>)> {
        let head = repository.head()?;
        let dropped = |differences: &[Difference]| -> Vec<PathBuf> {
            let paths = differences.iter().filter(|one| one.after.is_none()).map(|one| repository.root.join(&one.path));
            paths.filter(|path| path.symlink_metadata().is_ok()).collect()
        };
        let mut untracked = dropped(&stored::between(repository, before.head.as_deref(), head.as_deref())?);
        for (place, differences) in self.stored_differences(repository, before, head.as_deref(), changes)? {
            if place == INDEX {
                untracked.extend(dropped(&differences));
            }
            let breach = self.judge_place(repository, &place, differences, changes)?;
            if breach.is_some() || self.violated {
                return Ok((breach, untracked));
            }
        }
        Ok((None, untracked))
    }

    fn judge_place(
        &mut self,
        repository: &Repository,
        place: &str,
        mut differences: Vec<Difference>,
        changes: &[Changed],
    ) -> Result<Option<Breach>> {
        let (files, mut review) = (&self.grants.rules(&self.document.plan.scope)?.files, self.new_review());
        let on_disk = |difference: &Difference| repository.root.join(&difference.path);
        let is_protected = |path: &Path| files.is_protected(path, false) && files.planned.actions(path).is_empty();
        differences.retain(|one| match is_module(&one.after) {
            true => !is_module(&one.before),
            false => is_protected(&on_disk(one)) || review.watches(&one.path.to_string_lossy()),
        });
        let added = differences.iter().filter(|one| one.before.is_none() || is_module(&one.after));
        let added: Vec<PathBuf> =
            added.map(|one| if is_module(&one.after) { on_disk(one).join("") } else { on_disk(one) }).collect();
        let ignored = ignore::matched_with(repository, &added, &BTreeMap::new())?;
        let blobs =
            differences.iter().flat_map(|one| [&one.before, &one.after]).flatten().filter(|blob| !blob.is_submodule());
        let contents = stored::contents(repository, blobs.map(|blob| blob.id.as_str()), MAX_BYTES)?;
        let content = |side: &Option<Object>| side.as_ref().and_then(|blob| contents.get(&blob.id)).map(Vec::as_slice);

        for one in &differences {
            let path = on_disk(one);
            // Nothing has judged what a step wrote there, in this run or in an earlier one.
            let was_scratch =
                files.scratch.contains(&path) || (ignored.contains(&path) && !has_changed(changes, &path));
            let holds_it = |file: &Path| stands_at(file, one.after.as_ref(), content(&one.after));
            let breach = if is_module(&one.after) && was_scratch {
                let rule = format!("{place} now has an ignored folder as a submodule, which git would look into");
                Some(Breach::new(Operation::Create, path.display(), rule))
            } else if is_module(&one.after) {
                planted::in_work_tree(repository, &path, &format!("{place} now leads git into"))?
            } else if !was_scratch
                && (holds_it(&path)? || self.undo().old_content(&path).map_or(Ok(false), |old| holds_it(&old))?)
            {
                // The working tree's version is judged there, and the one from before the run is the person's.
                None
            } else if one.after.is_some() && is_protected(&path) {
                Some(protected_version(&path, place, files))
            } else {
                self.show_to(&mut review, &path, content(&one.before), content(&one.after));
                None
            };
            if breach.is_some() {
                return Ok(breach);
            }
        }
        self.judge_more_content(review);
        Ok(None)
    }

    /// For the index, `HEAD`, each branch and the stash: what the run stored there, less what the person had staged.
    fn stored_differences(
        &self,
        repository: &Repository,
        before: &Before,
        head: Option<&str>,
        changes: &[Changed],
    ) -> Result<Vec<(String, Vec<Difference>)>> {
        let metadata =
            || changes.iter().map(|change| change.path.as_path()).filter(|path| repository.holds_metadata(path));
        let index = fold(&repository.git_dir.join("index")).into_owned();
        let written = metadata().find(|path| fold(path) == index);
        let staged_before = match written.map(|path| self.undo().old_content(path)) {
            Some(None) => Vec::new(),
            saved => stored::staged(repository, before.head.as_deref(), saved.flatten().as_deref())?,
        };
        let theirs: HashSet<_> =
            staged_before.into_iter().map(|difference| (difference.path, difference.after)).collect();

        let mut found = Vec::new();
        if metadata().any(|path| {
            fold(path) == index
                || path
                    .file_name()
                    .is_some_and(|name| fold(name.as_ref()).to_string_lossy().starts_with("sharedindex."))
        }) {
            found.push((INDEX.to_owned(), stored::staged(repository, head, None)?));
        }
        let known: HashSet<String> = before.references.all.iter().chain(&before.head).cloned().collect();
        // A step could forge a remote branch. What it fetches into HEAD is in the working tree, unless that is sparse.
        if let Some(head) = head.filter(|head| !known.contains(*head)) {
            found.push(("HEAD".to_owned(), stored::new_on(repository, head, &known, stored::is_sparse(repository)?)?));
        }
        // A person, or a run in another worktree, may move branches meanwhile.
        let folded: BTreeSet<PathBuf> = metadata()
            .filter_map(|path| path.strip_prefix(&repository.common_dir).ok())
            .map(|path| fold(path).into_owned())
            .collect();
        let wrote_all = folded.iter().any(|path| path.starts_with("packed-refs") || path.starts_with("reftable"));
        let is_new = |(name, tip): &(String, String)| {
            !known.contains(tip) && Some(tip.as_str()) != head && (wrote_all || folded.contains(&*fold(name.as_ref())))
        };
        for (name, tip) in BTreeMap::from_iter(stored::references(repository)?.local.into_iter().filter(is_new)) {
            let mut differences = stored::new_on(repository, &tip, &known, true)?;
            if name == "refs/stash" {
                // `git stash -u` keeps untracked files in a third parent.
                differences.extend(stored::between(
                    repository,
                    None,
                    repository.commit(&format!("{tip}^3"))?.as_deref(),
                )?);
            }
            found.push((name, differences));
        }
        for file in metadata().filter(|path| names_commits(path)) {
            let text = read_plain(file, HEAD).at("read", file)?.unwrap_or_default();
            for commit in commits_in(&String::from_utf8_lossy(&text)) {
                found.push((
                    "an unfinished rebase or merge".to_owned(),
                    stored::new_on(repository, commit, &known, true)?,
                ));
            }
        }
        for (_, differences) in &mut found {
            differences.retain(|difference| !theirs.contains(&(difference.path.clone(), difference.after.clone())));
        }
        Ok(found)
    }
}

const INDEX: &str = "the index";

fn is_module(side: &Option<Object>) -> bool {
    side.as_ref().is_some_and(Object::is_submodule)
}

fn protected_version(path: &Path, place: &str, files: &FileRules) -> Breach {
    let action = if path.exists() { Action::Update } else { Action::Create };
    let rule = protected::rule(Some(&format!("the run put another version of it in {place}")));
    let fix =
        path.starts_with(&files.places.workspace).then(|| Grant::FileStep { action, target: files.places.spell(path) });
    Breach { fix, ..Breach::new(Operation::Write, path.display(), rule) }
}

/// Whether a file has this very version, apart from the line endings that git converts.
fn stands_at(path: &Path, object: Option<&Object>, content: Option<&[u8]>) -> Result<bool> {
    if object.is_some_and(Object::is_link) {
        return Ok(path.read_link().is_ok_and(|target| Some(target.as_os_str().as_encoded_bytes()) == content));
    }
    let now = read_plain(path, HEAD).at("read", path)?;
    let plain = |bytes: &[u8]| -> Vec<u8> { bytes.iter().copied().filter(|byte| *byte != b'\r').collect() };
    Ok(now.as_deref().map(plain) == content.map(plain))
}
