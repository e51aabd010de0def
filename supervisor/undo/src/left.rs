//! What the run left at each name that it changed. Anything else that is found there is someone else's work.
//!
//! A name is *unsettled* from the run's change until its last writer has closed it. All that happens to it in that time
//! counts as the run's, so a step cannot pass its own work off as a person's.

use crate::handle::Handle;
use crate::inode::Stamp;
use crate::state::{State, path_text};
use crate::stored::Versioned;
use crate::version::Version;
use nix::fcntl::AtFlags;
use nix::sys::stat::fstatat;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "left.json";
/// Of content that is held for merging.
const MOST_BYTES_IN_ALL: usize = 32 << 20;

/// Who has a file open for writing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    Nobody,
    Somebody,
    Unknown,
}

/// A look at a name.
#[derive(Debug)]
pub struct Seen {
    stamp: Option<Stamp>,
    content: Option<Vec<u8>>,
}

impl Seen {
    /// `None` while it has a writer. Its content is held only if the run can no longer write it unnoticed.
    pub fn at(path: &Path, most_bytes: usize, writers: impl FnOnce(&File) -> Writers) -> io::Result<Option<Self>> {
        let found = Handle::found(path)?;
        let Some(plain) = found.as_ref().filter(|found| found.kind() == libc::S_IFREG) else {
            return Ok(Some(Self { stamp: found.as_ref().map(Stamp::of), content: None }));
        };
        // Without O_NONBLOCK this would wait for a step that holds a lease of its own.
        let Ok(file) = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(plain.pinned_path()) else {
            return Ok(Some(Self { stamp: Some(Stamp::of(plain)), content: None }));
        };
        let (writers, found) = (writers(&file), Handle::new(file.into())?);
        let (stamp, stat, mut content) = (Some(Stamp::of(&found)), found.stat, Vec::new());
        let is_held = writers == Writers::Nobody && stat.st_nlink == 1 && (stat.st_size as usize) < most_bytes;
        if is_held {
            File::from(found.fd).take(most_bytes as u64).read_to_end(&mut content)?;
        }
        Ok((writers != Writers::Somebody).then(|| Self { stamp, content: is_held.then_some(content) }))
    }

    /// `None` if the stamp is all that is known.
    fn version(&self) -> Option<Version> {
        match self.stamp {
            Some(stamp) => self.content.clone().map(|bytes| Version::of_bytes(stamp.mode(), bytes)),
            None => Some(State::Absent.into()),
        }
    }
}

/// Permission to settle a name, which lapses when the run changes it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    number: u64,
    /// How much of its content is worth holding.
    pub most_bytes: usize,
}

#[derive(Debug)]
struct Name {
    turn: Turn,
    seen: Option<Seen>,
    /// The call that changes it has not been carried out yet.
    in_call: bool,
    /// The run's opens for writing, less the closes that have been seen.
    open: u64,
}

#[derive(Debug, Default)]
pub struct Left {
    names: HashMap<PathBuf, Name>,
    /// The stamps in `names`. A hard link, or another spelling where case is ignored, shows one under a second name.
    stamps: HashSet<Stamp>,
    held_bytes: usize,
}

/// One name in `left.json`. With no `content`, it was a file or a link of which no more is known.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(with = "path_text")]
    path: PathBuf,
    mode: Option<u32>,
    content: Option<String>,
}

impl Left {
    pub fn unsettle(&mut self, path: &Path, most_bytes: usize) {
        let turn = Turn { number: 0, most_bytes };
        let name = self.names.entry(path.to_owned()).or_insert(Name { turn, seen: None, in_call: true, open: 0 });
        (name.turn.number, name.in_call) = (name.turn.number + 1, true);
        if let Some(Seen { stamp, content }) = name.seen.take() {
            stamp.inspect(|stamp| _ = self.stamps.remove(stamp));
            self.held_bytes -= content.map_or(0, |bytes| bytes.len());
        }
    }

    /// The call is carried out, and may have opened the file for writing. False if the name is not tracked.
    pub fn end_call(&mut self, path: &Path, opens: u64) -> bool {
        self.names
            .get_mut(path)
            .map(|name| (name.in_call, name.open) = (false, name.open.saturating_add(opens)))
            .is_some()
    }

    /// Counts a writer's close. True if it shows that someone else wrote the file while the run had it open.
    pub(crate) fn closed(&mut self, path: &Path) -> bool {
        let name = self.names.get_mut(path).filter(|name| name.seen.is_none() || name.open > 0);
        name.is_some_and(|name| name.open.checked_sub(1).map(|open| name.open = open).is_none())
    }

    pub fn turn(&self, path: &Path) -> Option<Turn> {
        self.names.get(path).filter(|name| name.seen.is_none() && !name.in_call).map(|name| name.turn)
    }

    pub fn settle(&mut self, path: &Path, turn: Turn, mut seen: Seen) {
        let Some(name) = self.names.get_mut(path).filter(|name| name.turn == turn && name.seen.is_none()) else {
            return;
        };
        seen.content.take_if(|bytes| self.held_bytes + bytes.len() > MOST_BYTES_IN_ALL);
        self.held_bytes += seen.content.as_ref().map_or(0, Vec::len);
        self.stamps.extend(seen.stamp);
        name.seen = Some(seen);
    }

    /// The names that may still have a writer.
    pub fn unsettled(&self) -> impl Iterator<Item = &Path> {
        self.names.iter().filter(|(_, name)| name.seen.is_none()).map(|(path, _)| path.as_path())
    }

    /// Call when no process of the run is left.
    pub fn settle_all(&mut self) {
        let unsettled = self.names.iter().filter(|(_, name)| name.seen.is_none());
        for (path, turn) in unsettled.map(|(path, name)| (path.clone(), name.turn)).collect::<Vec<_>>() {
            if let Ok(Some(seen)) = Seen::at(&path, turn.most_bytes, |_| Writers::Nobody) {
                self.settle(&path, turn, seen);
            }
        }
    }

    /// If someone else has changed this name, what the run had left there, as far as that is known.
    pub fn if_changed(&self, path: &Path) -> Option<Option<Version>> {
        let seen = self.names.get(path)?.seen.as_ref()?;
        let now = Handle::found(path).ok()?.as_ref().map(Stamp::of);
        (now != seen.stamp && !now.is_some_and(|now| self.stamps.contains(&now))).then(|| seen.version())
    }

    /// Stores what the final state cannot tell: content for merging, and names that others had changed by then.
    pub fn store(&self, folder: &Path) -> io::Result<()> {
        let stored: Vec<Stored> = self
            .held_or_touched()
            .into_iter()
            .filter(|(path, seen)| seen.content.is_some() || self.if_changed(path).is_some())
            .map(|(path, seen)| Stored {
                path: path.clone(),
                mode: seen.stamp.map(Stamp::mode),
                content: seen.content.as_ref().map(hex::encode),
            })
            .collect();
        let file = folder.join(FILE_NAME);
        if stored.is_empty() { crate::put::remove_tree(&file) } else { Versioned::new(stored).write(&file) }
    }

    /// The settled names, but for those that have no content held and the same stamp as ever. Each folder is pinned once.
    fn held_or_touched(&self) -> Vec<(&PathBuf, &Seen)> {
        let mut by_folder: HashMap<&OsStr, Vec<(&PathBuf, &Seen)>> = HashMap::new();
        for (path, seen) in self.names.iter().filter_map(|(path, name)| Some((path, name.seen.as_ref()?))) {
            by_folder.entry(path.parent().unwrap_or(path).as_os_str()).or_default().push((path, seen));
        }
        for (folder, names) in &mut by_folder {
            let Ok(folder) = Handle::exact(folder.as_ref()) else { continue };
            let stat = |path: &Path| fstatat(&folder.fd, path.file_name()?, AtFlags::AT_SYMLINK_NOFOLLOW).ok();
            let is_same =
                |path: &Path, seen: &Seen| stat(path).is_some_and(|now| Some(Stamp::of_stat(&now)) == seen.stamp);
            names.retain(|(path, seen)| seen.content.is_some() || !is_same(path, seen));
        }
        by_folder.into_values().flatten().collect()
    }
}

/// What `Left::store` wrote. Without it undo merges less, so a damaged file counts as none.
pub fn load(folder: &Path) -> HashMap<PathBuf, Option<Version>> {
    let stored: Vec<Stored> = Versioned::read(&folder.join(FILE_NAME)).ok().flatten().unwrap_or_default();
    let version = |Stored { path, mode, content }: Stored| match mode {
        Some(mode) => (path, content.and_then(|hex| hex::decode(hex).ok()).map(|bytes| Version::of_bytes(mode, bytes))),
        None => (path, Some(State::Absent.into())),
    };
    stored.into_iter().map(version).collect()
}
