//! The two shapes of file that planlock keeps: a versioned JSON file, and a log of lines. Both survive a crash.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

const FORMAT_VERSION: u32 = 1;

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
