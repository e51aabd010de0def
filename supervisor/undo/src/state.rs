//! What stands at a name, exactly enough to tell whether it changed.

use crate::handle::{Handle, open_own};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use policy::files::Entry;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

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
        Self::copying(path, None).map(|(state, _)| state)
    }

    /// For a name that was just seen to be a plain file. Also gives up to `most` bytes of it.
    pub fn with_head(path: &Path, most: usize) -> io::Result<(Self, Vec<u8>)> {
        let (mut head, Some((file, mode))) = (Vec::new(), open_plain(path)?) else {
            return Ok((Self::of(path)?, Vec::new()));
        };
        let sha256 = digest(file, |part| head.write_all(&part[..part.len().min(most - head.len())]))?;
        Ok((Self::File { mode: mode & 0o7777, sha256 }, head))
    }

    /// Also gives the time of the last change, and copies a file's content to `copy`.
    pub fn copying(path: &Path, copy: Option<&Path>) -> io::Result<(Self, (i64, i64))> {
        let Some(found) = find(path)? else { return Ok((Self::Absent, (0, 0))) };
        let mode = found.stat.st_mode & 0o7777;
        let state = match found.kind() {
            libc::S_IFDIR => Self::Folder { mode },
            libc::S_IFLNK => Self::Link { target: fs::read_link(path)? },
            libc::S_IFREG => {
                let (file, mut copy) = (open_own(&found)?, copy.map(File::create).transpose()?);
                let sha256 = digest(file, |part| copy.iter_mut().try_for_each(|copy| copy.write_all(part)))?;
                Self::File { mode, sha256 }
            }
            _ => Self::Special { mode: found.stat.st_mode },
        };
        Ok((state, (found.stat.st_mtime, found.stat.st_mtime_nsec)))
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

fn find(path: &Path) -> io::Result<Option<Handle>> {
    match Handle::exact(path) {
        // A link that stands where a folder was must not be followed.
        Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// The file and its mode, unless something else has taken its place. `O_NONBLOCK` is in case that is a FIFO.
fn open_plain(path: &Path) -> io::Result<Option<(File, u32)>> {
    let how = OpenHow::new().flags(OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC);
    let is_plain = |found: &Handle| found.kind() == libc::S_IFREG;
    match openat2(AT_FDCWD, path, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS)).and_then(Handle::new) {
        Ok(found) => Ok(is_plain(&found).then(|| (found.fd.into(), found.stat.st_mode))),
        // Its owner may have taken away the right to read it.
        Err(_) => find(path)?.filter(is_plain).map(|found| Ok((open_own(&found)?, found.stat.st_mode))).transpose(),
    }
}

/// What kind of thing stands at a name, without reading it.
pub fn entry_at(path: &Path) -> io::Result<Entry> {
    Ok(find(path)?.map_or(Entry::Absent, |found| match found.kind() {
        libc::S_IFREG => Entry::File,
        libc::S_IFDIR => Entry::Folder,
        libc::S_IFLNK => Entry::Link,
        _ => Entry::Special,
    }))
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
