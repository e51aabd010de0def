//! What the caller of [`crate::run`] decides, and what it can do to a running step.

use crate::channel::{Message, Response};
use crate::ending::Ending;
use crate::enforcer::Enforcer;
use crate::process::Tree;
use crate::rules::Rules;
use nix::errno::Errno;
use nix::poll::PollFd;
use policy::attempt::Caller;
use policy::verdict::Denial;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The answer to an attempt.
pub enum Ruling {
    Allow,
    Refuse,
    End(Ending),
}

/// Every method is called on the thread that called [`crate::run`].
pub trait Handler {
    /// The call waits for the ruling. `Allow` counts only for a denial that has a `fix`.
    fn attempt(&mut self, caller: Caller, denial: Denial, step: &mut RunningStep) -> Ruling;

    fn message(&mut self, caller: Caller, message: Message, step: &mut RunningStep) -> Result<Response, Ending>;

    /// The handler's own descriptors, to wait for beside the step.
    fn watched(&self) -> Vec<PollFd<'_>>;

    /// Whether `wake` must also be called ten times a second.
    fn needs_ticks(&self) -> bool;

    /// Called after every wait. An ending ends the step.
    fn wake(&mut self, step: &mut RunningStep) -> Option<Ending>;

    /// The step's first process was stopped by SIGTSTP.
    fn suspended(&mut self, step: &mut RunningStep);

    /// The step is about to open `/dev/tty`, perhaps to ask for a password.
    fn opened_terminal(&mut self) {}

    /// `execve` failed. The step ends with status 126 or 127, as in a shell.
    fn cannot_execute(&mut self, errno: Errno);
}

pub struct RunningStep {
    tree: Tree,
    enforcer: Arc<Enforcer>,
    started: Instant,
    paused: Duration,
}

impl RunningStep {
    pub(crate) fn new(tree: Tree, enforcer: Arc<Enforcer>) -> Self {
        Self { tree, enforcer, started: Instant::now(), paused: Duration::ZERO }
    }

    /// Stops every process of the step for the length of `work`, which does not count against `limits.seconds`.
    pub fn pause<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (since, _frozen) = (Instant::now(), self.tree.freeze());
        let result = work();
        self.paused += since.elapsed();
        result
    }

    /// Sends a signal to every process of the step. False, with nothing sent, if none has a handler for it.
    pub fn signal(&self, signal: i32) -> bool {
        self.tree.signal(signal)
    }

    /// The wall stays as it was. The broker serves what the new rules add.
    pub fn replace_rules(&self, rules: Arc<Rules>) {
        self.enforcer.replace_rules(rules);
    }

    pub(crate) fn running_time(&self) -> Duration {
        self.started.elapsed() - self.paused
    }
}
