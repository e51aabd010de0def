//! What stands at a name, exactly enough to tell whether it changed.

use crate::handle::{Handle, open_own};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2, readlinkat};
use policy::files::Entry;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

const BLOCK: usize = 4 << 10;
const BUFFER: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum State {
    Absent,
    File {
        mode: u32,
        sha256: String,
    },
    Folder {
        mode: u32,
    },
    Link {
        #[serde(with = "path_text")]
        target: PathBuf,
    },
    /// A FIFO, a socket or a device; `mode` says which.
    Special {
        mode: u32,
    },
}

impl State {
    pub fn of(path: &Path) -> io::Result<Self> {
        Handle::found(path)?.map_or(Ok(Self::Absent), |found| Self::copying(&found, None))
    }

    /// For a name that was just seen to be a plain file. Also gives up to `most` bytes of it.
    pub fn with_head(path: &Path, most: usize) -> io::Result<(Self, Vec<u8>)> {
        let (mut head, Some((file, mode))) = (Vec::new(), open_plain(path)?) else {
            return Ok((Self::of(path)?, Vec::new()));
        };
        let sha256 = digest(file, |part| head.write_all(&part[..part.len().min(most - head.len())]))?;
        Ok((Self::File { mode: mode & 0o7777, sha256 }, head))
    }

    /// Also copies a file's content to `copy`.
    pub(crate) fn copying(found: &Handle, copy: Option<&Path>) -> io::Result<Self> {
        let mode = found.stat.st_mode & 0o7777;
        Ok(match (found.kind(), copy) {
            (libc::S_IFDIR, _) => Self::Folder { mode },
            (libc::S_IFLNK, _) => Self::Link { target: readlinkat(&found.fd, "")?.into() },
            (libc::S_IFREG, None) => Self::File { mode, sha256: digest(open_own(found)?, |_| Ok(()))? },
            (libc::S_IFREG, Some(copy)) => {
                let copied = File::create(copy).and_then(|to| copy_content(open_own(found)?, &to));
                Self::File { mode, sha256: copied.inspect_err(|_| drop(fs::remove_file(copy)))? }
            }
            _ => Self::Special { mode: found.stat.st_mode },
        })
    }

    /// Whether the two differ in their modes at most.
    pub fn has_content_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { sha256, .. }, Self::File { sha256: other, .. }) => sha256 == other,
            (Self::Folder { .. }, Self::Folder { .. }) => true,
            _ => self == other,
        }
    }

    pub fn is_empty_file(&self) -> bool {
        matches!(self, Self::File { sha256, .. } if *sha256 == hex::encode(Sha256::digest([])))
    }

    pub fn entry(&self) -> Entry {
        match self {
            Self::Absent => Entry::Absent,
            Self::File { .. } => Entry::File,
            Self::Folder { .. } => Entry::Folder,
            Self::Link { .. } => Entry::Link,
            Self::Special { .. } => Entry::Special,
        }
    }
}

/// The file and its mode, unless something else has taken its place. `O_NONBLOCK` is in case that is a FIFO.
fn open_plain(path: &Path) -> io::Result<Option<(File, u32)>> {
    let how = OpenHow::new().flags(OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC);
    let is_plain = |found: &Handle| found.kind() == libc::S_IFREG;
    match openat2(AT_FDCWD, path, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS)).and_then(Handle::new) {
        Ok(found) => Ok(is_plain(&found).then(|| (found.fd.into(), found.stat.st_mode))),
        // Its owner may have taken away the right to read it.
        Err(_) => {
            Handle::found(path)?.filter(is_plain).map(|found| Ok((open_own(&found)?, found.stat.st_mode))).transpose()
        }
    }
}

/// What kind of thing stands at a name, without reading it.
pub fn entry_at(path: &Path) -> io::Result<Entry> {
    Ok(Handle::found(path)?.map_or(Entry::Absent, |found| match found.kind() {
        libc::S_IFREG => Entry::File,
        libc::S_IFDIR => Entry::Folder,
        libc::S_IFLNK => Entry::Link,
        _ => Entry::Special,
    }))
}

/// Returns the hash. The copy of a sparse file is sparse.
pub(crate) fn copy_content(from: File, to: &File) -> io::Result<String> {
    let (about, mut length) = (from.metadata()?, 0);
    let is_sparse: bool = about.blocks() * 512 < about.len();
    let sha256 = digest(from, |part| {
        part.chunks(if is_sparse { BLOCK } else { BUFFER }).try_for_each(|block| {
            let (at, is_hole) = (length, is_sparse && *block == [0; BLOCK][..block.len()]);
            length += block.len() as u64;
            if is_hole { Ok(()) } else { to.write_all_at(block, at) }
        })
    })?;
    if is_sparse { to.set_len(length).map(|()| sha256) } else { Ok(sha256) }
}

fn digest(mut file: File, mut reader: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<String> {
    let (mut hash, mut part) = (Sha256::new(), [0; BUFFER]);
    loop {
        match file.read(&mut part)? {
            0 => return Ok(hex::encode(hash.finalize())),
            length => {
                hash.update(&part[..length]);
                reader(&part[..length])?;
            }
        }
    }
}

/// A path in JSON. Names need not be UTF-8, so other bytes are percent-encoded.
pub mod path_text {
    use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
    use serde::{Deserialize, Deserializer, Serializer};
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&percent_encode(path.as_os_str().as_bytes(), ESCAPED))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        String::deserialize(deserializer).map(|text| OsString::from_vec(percent_decode_str(&text).collect()).into())
    }
}
