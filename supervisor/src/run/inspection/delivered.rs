//! A step can commit what it could never write, and take it out again in the next commit. So each commit that is
//! delivered is judged as if it were the run's result.

use super::destination::{Destination, refuse, require_no_widening};
use crate::error::{Error, Result, exit};
use crate::git::Repository;
use crate::git::stored::{self, Difference, Object};
use crate::places;
use policy::case::fold;
use policy::content::MAX_BYTES;
use policy::files::for_git;
use policy::pathset::PathSet;
use policy::scope::entries;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use undo::Changed;

const MOST_COMMITS: usize = 1000;
/// Bounds the content that is in memory at once.
const FILES_AT_ONCE: usize = 8;

struct Delivery<'a> {
    destination: &'a Destination<'a>,
    repository: &'a Repository,
    /// What the report lists, from the repository's root.
    listed: HashSet<&'a Path>,
    granted: PathSet,
    /// How the last commit differs from what the run found.
    result: HashSet<Difference>,
}

/// Judges the commits that `tip` adds to `base`, and returns their number. `start` is the tree that the run found.
pub fn judge_commits(
    destination: &Destination<'_>,
    repository: &Repository,
    [base, start, tip]: [&str; 3],
    changes: &[Changed],
) -> Result<usize> {
    let commits = stored::new_commits(repository, base, tip)?;
    if commits.len() > MOST_COMMITS {
        let problem = format!("the run made over {MOST_COMMITS} commits");
        return Err(Error::usage(problem, "merge its files, without --branch"));
    }
    let places = places::of_plan(destination.project, &destination.plan)?;
    let delivery = Delivery {
        destination,
        repository,
        listed: changes.iter().map(|change| change.path.as_path()).collect(),
        granted: entries(&destination.plan.scope.write).iter().map(|entry| places.pattern(entry)).collect(),
        result: stored::between(repository, Some(start), Some(tip))?.into_iter().collect(),
    };
    for commit in &commits {
        let mut differences = stored::between(repository, Some(start), Some(commit))?;
        if start != base {
            // The person's uncommitted work need not be in each commit.
            let committed = stored::between(repository, Some(base), Some(commit))?;
            let committed: HashSet<PathBuf> = committed.into_iter().map(|one| one.path).collect();
            differences.retain(|one| committed.contains(&one.path));
        }
        let judged = delivery.judge_paths(&differences).and_then(|()| delivery.judge_content(&differences));
        judged.map_err(|error| Error { problem: format!("in commit {commit:.12}, {}", error.problem), ..error })?;
    }
    Ok(commits.len())
}

impl Delivery<'_> {
    fn judge_paths(&self, differences: &[Difference]) -> Result<()> {
        let Destination { project, files, protected, .. } = self.destination;
        let heads = differences.iter().filter(|one| fold(&one.path).ends_with("head") && one.after.is_some());
        let git_folders: Vec<&Path> = heads.filter_map(|one| one.path.parent()).collect();
        for one in differences {
            let (path, is_listed) = (project.top().join(&one.path), self.listed.contains(one.path.as_path()));
            let is_planned = !files.planned.actions(&path).is_empty();
            let by_link = one.after.as_ref().is_some_and(Object::is_link) && protected.paths.has_base_below(&path);
            if by_link || (!is_planned && (protected.paths.contains(&path) || files.is_protected(&path, false))) {
                return Err(refuse(for_git::protected_content(&path, protected.why(&path).map(str::to_owned))));
            }
            let problem = if [&one.before, &one.after].into_iter().flatten().any(Object::is_submodule) {
                "is a submodule, whose content cannot be judged"
            } else if !(is_listed || is_planned || self.granted.contains(&path)) {
                "is changed, and the plan may not write it"
            } else if git_folders.iter().any(|folder| one.path.starts_with(folder))
                && !(is_listed && self.result.contains(one))
            {
                "could be part of a bare repository, and only the run's last version of one is judged"
            } else {
                continue;
            };
            let fix = "leave that out of the step's commits and preview it again, or merge the files, without --branch";
            return Err(Error::new(exit::VIOLATION, format!("{} {problem}", one.path.display()), fix));
        }
        Ok(())
    }

    fn judge_content(&self, differences: &[Difference]) -> Result<()> {
        let mut review = self.destination.review();
        let watched: Vec<&Difference> = differences.iter().filter(|one| review.watches(&one.path)).collect();
        for batch in watched.chunks(FILES_AT_ONCE) {
            let blobs = batch.iter().flat_map(|one| [&one.before, &one.after]).flatten();
            let contents = stored::contents(self.repository, blobs.map(|blob| blob.id.as_str()), MAX_BYTES)?;
            // A link counts as not text, which a watched name may not be.
            let content = |side: &Option<Object>| match side.as_ref()? {
                blob if blob.is_link() => Some(&[0][..]),
                blob => contents.get(&blob.id).map(Vec::as_slice),
            };
            for one in batch {
                let path: PathBuf = self.destination.project.top().join(&one.path);
                review.read(&path, content(&one.before), content(&one.after));
            }
        }
        require_no_widening(review)
    }
}
