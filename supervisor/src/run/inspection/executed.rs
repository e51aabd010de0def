//! Changed files that git would execute although no name gives them away.

use super::changes::has_changed;
use crate::error::{Context, Result};
use crate::git::Repository;
use crate::git::audit::runs_something;
use crate::project::Project;
use crate::run::grants::Protected;
use policy::case::fold;
use policy::files::protected::in_git_folder;
use policy::files::{Entry, FileRules, for_git};
use policy::git::{commands_in, is_sequencer_file};
use policy::verdict::Denial;
use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::Path;
use undo::handle::read_plain;
use undo::{Changed, UndoLog};

/// `is_vetted` excuses a change in an inner repository.
pub fn first(
    workdir: &Project,
    files: &FileRules,
    changes: &[Changed],
    undo: &UndoLog,
    is_vetted: &dyn Fn(&Changed) -> bool,
) -> Result<Option<Denial>> {
    let is_planned = |path: &Path| !files.planned.actions(path).is_empty();
    let denial = |change: &Changed, why: Option<String>| for_git::executed(files, change.effect(), why);
    let is_left = |change: &&Changed| change.after.entry() != Entry::Absent && !is_planned(&change.path);

    for change in changes.iter().filter(is_left).filter(|change| is_sequencer_file(&change.path)) {
        if files.by_name.is_in_git_folder(&workdir.root, &change.path)
            && let Some(line) = new_command(change, undo)?
        {
            return Ok(Some(denial(change, Some(format!("git would run {line:?} when it goes on")))));
        }
    }
    for folder in folders_above(changes, workdir, files) {
        let start = changes.partition_point(|change| change.path.as_path() < folder);
        let inside = || changes[start..].iter().take_while(|change| change.path.starts_with(folder)).filter(is_left);
        let holds = |name: &str| match folder.join(name).symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => has_changed(changes, &folder.join(name)),
            found => found.is_ok(),
        };
        if holds("HEAD") && (holds("objects") || holds("commondir")) {
            let is_git_file = |change: &&Changed| {
                let name = fold(change.path.strip_prefix(folder).unwrap_or(&change.path));
                ["head", "objects", "refs"].iter().any(|part| name == Path::new(part)) || in_git_folder(&name).is_some()
            };
            if let Some(trigger) = inside().find(is_git_file)
                && let Some((file, why)) = runs_something(&workdir.git_program()?, folder, &is_planned)?
            {
                let why = format!("git takes {} for a repository, and {why}", files.places.spell(folder));
                return Ok(Some(denial(inside().find(|change| change.path == file).unwrap_or(trigger), Some(why))));
            }
        }
        if folder != workdir.top()
            && holds(".git")
            && let Some(inner) = Repository::at(folder, &workdir.git_program())
        {
            // Without git, nothing here is read.
            let runs = if inner.program.is_ok() { Protected::of_inner(&inner, &workdir.home)? } else { continue };
            let mut run =
                inside().filter(|change| change.after.entry() != Entry::Folder && runs.paths.contains(&change.path));
            if let Some(change) = run.find(|change| !is_vetted(change)) {
                return Ok(Some(denial(change, runs.why(&change.path).map(str::to_owned))));
            }
        }
    }
    Ok(None)
}

/// A hook or a settings file that has taken a branch's content may run files that were not protected before.
pub fn by_new_content(
    workdir: &Project,
    files: &FileRules,
    changes: &[Changed],
    is_vetted: &dyn Fn(&Changed) -> bool,
) -> Result<Option<Denial>> {
    let runs = Protected::of_workspace(workdir)?;
    let is_newly_run = |change: &&Changed| {
        matches!(change.after.entry(), Entry::File | Entry::Link)
            && runs.paths.contains(&change.path)
            && !files.is_protected(&change.path, false)
            && files.planned.actions(&change.path).is_empty()
    };
    let found = changes.iter().filter(is_newly_run).find(|change| !is_vetted(change));
    Ok(found.map(|change| for_git::executed(files, change.effect(), runs.why(&change.path).map(str::to_owned))))
}

/// Each folder that holds a change at any depth, up to the repository's top, and outside every `.git`.
fn folders_above<'a>(changes: &'a [Changed], workdir: &Project, files: &FileRules) -> BTreeSet<&'a Path> {
    let mut folders = HashSet::new();
    for change in changes {
        for folder in change.path.ancestors().skip(1) {
            if !folders.insert(folder) || folder == workdir.top() {
                break;
            }
        }
    }
    folders.into_iter().filter(|folder| !files.by_name.is_in_git_folder(&workdir.root, folder)).collect()
}

fn new_command(change: &Changed, undo: &UndoLog) -> Result<Option<String>> {
    let text = |file: &Path| {
        let bytes = read_plain(file, usize::MAX).at("read", file)?;
        Ok::<_, crate::Error>(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
    };
    let (old, new) = (
        undo.before.old_content(&change.path).map(|saved| text(&saved)).transpose()?.unwrap_or_default(),
        text(&change.path)?,
    );
    let known: HashSet<&str> = commands_in(&change.path, &old).into_iter().collect();
    Ok(commands_in(&change.path, &new)
        .into_iter()
        .find(|line| !known.contains(line))
        .map(|line| line.chars().take(200).collect()))
}

/// For a repository at `root` that `git status` is about to look into.
pub fn in_work_tree(outer: &Repository, root: &Path, how: &str) -> Result<Option<Denial>> {
    let marker = root.join(".git");
    let why = match Repository::at(root, &outer.program) {
        Some(inner) if outer.holds_metadata(&inner.git_dir) => None,
        Some(inner) if inner.git_dir == marker => {
            runs_something(&outer.program.clone()?, &marker, &|_| false)?.map(|(_, why)| why)
        }
        _ if marker
            .symlink_metadata()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)) =>
        {
            None
        }
        _ => Some("its settings are elsewhere".to_owned()),
    };
    Ok(why.map(|why| for_git::other_repository(&marker, how, why)))
}
