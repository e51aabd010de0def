//! What a file in a git folder is for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub const PACKED_REFS: &str = "packed-refs";
pub const TABLE_LIST: &str = "reftable/tables.list";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Beneath `objects/` or `lfs/objects/`.
    Objects,
    /// Beneath `refs/`.
    Reference,
    PackedRefs,
    /// Beneath `reftable/`, which holds both references and reflogs.
    Table,
    Reflog,
    Head,
    Index,
    /// A lock, or a note of the last command, such as `ORIG_HEAD`.
    Passing,
    Other,
}

impl Part {
    /// `inside` starts at the git folder.
    pub fn of(inside: &Path) -> Self {
        let is_beneath = |folder: &str| inside.starts_with(folder);
        match inside.to_str().unwrap_or_default() {
            _ if inside.extension() == Some(OsStr::new("lock")) => Self::Passing,
            "HEAD" => Self::Head,
            "index" => Self::Index,
            PACKED_REFS => Self::PackedRefs,
            "COMMIT_EDITMSG" | "ORIG_HEAD" | "FETCH_HEAD" | "AUTO_MERGE" | "gc.pid" | "gc.log" | "info/refs" => {
                Self::Passing
            }
            _ if is_beneath("objects") || is_beneath("lfs/objects") => Self::Objects,
            _ if is_beneath("refs") => Self::Reference,
            _ if is_beneath("reftable") => Self::Table,
            _ if is_beneath("logs") => Self::Reflog,
            _ => Self::Other,
        }
    }
}

/// A repository's own folder, a submodule's or a linked worktree's.
pub fn is_git_folder(folder: &Path, exists: impl Fn(&Path) -> bool) -> bool {
    exists(&folder.join("HEAD")) && ["objects", "commondir"].iter().any(|name| exists(&folder.join(name)))
}

/// Where the references and objects of a git folder are.
pub fn common_folder(folder: &Path) -> &Path {
    folder.parent().filter(|above| above.ends_with("worktrees")).and_then(Path::parent).unwrap_or(folder)
}

/// For undo: a reference with no file of its own has the value in `packed-refs`.
pub fn companion(path: &Path) -> Option<PathBuf> {
    let is_known = |name: &OsStr| ["refs", "HEAD", "index", PACKED_REFS].iter().any(|known| name == *known);
    let is_named = |path: &&Path| path.file_name().is_some_and(is_known);
    let mut folders = path.ancestors().filter(is_named).filter_map(Path::parent);
    let folder: &Path = folders.find(|folder| is_git_folder(folder, Path::exists))?;
    match Part::of(path.strip_prefix(folder).ok()?) {
        Part::Reference | Part::Head => Some(folder.join(PACKED_REFS)),
        Part::Index | Part::PackedRefs => Some(path.to_owned()),
        _ => None,
    }
}
