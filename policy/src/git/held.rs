//! A protected tracked file may take the content that a branch held when the run began.

use crate::files::vetting::{Content, Objection, Vetted};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Executable,
    Link,
    Folder,
    Submodule,
}

/// What one branch held at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Held {
    pub branch: String,
    pub kind: Kind,
    pub id: String,
}

/// What is known of a protected file that a step has removed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Removal {
    /// A branch lacked it when the run began, and `HEAD` lacks it now.
    pub follows_branch: bool,
    pub is_outside_sparse_checkout: bool,
    /// It was in a linked worktree or a submodule, of which nothing is left.
    pub work_tree_is_gone: bool,
}

/// The blobs that git could check out as this content: itself, with other line ends, or a Git LFS pointer.
pub fn stored_forms(content: &Content) -> Vec<Vec<u8>> {
    let bytes = match content {
        Content::File { bytes, .. } => bytes,
        Content::Link(target) => return vec![target.as_os_str().as_encoded_bytes().to_vec()],
        Content::Absent | Content::Folder => return Vec::new(),
    };
    let (hash, size) = (hex::encode(Sha256::digest(bytes)), bytes.len());
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize {size}\n");
    let text = str::from_utf8(bytes).ok().filter(|text| text.matches('\n').count() == text.matches("\r\n").count());
    [bytes.clone(), pointer.into()].into_iter().chain(text.map(|text| text.replace("\r\n", "\n").into())).collect()
}

/// The branch that held `next`, whose [`stored_forms`] have these `ids`.
pub fn judge<'a>(first: &Content, next: &Content, ids: &[String], held: &'a [Held]) -> Result<&'a Held, Objection> {
    let was_executable = matches!(first, Content::File { is_executable: true, .. });
    let fits = |one: &&Held| match (next, one.kind) {
        (Content::Folder, Kind::Folder) => true,
        // A hook that is not executable does not run.
        (Content::File { is_executable: true, .. }, Kind::File) if !was_executable => false,
        (Content::File { .. }, Kind::File | Kind::Executable) | (Content::Link(_), Kind::Link) => ids.contains(&one.id),
        _ => false,
    };
    let why = (!held.is_empty()).then(|| "no branch held this content when the run began".to_owned());
    held.iter().find(fits).ok_or(Objection { why, fix: None })
}

pub fn judge_removal(removal: Removal) -> Vetted {
    Objection::unless(removal.follows_branch || removal.is_outside_sparse_checkout || removal.work_tree_is_gone)
}
