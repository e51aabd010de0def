//! A change to one name: as a call would make it, and as a step left it.

use crate::attempt::Operation;
use crate::plan::Action;
use std::path::Path;

/// Why a write is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writable {
    Scratch,
    /// Old content is saved first.
    Granted,
    /// Saved too, and must be gone, or back, when the step ends.
    Provisional,
}

/// A change that a call would make to one name.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    pub operation: Operation,
    pub path: &'a Path,
    pub is_folder: bool,
    /// The name does not exist, or this step made it provisionally.
    pub is_new: bool,
    /// The name goes away.
    pub removes: bool,
    /// The name is beneath a provisional folder, or is a new `.git` in a folder that the run made.
    pub in_provisional: bool,
}

/// What stands at a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Absent,
    File,
    Folder,
    Link,
    /// A FIFO or a socket.
    Special,
}

/// A name that differs from what it was when the run began.
#[derive(Clone, Copy, Debug)]
pub struct Effect<'a> {
    pub path: &'a Path,
    pub before: Entry,
    pub after: Entry,
}

impl Effect<'_> {
    pub fn action(&self) -> Action {
        match (self.before, self.after) {
            (Entry::Absent, _) => Action::Create,
            (_, Entry::Absent) => Action::Delete,
            _ => Action::Update,
        }
    }

    pub fn is_folder(&self) -> bool {
        self.after == Entry::Folder || (self.after == Entry::Absent && self.before == Entry::Folder)
    }
}
