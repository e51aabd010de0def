//! One version of a name, with all that it takes to put it there.

use crate::handle::{Handle, open_own};
use crate::inode::Inode;
use crate::state::State;
use sha2::{Digest, Sha256};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// No larger file is merged or parsed.
const MOST_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Version {
    pub state: State,
    pub(crate) content: Content,
    /// Seconds and nanoseconds.
    pub(crate) modified: Option<(i64, i64)>,
    /// Format 1 saved none.
    pub(crate) inode: Option<Inode>,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// It is no plain file, or only its hash is known.
    Unknown,
    In(PathBuf),
    Bytes(Vec<u8>),
}

impl From<State> for Version {
    fn from(state: State) -> Self {
        Self { state, content: Content::Unknown, modified: None, inode: None }
    }
}

impl Version {
    pub fn of_bytes(mode: u32, bytes: Vec<u8>) -> Self {
        let state = State::File { mode, sha256: hex::encode(Sha256::digest(&bytes)) };
        Self { content: Content::Bytes(bytes), ..state.into() }
    }

    /// What stands at this name now.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self { content: Content::In(path.to_owned()), ..State::of(path)?.into() })
    }

    pub fn is_absent(&self) -> bool {
        self.state == State::Absent
    }

    /// A file's content, if it is known, is not too large, and matches its hash.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let (State::File { sha256, .. }, mut bytes) = (&self.state, Vec::new()) else { return None };
        match &self.content {
            Content::Unknown => return None,
            Content::Bytes(known) => bytes.clone_from(known),
            Content::In(file) => {
                let found = Handle::found(file).ok()??;
                (found.kind() == libc::S_IFREG).then_some(())?;
                open_own(&found).ok()?.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
            }
        }
        (hex::encode(Sha256::digest(&bytes)) == *sha256).then_some(bytes)
    }

    /// Whether its content is there, and is what was saved.
    pub(crate) fn is_intact(&self) -> bool {
        match (&self.state, &self.content) {
            (State::File { sha256, .. }, Content::In(file)) => {
                matches!(State::of(file), Ok(State::File { sha256: found, .. }) if found == *sha256)
            }
            (State::File { .. }, Content::Unknown) => false,
            _ => true,
        }
    }
}
