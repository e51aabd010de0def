//! All that a run writes down: its journal, its undo log and its lines for the reviewer.

use crate::error::Result;
use crate::state::{Journal, RunFolder};
use policy::report::Event;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use undo::{TemporaryNames, UndoLog};

pub struct Recorder {
    pub folder: RunFolder,
    pub journal: Journal,
    /// For the report's `review`.
    pub for_review: Vec<String>,
    /// New names in the workspace that may stay only until the run ends.
    pub by_products: BTreeSet<PathBuf>,
    undo: Arc<Mutex<UndoLog>>,
    temporary_names: Arc<Mutex<TemporaryNames>>,
}

impl Recorder {
    pub fn new(folder: RunFolder, journal: Journal, in_preview: bool) -> Result<Self> {
        let undo = Arc::new(Mutex::new(folder.undo_log(in_preview)?));
        let temporary_names = Arc::new(Mutex::new(folder.temporary_names()?));
        Ok(Self { folder, journal, for_review: Vec::new(), by_products: BTreeSet::new(), undo, temporary_names })
    }

    pub fn record(&mut self, event: Event) {
        self.journal.record(event);
    }

    pub fn is_violated(&self) -> bool {
        self.journal.standing().is_violated()
    }

    pub fn undo(&self) -> MutexGuard<'_, UndoLog> {
        self.undo.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For the broker, which saves old states from the witness thread.
    pub fn shared_undo(&self) -> Arc<Mutex<UndoLog>> {
        self.undo.clone()
    }

    pub fn temporary_names(&self) -> MutexGuard<'_, TemporaryNames> {
        self.temporary_names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn shared_temporary_names(&self) -> Arc<Mutex<TemporaryNames>> {
        self.temporary_names.clone()
    }
}
