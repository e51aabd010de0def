//! Delivering a preview as commits on a new branch. The working tree, the index and `HEAD` are left alone.

use super::draft::Draft;
use super::previewed::Previewed;
use crate::error::{Context, Error, Result, exit};
use crate::git::Repository;
use crate::git::filters::Filters;
use crate::git::quarantine::{Quarantine, pack, unpack};
use crate::places;
use crate::project::Project;
use crate::run::{Commits, Uncommitted, judge_commits};
use policy::pathset::PathSet;
use std::collections::BTreeSet;
use std::path::PathBuf;
use undo::{State, put};
use walkdir::WalkDir;

pub struct Branched {
    pub tip: String,
    pub commits: usize,
    /// Changed files that git ignores, in the workspace.
    pub left_out: Vec<PathBuf>,
    /// The person's own work that the branch holds too.
    pub uncommitted: Vec<PathBuf>,
}

pub fn merge_to_branch(project: &Project, id: &str, name: &str) -> Result<Branched> {
    let previewed = Previewed::open(project, id)?;
    let files_only = format!("take its files with: planlock merge {id}");
    let (repository, base) = previewed
        .base()?
        .ok_or_else(|| Error::usage(format!("the base commit of run {id} is not in this repository"), files_only))?;
    let reference = new_reference(repository, name)?;
    let filters = Filters::of(repository, &project.home)?;
    let branched = deliver(&previewed, &filters, &base)
        .map_err(|error| Error { problem: format!("no branch was made: {}", error.problem), ..error })?;
    // The empty old value means that the branch must not exist.
    let update = ["update-ref", "--no-deref", "-m", &format!("planlock merge {id}"), &reference, &branched.tip, ""];
    let updated = repository.writer()?.args(update).output(&[0]);
    updated.map(|_| branched).map_err(|error| Error { fix: "mend that, or choose another name".to_owned(), ..error })
}

fn new_reference(repository: &Repository, name: &str) -> Result<String> {
    let reference = format!("refs/heads/{name}");
    let is_valid = !name.starts_with('-')
        && name != "HEAD"
        && !repository.git(["check-ref-format", "--normalize", &reference])?.output(&[0, 1])?.is_empty()
        && !reference.contains("//");
    if !is_valid {
        return Err(Error::usage(format!("{name:?} cannot be a branch's name"), "use one such as agent/fix-parser"));
    }
    match repository.exact_ref(&reference)? {
        Some(_) => Err(Error::usage(format!("the branch {name} exists already"), "choose another name")),
        None => Ok(reference),
    }
}

/// Puts the commits in the real repository, once they are judged.
fn deliver(previewed: &Previewed, filters: &Filters<'_>, base: &str) -> Result<Branched> {
    let (folder, made) = (&previewed.run.path, Commits::of(&previewed.run)?);
    let draft = Quarantine::new(filters, base, folder)?;
    if let Some(made) = &made {
        unpack(&made.pack, &draft.repository).map_err(|error| {
            let fix = "preview the plan again, or merge its files, without --branch";
            Error::new(exit::VIOLATION, format!("the run's commits are not sound: {}", error.problem), fix)
        })?;
    }
    let (uncommitted, commits) =
        (visible_uncommitted(previewed)?, Draft { previewed, filters, repository: &draft.repository });
    let start = commits.commit_uncommitted(base, &uncommitted)?;
    let (tip, left_out) = commits.commit_result(&start, made.as_ref().map_or(&start, |made| &made.tip))?;

    // A filter could write in the draft, so what is judged is hashed anew in a second repository.
    let judged = Quarantine::new(filters, base, folder)?;
    let transfer = |tip: &str, from: &Repository, to: &Repository| {
        let file = judged.repository.root.join("transfer.pack");
        pack(from, base, tip, &file).and_then(|()| unpack(&file, to))
    };
    for commit in BTreeSet::from([&start, &tip]).into_iter().filter(|commit| *commit != base) {
        transfer(commit, &draft.repository, &judged.repository)?;
    }
    let commits =
        judge_commits(&previewed.destination()?, &judged.repository, [base, &start, &tip], &previewed.changes)?;
    if commits == 0 {
        let problem = "the run made no commit, and changed nothing that git tracks";
        return Err(Error::usage(problem, "merge it without --branch to get any ignored files"));
    }
    transfer(&tip, &judged.repository, filters.source)?;
    keep_large_files(filters, &draft.repository)?;
    let uncommitted = uncommitted.iter().map(|path| previewed.project.top().join(path)).collect();
    Ok(Branched { tip, commits, left_out, uncommitted })
}

/// What the plan hides is a secret, and played no part in the result.
fn visible_uncommitted(previewed: &Previewed) -> Result<Vec<PathBuf>> {
    let (plan, mut paths) = (previewed.journal.plan(), Uncommitted::of(&previewed.run).paths()?);
    let places = places::of_plan(&previewed.project, &plan)?;
    let hidden: PathSet = places::scopes_of(&plan).iter().flat_map(|scope| places.trees(&scope.hide)).collect();
    paths.retain(|path| !hidden.contains(&previewed.project.top().join(path)));
    Ok(paths)
}

/// Git LFS has put each new file's content in the draft, and a push needs it. Only a file named by its hash is taken.
fn keep_large_files(filters: &Filters<'_>, draft: &Repository) -> Result<()> {
    for entry in WalkDir::new(draft.git_dir.join("lfs/objects")).into_iter().flatten() {
        let state = State::of(entry.path()).at("read", entry.path())?;
        if let State::File { sha256, .. } = state
            && entry.file_name() == sha256.as_str()
        {
            let folder = crate::paths::real(&filters.large_files).join(&sha256[..2]).join(&sha256[2..4]);
            let (file, state) = (folder.join(&sha256), State::File { mode: 0o644, sha256 });
            std::fs::create_dir_all(&folder)
                .and_then(|()| put(&file, &state, Some(entry.path())))
                .at("write", &file)?;
        }
    }
    Ok(())
}
