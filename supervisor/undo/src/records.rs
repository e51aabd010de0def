//! `log.jsonl`, and the old content of each file beside it.

use crate::put::remove_tree;
use crate::state::{State, path_text};
use crate::stored::{open_for_lines, whole_lines};
use policy::files::Entry;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const FORMAT_VERSION: u32 = 1;
pub const LOG: &str = "log.jsonl";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "v")]
    version: u32,
    /// Its place in the log, and the name of the file that holds the old content.
    pub(crate) number: usize,
    #[serde(with = "path_text")]
    pub path: PathBuf,
    pub state: State,
    /// Seconds and nanoseconds.
    pub(crate) modified: (i64, i64),
    /// A person changed the file while the run was parked, so undo goes back to their version.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited_while_parked: bool,
    /// When the saved file was made, which no step can set. Not stored.
    #[serde(skip)]
    born: Option<SystemTime>,
}

#[derive(Debug)]
pub struct Records {
    pub(crate) folder: PathBuf,
    /// Made with the first record: most wrapped commands change nothing.
    file: Option<File>,
    written: usize,
    records: HashMap<PathBuf, Record>,
}

impl Records {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        let records = whole_lines(&folder.join(LOG))?
            .iter()
            .map(|line| serde_json::from_str(line))
            .collect::<Result<Vec<Record>, _>>()?;
        if records.iter().any(|record| record.version != FORMAT_VERSION) {
            return Err(io::Error::other("it was written by a newer planlock"));
        }
        let written = records.len();
        Ok(Self {
            folder,
            file: None,
            written,
            records: records.into_iter().map(|record| (record.path.clone(), record)).collect(),
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    /// Forgets the others in memory only.
    pub(crate) fn retain(&mut self, keeps: impl Fn(&Path) -> bool) {
        self.records.retain(|path, _| keeps(path));
    }

    pub(crate) fn discard(&mut self) -> io::Result<()> {
        (self.file, self.written) = (None, 0);
        self.records.clear();
        remove_tree(&self.folder.join(LOG)).and_then(|()| remove_tree(&self.folder))
    }

    /// Makes what stands at `path` now the state that undo returns to.
    pub(crate) fn keep_edit(&mut self, path: &Path) -> io::Result<()> {
        // A new folder must stay for the file in it to stay, and then what else is in it needs records of its own.
        while let Some(root) = self.record_for(path).map(|record| record.path.clone()).filter(|root| root != path) {
            self.append(&root, true)?;
            for entry in fs::read_dir(&root)? {
                let path = entry?.path();
                if !self.records.contains_key(&path) {
                    self.write(Record {
                        version: FORMAT_VERSION,
                        number: self.written,
                        path,
                        state: State::Absent,
                        modified: (0, 0),
                        edited_while_parked: false,
                        born: None,
                    })?;
                }
            }
        }
        self.append(path, true)
    }

    /// The record that says what `path` was. Beneath a name that was no folder, nothing was.
    pub fn record_for(&self, path: &Path) -> Option<&Record> {
        let above = path
            .ancestors()
            .skip(1)
            .filter_map(|folder| self.records.get(folder))
            .filter(|record| record.state.entry() != Entry::Folder)
            .last();
        above.or_else(|| self.records.get(path))
    }

    /// Whether the run made this name.
    pub fn is_new(&self, path: &Path) -> bool {
        self.record_for(path).is_some_and(|record| record.state == State::Absent)
    }

    /// Whether something other than the run is known to have made this file after `start`. The run may have removed it.
    pub fn made_by_others(&self, path: &Path, start: SystemTime) -> bool {
        let born =
            self.record_for(path).map_or_else(|| birth(path), |record| record.born.filter(|_| record.path == path));
        born.is_some_and(|born| born >= start)
    }

    pub fn old_content(&self, path: &Path) -> Option<PathBuf> {
        self.records
            .get(path)
            .filter(|record| record.state.entry() == Entry::File)
            .map(|record| self.folder.join(record.number.to_string()))
    }

    pub(crate) fn append(&mut self, path: &Path, edited_while_parked: bool) -> io::Result<()> {
        if self.file.is_none() {
            fs::create_dir_all(&self.folder)?;
        }
        let (state, modified) = State::copying(path, Some(&self.folder.join(self.written.to_string())))?;
        self.write(Record {
            born: (state.entry() == Entry::File).then(|| birth(path)).flatten(),
            version: FORMAT_VERSION,
            number: self.written,
            path: path.to_owned(),
            state,
            modified,
            edited_while_parked,
        })
    }

    fn write(&mut self, record: Record) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(|| open_for_lines(&self.folder.join(LOG)), Ok)?;
        file.write_all(format!("{}\n", serde_json::to_string(&record)?).as_bytes())?;
        self.file = Some(file);
        self.written += 1;
        self.records.insert(record.path.clone(), record);
        Ok(())
    }
}

/// `None` where the file system keeps no such time.
fn birth(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|about| about.created()).ok()
}
