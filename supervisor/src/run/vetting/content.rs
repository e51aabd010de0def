//! Reads what stands at a name that a step may have written.

use policy::files::vetting::{Content, MOST_BYTES, Objection};
use std::path::Path;
use undo::handle::{Handle, read_plain};

/// Whatever cannot be established is objected to.
pub type Found<T> = Result<T, Objection>;

pub fn unknown(error: crate::Error) -> Objection {
    Objection::because(error.problem)
}

pub fn content_at(path: &Path) -> Found<Content> {
    let unreadable = |error: std::io::Error| Objection::because(format!("it cannot be read: {error}"));
    let Some(found) = Handle::found(path).map_err(unreadable)? else { return Ok(Content::Absent) };
    match found.kind() {
        libc::S_IFDIR => Ok(Content::Folder),
        libc::S_IFLNK => path.read_link().map(Content::Link).map_err(unreadable),
        _ => {
            let bytes = read_plain(path, MOST_BYTES + 1).map_err(unreadable)?.filter(|bytes| bytes.len() <= MOST_BYTES);
            let is_executable = found.stat.st_mode & 0o111 != 0;
            bytes.map(|bytes| Content::File { bytes, is_executable }).ok_or_else(Objection::default)
        }
    }
}

/// Whether a folder is gone, or holds nothing but `.git`.
pub fn is_vacant(folder: &Path) -> bool {
    match folder.read_dir() {
        Ok(mut names) => names.all(|entry| entry.is_ok_and(|entry| entry.file_name() == ".git")),
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
    }
}
