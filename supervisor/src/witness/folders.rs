//! Verdicts that hold for every name in a folder, so that work on many files is judged once.

use super::Witness;
use super::glance::{Glance, MOST_REMEMBERED, split};
use crate::handle::without_links;
use nix::fcntl::{AT_FDCWD, OFlag};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

#[derive(Clone, Copy)]
pub enum EveryName {
    /// The wall lets it be read, and none is hidden.
    Readable,
    /// The wall lets it be made, changed and removed.
    Scratch,
    /// It may be created, and undo needs nothing saved, since the folder itself is new.
    NewAndGranted,
}

/// By the spelling of each folder that exists and is reached through no link.
#[derive(Default)]
pub struct Folders(RefCell<HashMap<OsString, [Option<bool>; 3]>>);

impl Folders {
    /// For every call that can put a link where a folder was or take a grant away, and for new rules.
    pub fn forget(&self) {
        self.0.borrow_mut().clear();
    }
}

impl Witness {
    /// Whether this holds in the folder of the name. A "no" may be cautious.
    pub(super) fn in_folder_of(&self, glance: &Glance<'_>, every_name: EveryName) -> bool {
        let (Some((spelling, _)), mut known) = (split(glance.spelling), self.folders.0.borrow_mut()) else {
            return false;
        };
        let judge = || glance.path.parent().is_some_and(|folder| self.holds_in(folder, every_name));
        if let Some(verdicts) = known.get_mut(spelling.as_os_str()) {
            return *verdicts[every_name as usize].get_or_insert_with(judge);
        }
        if !judge() || without_links(AT_FDCWD, spelling, OFlag::O_DIRECTORY).is_err() {
            return false;
        }
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.entry(spelling.into()).or_default()[every_name as usize] = Some(true);
        true
    }

    fn holds_in(&self, folder: &Path, every_name: EveryName) -> bool {
        let files = &self.referee.rules().files;
        match every_name {
            EveryName::Readable => {
                self.reach.reads(folder) && !folder.starts_with("/proc") && !files.has_hole_in(folder)
            }
            EveryName::Scratch => self.reach.writes(folder),
            EveryName::NewAndGranted => files.grants_all_in(folder) && self.undo().touch_if_new(folder),
        }
    }
}
