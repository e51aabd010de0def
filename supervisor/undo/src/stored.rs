//! The two shapes of file that planlock keeps: a versioned JSON file, and a log of lines. Both survive a crash.

use crate::handle::{Handle, open_own};
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// Of the undo data's logs. Format 2 added owners, and the files beside `log.jsonl`.
pub(crate) const FORMAT_VERSION: u32 = 2;
/// Of a [`Versioned`] file.
const JSON_VERSION: u32 = 1;

pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, |mut file| file.write_all(bytes))
}

fn replace_with(path: &Path, fill: impl FnOnce(File) -> io::Result<()>) -> io::Result<()> {
    let staged = path.with_added_extension("new");
    let replaced = File::create(&staged).and_then(fill).and_then(|()| fs::rename(&staged, path));
    replaced.inspect_err(|_| drop(fs::remove_file(&staged)))
}

/// A log's lines, less a last one that a crash cut short. A missing log is empty.
pub fn whole_lines(path: &Path) -> io::Result<Vec<String>> {
    let bytes = or_absent(fs::read(path))?.unwrap_or_default();
    Ok(bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter_map(|line| line.strip_suffix(b"\n"))
        .map(|line| String::from_utf8_lossy(line).into_owned())
        .collect())
}

/// Opens a log to add to it, after its last whole line.
pub fn open_for_lines(path: &Path) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(path)?;
    if file.metadata()?.len() > 0 {
        file.set_len(fs::read(path)?.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last as u64 + 1))?;
    }
    Ok(file)
}

/// A log of JSON lines, each with its format under `v`.
#[derive(Debug)]
pub(crate) struct Lines {
    path: PathBuf,
    file: Option<File>,
    /// How many lines could not be read, as after a power cut.
    pub damaged: usize,
}

impl Lines {
    pub fn open<T: DeserializeOwned>(path: PathBuf) -> io::Result<(Self, Vec<T>)> {
        #[derive(Deserialize)]
        struct Head {
            v: u32,
        }
        let lines: Vec<String> = whole_lines(&path)?;
        if lines.iter().any(|line| serde_json::from_str(line).is_ok_and(|Head { v }| v > FORMAT_VERSION)) {
            return Err(io::Error::other("it was written by a newer planlock"));
        }
        let read: Vec<T> = lines.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Ok((Self { path, file: None, damaged: lines.len() - read.len() }, read))
    }

    /// Makes the file and its folder.
    pub fn make(&mut self) -> io::Result<&mut File> {
        let open = || fs::create_dir_all(self.path.with_file_name("")).and_then(|()| open_for_lines(&self.path));
        let file: File = self.file.take().map_or_else(open, Ok)?;
        Ok(self.file.insert(file))
    }

    pub fn append(&mut self, line: &impl Serialize) -> io::Result<()> {
        let text: String = serde_json::to_string(line)? + "\n";
        // Opening it again drops half a line.
        self.make()?.write_all(text.as_bytes()).inspect_err(|_| self.file = None)
    }

    pub fn remove(&mut self) -> io::Result<()> {
        self.file = None;
        or_absent(fs::remove_file(&self.path)).map(drop)
    }
}

/// Waits until these files and folders are on the disk. One that has gone or cannot be read is passed over.
pub(crate) fn sync_all(paths: &[PathBuf]) -> io::Result<()> {
    let open = |path: &PathBuf| {
        let found = Handle::exact(path).ok().filter(|found| matches!(found.kind(), libc::S_IFREG | libc::S_IFDIR))?;
        if found.is_folder() { File::open(found.pinned_path()).ok() } else { open_own(&found).ok() }
    };
    // POSIX_FADV_DONTNEED starts the writing without waiting, so that one commit of the file system serves all.
    for file in paths.iter().filter_map(open) {
        let _ = posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
    }
    paths.iter().filter_map(open).try_for_each(|file| match file.sync_all() {
        // Some network file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        result => result,
    })
}

pub fn or_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// A stored JSON file, which says its format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Versioned<T> {
    format_version: u32,
    data: T,
}

impl<T> Versioned<T> {
    pub fn new(data: T) -> Self {
        Self { format_version: JSON_VERSION, data }
    }

    pub fn write(&self, path: &Path) -> io::Result<()>
    where
        T: Serialize,
    {
        replace_with(path, |file| {
            let mut file = BufWriter::with_capacity(64 << 10, file);
            serde_json::to_writer(&mut file, self)?;
            file.flush()
        })
    }

    pub fn read(path: &Path) -> io::Result<Option<T>>
    where
        T: DeserializeOwned,
    {
        let Some(bytes) = or_absent(fs::read(path))? else { return Ok(None) };
        if serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&bytes)?.format_version != JSON_VERSION {
            return Err(io::Error::other("it was written by a newer planlock"));
        }
        Ok(Some(serde_json::from_slice::<Self>(&bytes)?.data))
    }
}
