//! Reflogs only grow. Lines that the run removed come back, its own stay, and the undo adds one.

use super::folders::{GitFolder, Steps, leave_if_shared, step_for};
use super::packed::is_id;
use super::references::{Moves, branch_of};
use crate::git::layout::{Part, common_folder};
use crate::git::{self, Git};
use policy::files::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use undo::{State, Step, UndoLog, Version};

/// git is asked about this many sets of commits, and those that are in doubt after that count as missing.
const MOST_QUESTIONS: usize = 200;

/// Takes the reflogs out of the plan, until the references are back.
pub fn set_aside(folder: &GitFolder, log: &UndoLog, steps: &mut Steps) -> Steps {
    let mut files = Steps::new();
    for path in folder.names(Part::Reflog) {
        // Where a branch `a` gave way to `a/b`, only one of the two can have a log.
        let is_in_the_way =
            log.before.record_for(path).is_some_and(|it| it.state.entry() == Entry::File && it.path != *path);
        let Some(step) = steps.get_mut(path).filter(|_| !is_in_the_way) else { continue };
        match [&step.saved, &step.now].map(|version| version.state.entry()) {
            [Entry::Absent | Entry::File, Entry::Absent | Entry::File] => files.extend(steps.remove_entry(path)),
            [Entry::Absent, Entry::Folder] => (step.target, step.fate) = (None, None),
            _ => leave_if_shared(step),
        }
    }
    files
}

/// Call when objects and references are back.
pub fn decide(folder: &Path, steps: &mut Steps, moves: &Moves, git: Option<&Path>, message: &str) {
    let mut added: HashMap<PathBuf, Vec<u8>> = HashMap::new();
    let branch = Version::at(&folder.join("HEAD")).ok().and_then(|head| branch_of(&head, common_folder(folder)));
    for (path, (from, to)) in &moves.back {
        let own = path.strip_prefix(folder).ok().map(|name| folder.join("logs").join(name));
        let of_head = (branch.as_ref() == Some(path)).then(|| folder.join("logs/HEAD"));
        let logs: Vec<PathBuf> =
            own.into_iter().chain(of_head).filter(|log| steps.contains_key(log) || log.is_file()).collect();
        for log in logs {
            step_for(steps, &log);
            added.extend(line(from.as_deref(), to.as_deref(), message).map(|line| (log, line)));
        }
    }
    // The stash's log is the list of stashes, so the run's own must leave it when the stash goes back.
    let stash: PathBuf = folder.join("logs/refs/stash");
    let stash_step: Option<Step> =
        moves.back.contains_key(&folder.join("refs/stash")).then(|| steps.remove(&stash)).flatten();
    let drafts: Vec<Vec<(Vec<u8>, bool)>> = steps.iter().map(|(path, step)| draft(step, added.remove(path))).collect();
    let doubtful = drafts.iter().flatten().filter(|(_, is_sure)| !is_sure).filter_map(|(line, _)| ids(line)).flatten();
    let missing: HashSet<&[u8]> = git.map(|git| incomplete(git, folder, doubtful.collect())).unwrap_or_default();
    for (step, lines) in steps.values_mut().zip(&drafts) {
        let is_sound = |line: &[u8]| ids(line).is_some_and(|ids| ids.iter().all(|id| !missing.contains(id)));
        let text: Vec<u8> =
            lines.iter().filter(|(line, is_sure)| *is_sure || is_sound(line)).flat_map(|it| it.0.clone()).collect();
        let mode = [&step.saved, &step.now].iter().find_map(|version| match version.state {
            State::File { mode, .. } => Some(mode),
            _ => None,
        });
        let version = Version::of_bytes(mode.unwrap_or(0o644), text);
        let is_unreadable = [&step.saved, &step.now].iter().any(|it| !it.is_absent() && it.bytes().is_none());
        step.fate.take_if(|fate| !matches!(fate, undo::Fate::Failed(_)));
        step.target = (!lines.is_empty() && !is_unreadable && version.state != step.now.state).then_some(version);
    }
    steps.extend(stash_step.map(|step| (stash, step)));
}

/// The lines to write, each with whether it was there both before the run and now.
fn draft(step: &Step, added: Option<Vec<u8>>) -> Vec<(Vec<u8>, bool)> {
    let lines = |version: &Version| -> Vec<Vec<u8>> {
        version.bytes().unwrap_or_default().split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect()
    };
    let (saved, now) = (lines(&step.saved), lines(&step.now));
    let left: Option<Vec<Vec<u8>>> = step.left.as_ref().filter(|it| it.is_absent() || it.bytes().is_some()).map(lines);
    let [in_saved, in_now, in_left] =
        [&saved, &now, left.as_ref().unwrap_or(&saved)].map(HashSet::<&Vec<u8>>::from_iter);
    // A line that someone else removed stays away.
    let old = saved.iter().filter(|line| in_now.contains(line) || !in_left.contains(line));
    let all = old.chain(now.iter().filter(|line| !in_saved.contains(line)));
    let mut draft: Vec<(Vec<u8>, bool)> =
        all.map(|line| (line.clone(), in_saved.contains(line) && in_now.contains(line))).collect();
    let new_id = |line: &[u8]| line.split(|byte| *byte == b' ').nth(1).map(<[u8]>::to_vec);
    let is_news = |added: &Vec<u8>| draft.last().is_none_or(|(last, _)| new_id(last) != new_id(added));
    draft.extend(added.filter(is_news).map(|line| (line, false)));
    draft
}

fn line(from: Option<&[u8]>, to: Option<&[u8]>, message: &str) -> Option<Vec<u8>> {
    let to: &[u8] = to.map(<[u8]>::trim_ascii_end).filter(|id| is_id(id))?;
    let from: Vec<u8> = from.map_or(vec![b'0'; to.len()], |id| id.trim_ascii_end().to_vec());
    let rest = format!(" planlock <planlock@localhost> {} +0000\t{message}\n", jiff::Timestamp::now().as_second());
    Some([&from, &b" "[..], to, rest.as_bytes()].concat())
}

/// The objects that a whole line names.
fn ids(line: &[u8]) -> Option<Vec<&[u8]>> {
    let both: Vec<&[u8]> = line.strip_suffix(b"\n")?.split(|byte| *byte == b' ').take(2).collect();
    (both.len() == 2 && both.iter().all(|id| is_id(id)))
        .then(|| both.into_iter().filter(|id| id.iter().any(|digit| *digit != b'0')).collect())
}

/// Those that lack an object that they need, which `git fsck` would report of a reflog.
fn incomplete<'a>(program: &Path, folder: &Path, ids: BTreeSet<&'a [u8]>) -> HashSet<&'a [u8]> {
    let packs = std::fs::read_dir(common_folder(folder).join("objects/pack")).into_iter().flatten().flatten();
    let is_partial: bool = packs.map(|entry| entry.path()).any(|pack| pack.extension() == Some("promisor".as_ref()));
    let are_whole = |ids: &[&[u8]]| {
        let git = Git::alone(program, folder).inside("/".as_ref(), folder, common_folder(folder));
        let git = git.args(["rev-list", "--objects", "--quiet"]).args(is_partial.then_some("--missing=allow-promisor"));
        let git = git.args(["--stdin", "--not", "--all"]);
        git.input(git::list(ids.iter().map(|id| OsStr::from_bytes(id)), b'\n')).succeeds() == Some(true)
    };
    let ids: Vec<&[u8]> = ids.into_iter().collect();
    // If git fails with nothing to look at, the fault is not in the reflog.
    if ids.is_empty() || are_whole(&ids) || !are_whole(&[]) {
        return HashSet::new();
    }
    let (mut failing, mut found, mut questions) = (vec![&ids[..]], HashSet::new(), 0);
    while let Some(set) = failing.pop() {
        if set.len() == 1 || questions >= MOST_QUESTIONS {
            found.extend(set);
            continue;
        }
        questions += 2;
        failing.extend(set.chunks(set.len().div_ceil(2)).filter(|half| !are_whole(half)));
    }
    found
}
