//! git's answers from earlier runs, which keep its process out of start-up. One counts only while every file that it
//! came from is as it was.

use super::command::Git;
use crate::cache::Sources;
use crate::error::Result;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use undo::stored::write_atomically;

const FORMAT_VERSION: u32 = 2;
/// Past this many, all are forgotten.
const MOST_KEPT: usize = 200;

/// A folder in planlock's state, which no step reaches. With none, git is asked each time.
#[derive(Clone, Debug, Default)]
pub struct Answers(pub Option<PathBuf>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Kept {
    format_version: u32,
    question: String,
    sources: Sources,
    code: i32,
    output: String,
}

impl Answers {
    /// git's exit code and output. `sources` gives the files that decide an output, or `None` if it may not be kept.
    pub(super) fn to(
        &self,
        git: Git,
        accepted: &[i32],
        sources: impl FnOnce(&[u8]) -> Option<Vec<PathBuf>>,
    ) -> Result<(i32, Vec<u8>)> {
        let ask =
            |git: Git| git.finish(accepted).map(|answer| (answer.status.code().unwrap_or_default(), answer.stdout));
        self.asked_by(git, ask, sources)
    }

    /// The same where `ask` adds to what this command says.
    pub(super) fn asked_by(
        &self,
        git: Git,
        ask: impl FnOnce(Git) -> Result<(i32, Vec<u8>)>,
        sources: impl FnOnce(&[u8]) -> Option<Vec<PathBuf>>,
    ) -> Result<(i32, Vec<u8>)> {
        let (question, program): (String, PathBuf) = (hex::encode(git.digest()), git.command.get_program().into());
        let file = self.0.as_ref().map(|folder| folder.join(format!("{question:.16}.json")));
        let kept = file.as_ref().and_then(|file| serde_json::from_slice::<Kept>(&std::fs::read(file).ok()?).ok());
        let holds = |kept: &Kept| {
            (kept.format_version, &kept.question) == (FORMAT_VERSION, &question) && kept.sources.are_unchanged()
        };
        if let Some(Kept { code, output, .. }) = kept.filter(holds) {
            return Ok((code, output.into_bytes()));
        }
        let (asked_at, (code, output)) = (SystemTime::now(), ask(git)?);
        let keep = |file: PathBuf| {
            let sources: Sources = Sources::new(sources(&output)?.into_iter().chain([program]), asked_at)?;
            let output: String = String::from_utf8(output.clone()).ok()?;
            let kept = Kept { format_version: FORMAT_VERSION, question, sources, code, output };
            let folder: &Path = file.parent()?;
            let is_full: bool = folder.read_dir().is_ok_and(|names| names.count() >= MOST_KEPT);
            let _ = (is_full.then(|| std::fs::remove_dir_all(folder)), std::fs::create_dir(folder));
            write_atomically(&file, &serde_json::to_vec(&kept).ok()?).ok()
        };
        // Only speed is lost if it cannot be kept.
        let _ = file.and_then(keep);
        Ok((code, output))
    }
}
