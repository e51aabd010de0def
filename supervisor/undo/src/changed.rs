//! A name that differs from what it was when the log began.

use crate::handle::{Handle, open_own};
use crate::state::{State, path_text};
use policy::files::{Effect, Entry};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changed {
    #[serde(with = "path_text")]
    pub path: PathBuf,
    pub before: State,
    pub after: State,
}

impl Changed {
    pub fn effect(&self) -> Effect<'_> {
        Effect { path: &self.path, before: self.before.entry(), after: self.after.entry() }
    }

    pub fn new_content(&self) -> io::Result<Option<File>> {
        (self.after.entry() == Entry::File).then(|| open_own(&Handle::exact(&self.path)?)).transpose()
    }
}
