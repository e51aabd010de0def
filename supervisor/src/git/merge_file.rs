//! A three-way merge of one text.

use super::Git;
use crate::error::{Context, Result};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineEnding {
    Lf,
    CrLf,
}

impl LineEnding {
    /// `None` unless there is a line, and all end alike.
    pub fn of(text: &[u8]) -> Option<Self> {
        let lines = text.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let mut endings = lines.map(|line| if line.ends_with(b"\r\n") { Self::CrLf } else { Self::Lf });
        endings.next().filter(|first| endings.all(|other| other == *first))
    }

    pub fn convert(self, text: &[u8]) -> Vec<u8> {
        let ending: &[u8] = if self == Self::CrLf { b"\r\n" } else { b"\n" };
        let parts = text.split_inclusive(|byte| *byte == b'\n').flat_map(|line| {
            line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).map_or([line, b""], |start| [start, ending])
        });
        parts.flatten().copied().collect()
    }
}

/// Takes ours, the base and theirs, and a folder to write them in. `None` if they conflict.
pub fn merge(program: &Path, folder: &Path, texts: [&[u8]; 3]) -> Result<Option<Vec<u8>>> {
    const NAMES: [&str; 3] = ["ours", "base", "theirs"];
    NAMES.iter().zip(texts).try_for_each(|(name, text)| std::fs::write(folder.join(name), text)).at("write", folder)?;
    // Its status is the number of conflicts.
    let git = Git::alone(program, folder).args(["merge-file", "--stdout", "--quiet"]).args(NAMES);
    git.finish(&Vec::from_iter(0..128)).map(|output| output.status.success().then_some(output.stdout))
}
