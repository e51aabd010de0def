//! One line of a run's net change.

use crate::plan::Action;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangedPath {
    /// Relative inside the workspace; a folder ends in `/`.
    pub path: String,
    pub change: Action,
    /// The file step or the scope entry that allowed it.
    pub granted_by: Option<String>,
}
