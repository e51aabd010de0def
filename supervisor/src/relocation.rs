//! Absolute paths of one tree, rewritten to name another.

use memchr::{memchr, memmem};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 16 << 20;
/// As git decides what is text.
const SNIFFED_BYTES: u64 = 8000;

#[derive(Clone, Copy)]
pub struct Relocation<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
}

impl Relocation<'_> {
    /// `None` for a path outside the first tree. That tree may hold the second.
    pub fn path(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(self.from).ok().filter(|_| !self.is_moved(path.as_os_str().as_bytes()))?;
        Some(self.to.join(inside).components().collect())
    }

    /// A text file's new content, if it names the first tree. In a binary file a path's length cannot change.
    pub fn content(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let length = file.metadata()?.len();
        let mut bytes = Vec::with_capacity(length.min(SNIFFED_BYTES) as usize + 1);
        file.take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
        if length > MOST_BYTES || memchr(0, &bytes).is_some() {
            return Ok(None);
        }
        if length > SNIFFED_BYTES {
            file.take(MOST_BYTES).read_to_end(&mut bytes)?;
        }
        Ok(self.text(&bytes).filter(|_| memchr(0, &bytes).is_none()))
    }

    fn text(&self, text: &[u8]) -> Option<Vec<u8>> {
        let (from, to) = (self.from.as_os_str().as_bytes(), self.to.as_os_str().as_bytes());
        let (mut rewritten, mut done) = (Vec::new(), 0);
        for start in memmem::find_iter(text, from) {
            let end = start + from.len();
            if starts_path(&text[..start]) && !text.get(end).is_some_and(is_in_name) && !self.is_moved(&text[start..]) {
                rewritten.extend([&text[done..start], to].concat());
                done = end;
            }
        }
        (done > 0).then(|| [&rewritten, &text[done..]].concat())
    }

    fn is_moved(&self, path: &[u8]) -> bool {
        self.to.starts_with(self.from) && path.starts_with(self.to.as_os_str().as_bytes())
    }
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-+~@".contains(byte)
}

/// Whether an absolute path can start after this, as in `-I/src` and `file:///src`, and unlike `/usr/src`.
fn starts_path(before: &[u8]) -> bool {
    let (rest, word) = before.split_at(before.iter().rposition(|byte| !is_in_name(byte)).map_or(0, |last| last + 1));
    match word {
        [] => !rest.ends_with(b"/") || rest.ends_with(b"//"),
        [b'-', ..] => !rest.ends_with(b"/"),
        _ => false,
    }
}

/// The source that a file in `__pycache__` stands for, and whose paths it holds.
pub fn python_source(bytecode: &Path) -> Option<PathBuf> {
    let folder = bytecode.parent().filter(|folder| folder.ends_with("__pycache__"))?;
    let (module, _) = bytecode.file_name()?.to_str()?.split_once('.')?;
    Some(folder.with_file_name(format!("{module}.py")))
}
