//! A protected path inside a grant may still take content whose meaning is known. [`crate::git`] knows the meanings.

use super::change::Change;
use super::rules::FileRules;
use crate::attempt::{Grant, Operation};
use crate::case::fold;
use crate::verdict::{Denial, Rule, Verdict};
use std::path::{Path, PathBuf};

/// A larger file is never vetted.
pub const MOST_BYTES: usize = 16 << 20;

/// What stands at a name, or would.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Absent,
    Folder,
    File { bytes: Vec<u8>, is_executable: bool },
    Link(PathBuf),
}

/// Why a protected path may not take some content.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Objection {
    /// Absent where the protection itself says all.
    pub why: Option<String>,
    /// A smaller grant than a step that names the file.
    pub fix: Option<Grant>,
}

pub type Vetted = Result<(), Objection>;

impl Content {
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::File { bytes, .. } = self { Some(bytes) } else { None }
    }
}

impl Objection {
    pub fn because(why: impl Into<String>) -> Self {
        Self { why: Some(why.into()), fix: None }
    }

    pub(crate) fn unless(holds: bool) -> Vetted {
        if holds { Ok(()) } else { Err(Self::default()) }
    }
}

/// Whether only its protection keeps a step from changing this path.
pub fn applies_to(rules: &FileRules, path: &Path) -> bool {
    let is_in_reach = || rules.granted.contains(path) || (is_huskys(path) && path.starts_with(&rules.places.workspace));
    rules.is_protected(path, rules.scratch.contains(path)) && is_in_reach() && !rules.is_hole(path)
}

/// husky removes these and writes the same again at every install, which needs no grant.
pub fn is_huskys(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with(".husky/_"))
}

/// The stop that vetting could lift.
pub fn stop_for(rules: &FileRules, change: Change<'_>) -> Option<Denial> {
    let stop = applies_to(rules, change.path).then(|| rules.judge_write(change).into_stop())?;
    stop.filter(|denial| denial.rule.is_protection())
}

pub fn verdict(mut stop: Denial, vetted: Vetted) -> Verdict {
    let Err(Objection { why, fix }) = vetted else { return Verdict::Allow(()) };
    if let (Rule::Protected(reason) | Rule::NewRepository(reason), Some(why)) = (&mut stop.rule, why) {
        *reason = Some(reason.take().map_or(why.clone(), |reason| format!("{reason}; {why}")));
    }
    Verdict::Stop(Denial { fix: fix.or(stop.fix), ..stop })
}

/// A `.git` file may come to lead to any folder in `modules` or `worktrees`, so nothing may take one's place.
/// `link` is the target of a new symbolic link.
pub fn replace_git_folder(rules: &FileRules, operation: Operation, path: &Path, link: Option<&Path>) -> Verdict {
    let folded = fold(path);
    let inside = rules.by_name.git_folder_of(&rules.places.workspace, path).map(|git| git.iter().count());
    let first = inside.and_then(|depth| folded.iter().nth(depth));
    // `git init` makes this link to see whether links work. It leads to a folder that is protected alike.
    let is_probe = link == Some(Path::new("testing")) && path.file_name().is_some_and(|name| name.len() == 7);
    let is_nested = first.is_some_and(|first| first == "modules" || first == "worktrees");
    match is_nested && (!is_probe || folded.ends_with("modules")) && !rules.scratch.contains(path) {
        true => Verdict::forbid(operation, path, Rule::AboveProtected),
        false => Verdict::Allow(()),
    }
}
