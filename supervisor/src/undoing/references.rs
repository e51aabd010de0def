//! A reference goes back only if it still stands where the run left it, whether it is loose or packed by now.

use super::folders::{GitFolder, Steps, leave_if_shared, step_for};
use super::packed::{self, Packed};
use crate::git::layout::{PACKED_REFS, Part, TABLE_LIST};
use policy::files::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use undo::{Fate, State, Step, UndoLog, Version};

/// The text of a reference, if it exists.
type Value = Option<Vec<u8>>;

/// What becomes of the references that the run moved, each by the path of its loose file.
#[derive(Default)]
pub struct Moves {
    /// From the first value to the second.
    pub back: BTreeMap<PathBuf, (Value, Value)>,
    pub staying: BTreeSet<PathBuf>,
}

/// `in_use` tells whether someone else has a branch checked out, so that it must not go.
pub fn decide(folder: &GitFolder, log: &UndoLog, steps: &mut Steps, in_use: &BTreeSet<PathBuf>, moves: &mut Moves) {
    let file: PathBuf = folder.path.join(PACKED_REFS);
    let own: Step = step_for(steps, &file).clone();
    let Some(saved) = packed::parse(&own.saved) else { return };
    let now: Option<Packed> = packed::parse(&own.now);
    // Rows that someone else may have written must not pass for the run's. Then only a removal can be traced, by its lock.
    let is_traced: bool = own
        .left
        .as_ref()
        .is_some_and(|left| left.is_absent() || left.bytes().is_some() || left.state == own.saved.state)
        && !log.is_entangled(&file);
    let was_locked = |name: &Path| steps.contains_key(&folder.path.join(name).with_added_extension("lock"));
    let mut left: Packed = own.left.as_ref().filter(|_| is_traced).and_then(packed::parse).unwrap_or(saved.clone());
    left.retain(|name, _| is_traced || !was_locked(name) || now.as_ref().is_none_or(|now| now.contains_key(name)));
    let is_rewritten: bool =
        own.left.as_ref().is_none_or(|left| left.state != own.saved.state) || log.found_at(&file).is_some();
    let mut wanted: Packed = now.clone().unwrap_or(saved.clone());
    let repacked: BTreeSet<&PathBuf> =
        saved.keys().chain(left.keys()).filter(|name| saved.get(*name) != left.get(*name)).collect();
    let paths = folder.names(Part::Reference).cloned().chain(repacked.iter().map(|name| folder.path.join(name)));
    // Parsed once for each copy, however many references share it.
    let mut companions: Vec<(State, Packed)> = Vec::new();
    for path in paths.collect::<BTreeSet<_>>() {
        let (step, name) = (step_for(steps, &path), path.strip_prefix(&folder.path).unwrap_or(&path).to_owned());
        let kinds = [&step.saved, &step.now].map(|version| version.state.entry());
        if matches!(step.fate, Some(Fate::Failed(_)))
            || (kinds.contains(&Entry::Folder) && !kinds.contains(&Entry::File))
        {
            leave_if_shared(step);
            continue;
        }
        let (packed_before, packed_left) = match log.companion_of(&path) {
            Some(copy) => {
                if companions.iter().all(|(known, _)| *known != copy.state) {
                    companions.push((copy.state.clone(), packed::parse(&copy).unwrap_or(saved.clone())));
                }
                let value = companions.iter().find(|(known, _)| *known == copy.state).and_then(|it| it.1.get(&name));
                (value.cloned(), if is_rewritten { left.get(&name) } else { value }.cloned())
            }
            None => (saved.get(&name).cloned(), left.get(&name).cloned()),
        };
        let (before, present) = (value(&step.saved, packed_before.as_ref()), value(&step.now, wanted.get(&name)));
        let by_run: Option<Option<Version>> = step
            .left
            .as_ref()
            .filter(|left| is_traced || !left.is_absent() || present.is_none())
            .map(|left| value(left, packed_left.as_ref()));
        let is_moved: bool = !same(&before, &present) && by_run.as_ref().is_none_or(|by_run| !same(by_run, &before));
        let stands: bool = by_run.is_some_and(|by_run| same(&by_run, &present));
        (step.target, step.fate) = (None, None);
        if is_moved && stands && !(before.is_none() && in_use.contains(&path)) {
            step.target = Some(step.saved.clone());
            match packed_before {
                Some(id) => wanted.insert(name, id),
                None => wanted.remove(&name),
            };
            moves.back.insert(path, (present.and_then(|it| it.bytes()), before.and_then(|it| it.bytes())));
        } else if is_moved {
            step.fate = Some(Fate::Theirs);
            moves.staying.insert(path);
        }
    }
    let step: &mut Step = step_for(steps, &file);
    let is_runs: bool = is_rewritten && !own.is_shared();
    let mode: u32 = if let State::File { mode, .. } = own.now.state { mode } else { 0o644 };
    step.fate = None;
    step.target = match now {
        _ if wanted == saved && log.found_at(&file).is_none() && (is_runs || now.as_ref() != Some(&wanted)) => {
            Some(own.saved)
        }
        // The run's own file is written anew, since its heading and peeled tags cannot be trusted.
        Some(now) if now == wanted && !is_runs => None,
        _ => Some(Version::of_bytes(mode, packed::text(&wanted))),
    };
}

/// A reftable goes back whole or not at all, since its files are of no use one by one.
pub fn decide_table(folder: &GitFolder, log: &UndoLog, steps: &mut Steps, moves: &mut Moves) {
    let list: PathBuf = folder.path.join(TABLE_LIST);
    if steps.get(&list).is_some_and(|step| step.is_shared() || log.found_at(&list).is_some()) {
        for path in folder.names(Part::Table) {
            steps
                .entry(path.clone())
                .and_modify(|it| (it.target, it.fate) = (None, (*path == list).then_some(Fate::Theirs)));
        }
        moves.staying.insert(list);
    }
}

/// A loose file hides the packed row.
fn value(loose: &Version, packed: Option<&Vec<u8>>) -> Option<Version> {
    match loose.state.entry() {
        Entry::Absent | Entry::Folder => packed.map(|id| Version::of_bytes(0, id.clone())),
        _ => Some(loose.clone()),
    }
}

fn same(one: &Option<Version>, other: &Option<Version>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.state.has_content_of(&other.state),
        (one, other) => one.is_none() && other.is_none(),
    }
}

/// The loose file of the branch that a `HEAD` names.
pub fn branch_of(head: &Version, common: &Path) -> Option<PathBuf> {
    let text = String::from_utf8(head.bytes()?).ok()?;
    Some(common.join(text.strip_prefix("ref: refs/").map(|name| format!("refs/{}", name.trim_end()))?))
}
