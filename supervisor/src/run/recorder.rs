//! All that a run writes down: its journal, its undo log and its lines for the reviewer.

use super::answers::Answers;
use super::refusals::Refusals;
use crate::error::Result;
use crate::state::{Journal, RunFolder};
use egress::Traffic;
use egress::lock;
use policy::attempt::Note;
use policy::report::Event;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use undo::{TemporaryNames, UndoLog};

pub struct Recorder {
    pub folder: RunFolder,
    pub journal: Journal,
    /// For the report's `review`.
    pub for_review: Vec<String>,
    /// New names in the workspace that may stay only until the run ends.
    pub by_products: BTreeSet<PathBuf>,
    pub refusals: Refusals,
    pub answers: Answers,
    undo: Arc<Mutex<UndoLog>>,
    temporary_names: Arc<Mutex<TemporaryNames>>,
}

impl Recorder {
    pub fn new(folder: RunFolder, journal: Journal, in_preview: bool) -> Result<Self> {
        let undo = Arc::new(Mutex::new(folder.undo_log(in_preview)?));
        let temporary_names = Arc::new(Mutex::new(folder.temporary_names()?));
        let (for_review, by_products, refusals, answers) = Default::default();
        Ok(Self { folder, journal, for_review, by_products, refusals, answers, undo, temporary_names })
    }

    /// Goes on as the recorder of another run, which the living step's broker then saves to.
    pub fn move_to(&mut self, folder: RunFolder) -> Result<()> {
        let (mut journal, log) = (Journal::open(&folder.journal_file())?, folder.undo_log(false)?);
        journal.keep_secret(self.journal.secrets().to_vec());
        *self.undo() = log;
        (self.for_review, self.by_products, self.refusals, self.answers) = Default::default();
        (self.folder, self.journal) = (folder, journal);
        Ok(())
    }

    /// What a step has done besides changing files.
    pub fn record_activity(&mut self, notes: Vec<Note>, traffic: Traffic) {
        let Traffic { hosts, entries_used, requests, warnings } = traffic;
        let events = [
            (!notes.is_empty()).then_some(Event::Noted { notes }),
            (!hosts.is_empty()).then_some(Event::Reached { hosts, entries_used }),
            (!requests.made.is_empty()).then_some(Event::Requested { requests: requests.made }),
        ];
        let warned = warnings.into_iter().map(|warning| Event::Warned { warning });
        events.into_iter().flatten().chain(warned).for_each(|event| self.record(event));
    }

    pub fn record(&mut self, event: Event) {
        self.journal.record(event);
    }

    pub fn is_violated(&self) -> bool {
        self.journal.standing().is_violated()
    }

    pub fn undo(&self) -> MutexGuard<'_, UndoLog> {
        lock(&self.undo)
    }

    /// For the broker, which saves old states from the witness thread.
    pub fn shared_undo(&self) -> Arc<Mutex<UndoLog>> {
        self.undo.clone()
    }

    pub fn temporary_names(&self) -> MutexGuard<'_, TemporaryNames> {
        lock(&self.temporary_names)
    }

    pub fn shared_temporary_names(&self) -> Arc<Mutex<TemporaryNames>> {
        self.temporary_names.clone()
    }
}
