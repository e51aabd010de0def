//! The protected names in a git folder, and the `.git` that leads to one: what each may hold.

use crate::files::protected::in_git_folder;
use crate::files::vetting::{Content, Objection, Vetted};
use std::path::{Component, Path};

pub const LARGE_FILE_HOOKS: [&str; 4] = ["pre-push", "post-checkout", "post-commit", "post-merge"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Settings,
    Hook,
    /// `hooks`, `branches` or `remotes`.
    Folder,
    /// A linked worktree's `commondir`.
    WayToRepository,
    /// A linked worktree's `gitdir`.
    WayToWorkTree,
}

impl Role {
    /// `inside` starts at the outermost git folder. Also gives the folder of the repository or worktree that it is for.
    pub fn of(inside: &Path) -> Option<(Self, &Path)> {
        let parent = inside.parent()?;
        let is_worktree = parent.parent().is_some_and(|above| above.ends_with("worktrees"));
        let (role, owner) = match inside.file_name()?.to_str()? {
            _ if parent.ends_with("hooks") => (Self::Hook, parent.parent()?),
            "config" | "config.worktree" => (Self::Settings, parent),
            "hooks" | "branches" | "remotes" => (Self::Folder, parent),
            "commondir" if is_worktree => (Self::WayToRepository, parent),
            "gitdir" if is_worktree => (Self::WayToWorkTree, parent),
            _ => return None,
        };
        in_git_folder(owner).is_none().then_some((role, owner))
    }
}

/// What is known of a folder that is to get a `.git`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holder {
    /// It is the workspace or lies above it, inside a repository whose `planlock.toml` the next run would miss.
    pub hides_repository: bool,
    pub has_tracked_files: bool,
    pub is_submodule: bool,
    /// It holds files that this run did not make.
    pub has_old_files: bool,
}

pub fn judge_new_repository(holder: Holder) -> Vetted {
    match holder.hides_repository || holder.has_tracked_files || holder.is_submodule {
        true => Err(Objection::because("git would take this folder out of the repository that holds it")),
        false => Ok(()),
    }
}

/// For a `.git` file. `inside` is where it leads, from the git folder of a repository around it, if it leads into one.
/// The settings there may run a file by its relative path, so no file may be waiting in the folder.
pub fn judge_pointer(holder: Holder, inside: Option<&Path>, led_there: bool) -> Vetted {
    let is_protected = |folder: &Path| {
        folder.iter().count() > 1 && in_git_folder(folder).is_none() && in_git_folder(&folder.join("config")).is_some()
    };
    match inside.is_some_and(is_protected) {
        false => Err(Objection::because("it leads to no submodule or worktree of this repository")),
        true if led_there => Ok(()),
        true => Objection::unless(!(holder.hides_repository || holder.has_tracked_files || holder.has_old_files)),
    }
}

/// The path in one of git's one-line files. `..` may only lead it, since a folder could later give way to a link.
pub fn path_in<'a>(content: &'a Content, prefix: &str) -> Option<&'a Path> {
    let text = str::from_utf8(content.bytes()?).ok()?.strip_prefix(prefix)?;
    let line = text.strip_suffix('\n').unwrap_or(text);
    let mut rest = Path::new(line).components().skip_while(|part| *part == Component::ParentDir);
    let is_plain = !line.is_empty() && line.trim() == line && !line.contains(char::is_control);
    (is_plain && rest.all(|part| part != Component::ParentDir)).then_some(line.as_ref())
}

pub fn judge_folder(next: &Content) -> Vetted {
    Objection::unless(*next == Content::Folder)
}

/// A submodule's or another worktree's folder may go, but only whole.
pub fn judge_removal(is_in_use: bool, rest_stays: bool) -> Vetted {
    Objection::unless(!is_in_use && !rest_stays)
}

pub fn judge_way_to_repository(next: &Content) -> Vetted {
    Objection::unless(path_in(next, "") == Some("../..".as_ref()))
}

/// `git worktree repair` and `remove` act on the folder that it names, so a step must be able to write there itself.
pub fn judge_way_to_work_tree(next: &Content, is_writable: bool) -> Vetted {
    Objection::unless(is_writable && path_in(next, "").is_some_and(|path| path.ends_with(".git")))
}

/// `template` is the hook of this name that the user's `git init` would copy.
pub fn judge_hook(name: &str, first: &Content, next: &Content, template: Option<&[u8]>) -> Vetted {
    let is_new = *first == Content::Absent;
    let is_copied = next.bytes().is_some_and(|bytes| name.ends_with(".sample") || Some(bytes) == template);
    let installs_lfs = is_large_file_hook(name, next) && (is_new || is_large_file_hook(name, first));
    Objection::unless((is_new && is_copied) || installs_lfs)
}

/// Git LFS writes these whenever it runs. Only the message differs between its versions.
pub fn is_large_file_hook(name: &str, content: &Content) -> bool {
    let message = || {
        let text = str::from_utf8(content.bytes()?).ok()?;
        let rest = text.strip_prefix("#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ")?;
        let rest = rest.strip_prefix("echo >&2 \"").or_else(|| rest.strip_prefix(r#"printf >&2 "\n%s\n\n" ""#))?;
        rest.strip_suffix(&format!("\"; exit 2; }}\ngit lfs {name} \"$@\"\n"))
    };
    LARGE_FILE_HOOKS.contains(&name)
        && message().is_some_and(|text| !text.replace("\\n", "").contains(['"', '$', '`', '\\', '\n', '\0']))
}
