//! Every approved version of one plan file.

use super::folders::{make_private, numbers_in};
use crate::error::{Context, Result};
use policy::plan::{Document, StepIds};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use undo::stored::{Versioned, write_atomically};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub digest: String,
    pub text: String,
    /// Where the scope's paths led, for those that pass through a link.
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub by: String,
    pub at: jiff::Timestamp,
    /// Given for an amendment.
    pub reason: Option<String>,
    pub plan_diff: StepIds,
    pub diff: Vec<String>,
}

impl Approval {
    pub fn document(&self) -> Result<Document> {
        Ok(Document::parse(self.text.as_bytes()).map_err(|error| error.in_file("the approved plan"))?)
    }
}

pub struct Approvals {
    pub(super) folder: PathBuf,
}

impl Approvals {
    /// `0` is the latest version, `1` the one before it.
    pub fn back(&self, count: usize) -> Result<Option<Approval>> {
        let Some(file) = numbers_in(&self.folder)?.iter().rev().nth(count).map(|number| self.file(*number)) else {
            return Ok(None);
        };
        let listed = Versioned::read(&file).and_then(|approval| approval.ok_or(std::io::ErrorKind::NotFound.into()));
        listed.map(Some).at("read the approval", &file)
    }

    pub fn add(&self, approval: &Approval) -> Result<()> {
        make_private(&self.folder)?;
        // Two approvals at once must not take one number.
        let _lock =
            File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder)).at("lock", &self.folder)?;
        let file = self.file(numbers_in(&self.folder)?.last().map_or(1, |last| last + 1));
        write_atomically(&file, &serde_json::to_vec_pretty(&Versioned::new(approval)).at("write", &file)?)
            .at("write", &file)
    }

    fn file(&self, number: u32) -> PathBuf {
        self.folder.join(format!("{number}.json"))
    }
}
