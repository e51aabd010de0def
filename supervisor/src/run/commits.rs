//! The commits that a preview made, kept for `merge --branch`. Nothing in them is trusted until that has judged it.

use super::recorder::Recorder;
use crate::error::{Context, Error, Result};
use crate::git::quarantine;
use crate::project::Project;
use crate::state::RunFolder;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use undo::stored::Versioned;

const RECORD: &str = "commits.json";
const PACK: &str = "commits.pack";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Record {
    Tip(String),
    /// The files can still be merged.
    Unreadable(String),
}

pub struct Commits {
    pub tip: String,
    pub pack: PathBuf,
}

impl Commits {
    /// Keeps what the checkout's `HEAD` has gained since the base commit.
    pub fn keep(workdir: &Project, recorder: &Recorder) -> Result<()> {
        let (run, base) = (&recorder.folder, recorder.journal.report().base_commit);
        let Some((checkout, base)) = workdir.repository.as_ref().zip(base.as_deref()) else { return Ok(()) };
        if checkout.head().is_ok_and(|head| head.as_deref() == Some(base)) {
            return Ok(());
        }
        let record = match checkout.commit("HEAD") {
            Ok(Some(tip)) => quarantine::pack(checkout, base, &tip, &run.path.join(PACK)).map(|()| Record::Tip(tip)),
            other => other.map(|_| Record::Unreadable("HEAD names no commit".to_owned())),
        };
        let (record, file) = (record.unwrap_or_else(|error| Record::Unreadable(error.problem)), run.path.join(RECORD));
        Versioned::new(record).write(&file).at("write", &file)
    }

    /// `None` if the preview made none.
    pub fn of(run: &RunFolder) -> Result<Option<Self>> {
        let file = run.path.join(RECORD);
        match Versioned::read(&file).at("read", &file)? {
            None => Ok(None),
            Some(Record::Tip(tip)) => Ok(Some(Self { tip, pack: run.path.join(PACK) })),
            Some(Record::Unreadable(why)) => Err(Error::usage(
                format!("the commits of run {} could not be kept: {why}", run.id),
                format!("take its files alone with: planlock merge {}", run.id),
            )),
        }
    }
}
