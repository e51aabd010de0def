//! What planlock keeps for a workspace: approvals and runs.

mod approvals;
mod ignore_record;
mod journal;
mod runs;

pub use approvals::Approval;
pub use ignore_record::rules_before;
pub use journal::Journal;
pub use runs::RunFolder;

use crate::error::{Context, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FORMAT_VERSION: u32 = 1;
/// Long enough for a dead supervisor's keeper to finish, and short enough to refuse promptly.
const LOCK_PATIENCE: Duration = Duration::from_millis(300);

#[derive(Clone, Debug)]
pub struct Store {
    /// `$XDG_STATE_HOME/planlock`, for every workspace.
    pub root: PathBuf,
    pub folder: PathBuf,
    /// This workspace's folder in planlock's cache.
    pub cache: PathBuf,
}

/// `$XDG_..._HOME/planlock`, or its default under the home folder.
pub fn user_folder(variable: &str, home: &Path, default: &str) -> PathBuf {
    let base = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    crate::paths::real(&base.unwrap_or_else(|| home.join(default)).join("planlock"))
}

/// A short, readable, unique name for a path.
fn key_for(path: &Path) -> String {
    let name: String = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c))
        .take(32)
        .collect();
    format!("{name}-{}", hex::encode(&Sha256::digest(path.as_os_str().as_bytes())[..10]))
}

impl Store {
    pub fn new(workspace: &Path, home: &Path) -> Self {
        let (root, key) = (user_folder("XDG_STATE_HOME", home, ".local/state"), key_for(workspace));
        Self { folder: root.join(&key), root, cache: user_folder("XDG_CACHE_HOME", home, ".cache").join(key) }
    }

    /// One run, merge or undo at a time. The lock lasts as long as the file is open.
    pub fn lock(&self) -> Result<File> {
        make_private(&self.folder)?;
        let (file, since) = (File::open(&self.folder).at("open", &self.folder)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) if since.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::usage(
                        "another planlock run is active in this workspace",
                        "wait for it to end, or use a second checkout; `planlock runs` shows it",
                    ));
                }
                Err(TryLockError::Error(error)) => return Err(error).at("lock", &self.folder),
            }
        }
    }
}

pub fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder).at("create", folder);
    made.map_err(|error| Error {
        fix: "free some space, or set XDG_STATE_HOME and XDG_CACHE_HOME to folders that you can write".to_owned(),
        ..error
    })
}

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

pub fn or_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// The names in a folder. One that does not exist is empty, and one that cannot be listed is an error.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = or_absent(fs::read_dir(folder)).at("list", folder)?.into_iter().flatten();
    entries.map(|entry| Ok(entry.at("list", folder)?.file_name().to_string_lossy().into_owned())).collect()
}

/// The numbers among a folder's names, in order.
fn numbers_in(folder: &Path) -> Result<Vec<u32>> {
    let mut numbers: Vec<u32> =
        names_in(folder)?.iter().filter_map(|name| name.trim_end_matches(".json").parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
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
        Self { format_version: FORMAT_VERSION, data }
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
        if serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&bytes)?.format_version != FORMAT_VERSION {
            return Err(io::Error::other("it was written by a newer planlock"));
        }
        Ok(Some(serde_json::from_slice::<Self>(&bytes)?.data))
    }
}
