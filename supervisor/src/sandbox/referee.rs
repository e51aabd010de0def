//! Carries attempts from the witness and the relay to the thread that decides them, and counts notes.

use super::channel::{self, Message, Response};
use super::{Ending, Rules};
use nix::errno::Errno;
use nix::sys::eventfd::{EfdFlags, EventFd};
use policy::attempt::{Breach, Caller, Note, Operation};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, RwLock};

/// Past this many targets for one operation and rule, the rest are only counted.
const NOTED_TARGETS: usize = 25;
const OTHER_TARGETS: &str = "(others)";

pub enum Request {
    /// The reply says whether the call may go ahead after all.
    Attempt(Caller, Breach, Sender<bool>),
    Message(Caller, Message, Sender<Response>),
    End(Ending),
    WitnessDone,
}

/// By operation and rule, then by target: the first program, and a count.
type Notes = Vec<(Operation, String, HashMap<String, (String, u64)>)>;

pub struct Referee {
    pub step: String,
    pub wake: EventFd,
    rules: RwLock<Arc<Rules>>,
    over: AtomicBool,
    requests: Sender<Request>,
    notes: Mutex<Notes>,
    programs: Option<Mutex<BTreeSet<PathBuf>>>,
}

pub struct PanicAlarm(Arc<Referee>);

impl Drop for PanicAlarm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.end(Ending::Unjudged("a thread of planlock crashed; please report this".to_owned()));
        }
    }
}

impl Referee {
    pub fn new(step: &str, rules: Arc<Rules>, lists_programs: bool) -> nix::Result<(Arc<Self>, Receiver<Request>)> {
        let (requests, inbox) = channel();
        let referee = Self {
            step: step.to_owned(),
            wake: EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?,
            rules: RwLock::new(rules),
            over: AtomicBool::new(false),
            requests,
            notes: Mutex::default(),
            programs: lists_programs.then(Mutex::default),
        };
        Ok((Arc::new(referee), inbox))
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.rules.read().expect("no thread panics with the rules").clone()
    }

    pub fn replace_rules(&self, rules: Arc<Rules>) {
        *self.rules.write().expect("no thread panics with the rules") = rules;
    }

    /// Once over, no call is answered.
    pub fn is_over(&self) -> bool {
        self.over.load(Ordering::Acquire)
    }

    pub fn close(&self) {
        self.over.store(true, Ordering::Release);
    }

    pub fn end(&self, ending: Ending) {
        self.close();
        self.send(Request::End(ending));
    }

    /// Ends the run if planlock itself is out of descriptors or memory.
    pub fn end_if_starved(&self, errno: Errno) {
        let lack = match errno {
            Errno::EMFILE | Errno::ENFILE => "descriptors; raise the hard limit that it starts with (`ulimit -Hn`)",
            Errno::ENOMEM => "memory or threads",
            _ => return,
        };
        self.end(Ending::Unjudged(format!("planlock ran out of {lack}")));
    }

    /// For a thread or task that judges: the run ends if this is dropped by a panic.
    pub fn alarm(self: &Arc<Self>) -> PanicAlarm {
        PanicAlarm(self.clone())
    }

    /// Waits for the ruling. `Ok` only if the attempt is allowed after all.
    pub fn breach(&self, caller: Caller, breach: Breach) -> nix::Result<()> {
        let (reply, ruling) = channel();
        self.send(Request::Attempt(caller, breach, reply));
        if ruling.recv() == Ok(true) { Ok(()) } else { Err(Errno::EACCES) }
    }

    pub fn note(&self, operation: Operation, target: &dyn Display, rule: &str, program: impl FnOnce() -> String) {
        let mut notes = self.notes.lock().expect("no thread panics with the notes");
        let index =
            notes.iter().position(|(known, why, _)| (*known, why.as_str()) == (operation, rule)).unwrap_or_else(|| {
                notes.push((operation, rule.to_owned(), HashMap::new()));
                notes.len() - 1
            });
        let (targets, mut target) = (&mut notes[index].2, target.to_string());
        // A refused read is what `reads: note` is for, so more of those are kept.
        let room = if rule.contains("(reads: ") { 40 * NOTED_TARGETS } else { NOTED_TARGETS };
        if targets.len() >= room && !targets.contains_key(&target) {
            OTHER_TARGETS.clone_into(&mut target);
        }
        targets.entry(target).or_insert_with(|| (program(), 0)).1 += 1;
    }

    pub fn take_notes(&self) -> Vec<Note> {
        let groups = std::mem::take(&mut *self.notes.lock().expect("no thread panics with the notes"));
        let mut notes = Vec::new();
        for (operation, rule, targets) in groups {
            notes.extend(targets.into_iter().map(|(target, (program, count))| Note {
                step: self.step.clone(),
                program,
                operation,
                target,
                rule: rule.clone(),
                count,
            }));
        }
        notes.sort_by(|a, b| (&a.rule, a.operation, &a.target).cmp(&(&b.rule, b.operation, &b.target)));
        notes
    }

    pub fn executed(&self, named: &Path, real: &Path) {
        if let Some(programs) = &self.programs {
            programs.lock().expect("no thread panics with the list").extend([named.to_owned(), real.to_owned()]);
        }
    }

    pub fn take_programs(&self) -> BTreeSet<PathBuf> {
        self.programs
            .as_ref()
            .and_then(|programs| programs.lock().ok().map(|mut list| std::mem::take(&mut *list)))
            .unwrap_or_default()
    }

    /// The step's end of a line that takes one message and gives one response.
    pub fn open_channel(self: &Arc<Self>, caller: Caller) -> nix::Result<OwnedFd> {
        let referee = self.clone();
        channel::serve(move |message| {
            let _alarm = referee.alarm();
            let (reply, response) = std::sync::mpsc::channel();
            referee.send(Request::Message(caller, message, reply));
            response.recv().ok()
        })
    }

    pub fn send(&self, request: Request) {
        // If nobody listens, the step has ended, and the dropped request reads as a refusal.
        let _ = (self.requests.send(request), self.wake.write(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // No input is known to crash the real binary, so this is tested from inside.
    #[test]
    fn only_a_thread_that_panics_ends_the_run() {
        for panics in [false, true] {
            let (referee, inbox) = Referee::new("step", Arc::default(), false).unwrap();
            let alarm = referee.alarm();
            let judge = std::thread::spawn(move || {
                let _alarm = alarm;
                assert!(!panics);
            });
            assert_eq!(judge.join().is_err(), panics);
            assert_eq!(matches!(inbox.try_recv(), Ok(Request::End(Ending::Unjudged(_)))), panics);
            assert_eq!(referee.is_over(), panics);
        }
    }
}
