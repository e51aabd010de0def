//! What a file is besides its content.

use crate::handle::Handle;
use nix::sys::stat::FileStat;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::time::SystemTime;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inode {
    pub id: Identity,
    pub user: u32,
    pub group: u32,
    /// Seconds and nanoseconds.
    pub accessed: (i64, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    device: u64,
    number: u64,
    /// Numbers are reused, and no step can set this. `None` where the file system keeps no such time.
    pub born: Option<SystemTime>,
}

impl Inode {
    pub fn of(found: &Handle) -> io::Result<Self> {
        let (stat, born) = (&found.stat, File::from(found.fd.try_clone()?).metadata()?.created().ok());
        let id = Identity { device: stat.st_dev, number: stat.st_ino, born };
        Ok(Self { id, user: stat.st_uid, group: stat.st_gid, accessed: (stat.st_atime, stat.st_atime_nsec) })
    }
}

/// Tells, without reading a file, that it has been written or replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp {
    identity: (u64, u64),
    mode: u32,
    size: i64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(found: &Handle) -> Self {
        Self::of_stat(&found.stat)
    }

    pub fn of_stat(stat: &FileStat) -> Self {
        let identity: (u64, u64) = (stat.st_dev, stat.st_ino);
        match stat.st_mode & libc::S_IFMT {
            libc::S_IFREG | libc::S_IFLNK => {
                Self { identity, mode: stat.st_mode, size: stat.st_size, modified: (stat.st_mtime, stat.st_mtime_nsec) }
            }
            // The size and times of a folder or a FIFO change with use.
            kind => Self { identity, mode: kind, ..Self::default() },
        }
    }

    pub fn mode(self) -> u32 {
        self.mode & 0o7777
    }
}
