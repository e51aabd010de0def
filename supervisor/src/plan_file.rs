//! A plan as it stands in a file.

use crate::error::{Context, Result, read_input};
use crate::paths::real;
use crate::user::quoted;
use policy::plan::{Document, MAX_BYTES};
use std::path::{Path, PathBuf};

/// A plan and the file that it came from.
#[derive(Clone, Debug)]
pub struct PlanFile {
    pub document: Document,
    /// Absolute; approvals are kept by this.
    pub path: PathBuf,
    /// As the user typed it.
    pub shown: String,
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        let document = Document::parse(&read_input(path, MAX_BYTES)?).map_err(|error| error.in_file(path.display()))?;
        Ok(Self {
            document,
            path: real(&std::path::absolute(path).at("find", path)?),
            shown: path.display().to_string(),
        })
    }

    pub fn amend_command(&self) -> String {
        format!("planlock approve {} --amend REASON", quoted(&self.shown))
    }
}
