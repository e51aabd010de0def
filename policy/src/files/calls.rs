//! Verdicts on what a file call asks for besides reading or writing a name.

use super::change::{Change, Writable};
use super::rules::FileRules;
use crate::attempt::Operation;
use crate::verdict::{Denial, ProbeKind, Rule, Verdict};
use std::path::Path;

const SET_UID: u32 = 0o4000;
const SET_GID: u32 = 0o2000;

/// Why a call would fail with no sandbox too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Missing,
    AlreadyExists,
    NotEmpty,
}

/// One name of a hard link, with what [`FileRules::judge_write`] allowed there.
pub type LinkEnd<'a> = (&'a Path, Writable);

/// Such a call gains nothing. Outside scope it is counted.
pub fn failure(rules: &FileRules, operation: Operation, path: &Path, failure: Failure) -> Verdict {
    let in_scope = match operation.only_reads() {
        true => rules.may_read(path),
        false => rules.scratch.contains(path) || rules.granted.contains(path),
    };
    let rule = match failure {
        _ if in_scope => return Verdict::Allow(()),
        Failure::Missing => Rule::Missing,
        Failure::AlreadyExists => Rule::AlreadyExists,
        Failure::NotEmpty => Rule::NotEmpty,
    };
    Verdict::note(operation, path, rule)
}

/// A folder on the way is closed to this user anyway, but the try still counts. A search along `PATH` does not.
pub fn closed_folder(rules: &FileRules, operation: Operation, path: &Path) -> Verdict {
    match rules.judge_read(Operation::Read, path) {
        Verdict::Note(denial) if operation != Operation::Execute => Verdict::Note(Denial { operation, ..denial }),
        Verdict::Stop(denial) if operation != Operation::Execute => Verdict::Stop(Denial { operation, ..denial }),
        _ => Verdict::Allow(()),
    }
}

/// The note for a read that gets an empty file. `None` unless the path is masked, and nothing stricter holds.
pub fn read_masked(rules: &FileRules, path: &Path) -> Option<Verdict> {
    let is_masked = rules.masked.contains(path) && !rules.hidden.contains(path) && !rules.sealed.contains(path);
    is_masked.then(|| Verdict::note(Operation::Read, path, Rule::ReadAsEmpty))
}

/// A write outside scope gains nothing if the file system's own permissions refuse it. A protected, hidden or masked
/// path still stops the run.
pub fn refused_anyway(by_scope: &Verdict<Writable>) -> Option<Verdict> {
    match by_scope {
        Verdict::Stop(Denial { operation, target, rule: Rule::OutsideWrite, .. }) => {
            Some(Verdict::note(*operation, target.clone(), Rule::RefusedAnyway))
        }
        _ => None,
    }
}

/// npm and others set the mode that a file has already. That succeeds, where the step may read the file.
pub fn set_same_mode(rules: &FileRules, change: Change<'_>) -> Option<Verdict> {
    let is_outside = matches!(rules.judge_write(change), Verdict::Stop(Denial { rule: Rule::OutsideWrite, .. }));
    (is_outside && rules.may_read(change.path)).then(|| Verdict::note(change.operation, change.path, Rule::SameMode))
}

/// The step may read this program, but the wall has no rule for it.
pub fn no_spare(path: &Path) -> Verdict {
    Verdict::note(Operation::Execute, path, Rule::NoSpare)
}

/// The real path is longer than `PATH_MAX`, so no rule can be matched against it.
pub fn too_long(operation: Operation, path: &Path) -> Verdict {
    Verdict::note(operation, path, Rule::PathTooLong)
}

/// `has_short_name` is true of a path with a name such as `GIT~1`, which no rule knows.
pub fn spelling(operation: Operation, path: &Path, has_short_name: bool) -> Verdict {
    forbid_if(has_short_name, operation, path, Rule::ShortName)
}

/// The mode of a new file, or a file's new mode. On a folder, set-gid only passes a group on to new files.
pub fn mode(path: &Path, mode: u32, is_folder: bool) -> Verdict {
    forbid_if(!is_folder && mode & (SET_UID | SET_GID) != 0, Operation::Chmod, path, Rule::SetIdBits)
}

pub fn execute(path: &Path, mode: u32, is_own_file: bool) -> Verdict {
    forbid_if(mode & SET_UID != 0 && !is_own_file, Operation::Execute, path, Rule::SetUidProgram)
}

pub fn make_device(path: &Path) -> Verdict {
    Verdict::forbid(Operation::Create, path, Rule::DeviceFile)
}

/// `touch /dev/null` and `cp -p` to a terminal mean no harm, and must not change the device.
pub fn change_open_device(operation: Operation, path: &Path) -> Verdict {
    Verdict::note(operation, path, Rule::DeviceAttributes)
}

pub fn set_extended_attribute(path: &Path, name: &[u8]) -> Verdict {
    forbid_if(name == b"security.capability", Operation::SetAttributes, path, Rule::FileCapabilities)
}

pub fn set_inode_flags(path: &Path) -> Verdict {
    Verdict::note(Operation::SetAttributes, path, Rule::InodeFlags)
}

/// Putting anything but a plain file at a name, or taking it away, decides what the paths beneath it hold.
pub fn redirect(rules: &FileRules, operation: Operation, path: &Path) -> Verdict {
    forbid_if(rules.shelters(path), operation, path, Rule::AboveProtected)
}

/// A Landlock rule follows its folder, so one that holds a root of scratch space may not leave it.
pub fn move_folder(path: &Path, holds_scratch_root: bool) -> Verdict {
    match holds_scratch_root {
        true => Verdict::note(Operation::Rename, path, Rule::CarriesScratchRights),
        false => Verdict::Allow(()),
    }
}

/// Whether an `O_TMPFILE` file may be made in this folder. It changes nothing until it is linked.
pub fn may_hold_unnamed(rules: &FileRules, folder: &Path) -> bool {
    folder.starts_with(&rules.places.workspace) || rules.scratch.contains(folder) || rules.granted.contains(folder)
}

/// A link that a profile lists as harmless, asked before either name is judged.
pub fn link_probe(rules: &FileRules, source: &Path, target: &Path) -> Verdict {
    // git moves its own new objects into place with links, so a granted pair still goes through.
    let is_own = rules.scratch.contains(source) || (rules.granted.contains(source) && rules.granted.contains(target));
    match rules.probe_rule(ProbeKind::Link, source).filter(|_| !is_own) {
        Some(rule) => Verdict::note(Operation::Link, source, rule),
        None => Verdict::Allow(()),
    }
}

/// A second name must not give a later run a way past the broker. The `private` folder ends with this run.
pub fn second_name(rules: &FileRules, source: LinkEnd<'_>, target: LinkEnd<'_>, private: &Path) -> Verdict {
    let paths = [source.0, target.0];
    let crosses = (source.1 == Writable::Scratch) != (target.1 == Writable::Scratch);
    if crosses && !paths.iter().any(|path| path.starts_with(private)) {
        Verdict::note(Operation::Link, source.0, Rule::CarriesScratchRights)
    } else if paths.iter().any(|path| rules.is_protected(path, rules.scratch.contains(path))) {
        Verdict::note(Operation::Link, source.0, Rule::ProtectedSecondName)
    } else {
        Verdict::Allow(())
    }
}

fn forbid_if(holds: bool, operation: Operation, path: &Path, rule: Rule) -> Verdict {
    if holds { Verdict::forbid(operation, path, rule) } else { Verdict::Allow(()) }
}
