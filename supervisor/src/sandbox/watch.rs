//! The supervisor's main loop while a step runs.

use super::reach::Reach;
use super::referee::{Referee, Request};
use super::{Ending, Finished, Job, Overseer, Rules, Ruling};
use crate::error::{Error, Result, exit};
use crate::net::Network;
use crate::process::Tree;
use crate::sys::{Keeper, Listener, News, Stage};
use crate::terminal::{Console, Prompt, Pty};
use crate::witness::Witness;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use policy::report::HostUse;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const TICK_MS: u16 = 100;

/// What an overseer can do about a running step.
pub struct Desk<'a> {
    console: &'a Console,
    pty: Option<Pty>,
    live: Option<(Tree, Arc<Referee>)>,
    paused: Duration,
}

impl<'a> Desk<'a> {
    pub fn new(console: &'a Console, pty: Option<Pty>) -> Self {
        Self { console, pty, live: None, paused: Duration::ZERO }
    }

    /// Freezes the step, gives the terminal to `talk`, and then puts the screen back.
    pub fn ask<T>(&mut self, talk: impl FnOnce(&mut Prompt<'_>) -> T) -> T {
        let (since, _frozen) = (Instant::now(), self.live.as_ref().map(|(tree, _)| tree.freeze()));
        self.pty.as_mut().map(Pty::step_aside);
        let answer = talk(&mut Prompt::new(self.console));
        self.pty.as_mut().map(Pty::come_back);
        self.paused += since.elapsed();
        answer
    }

    pub fn has_step(&self) -> bool {
        self.live.is_some()
    }

    pub fn replace_rules(&self, rules: Arc<Rules>) {
        self.live.as_ref().inspect(|(_, referee)| referee.replace_rules(rules));
    }

    /// Ctrl-Z: the step and planlock stop together, and go on together.
    fn suspend(&mut self) {
        let (since, _frozen) = (Instant::now(), self.live.as_ref().map(|(tree, _)| tree.freeze()));
        self.pty.as_mut().map(Pty::release);
        self.console.suspend();
        self.pty.as_mut().map(Pty::take);
        self.paused += since.elapsed();
    }
}

type Traffic = (Vec<HostUse>, Vec<String>);

pub(super) fn until_done(
    job: &Job<'_>,
    keeper: Keeper,
    reach: Reach,
    (referee, requests): (Arc<Referee>, Receiver<Request>),
    mut desk: Desk<'_>,
    overseer: &mut dyn Overseer,
) -> Result<Finished> {
    let (tree, started, limits) = (Tree { keeper: keeper.pid() }, Instant::now(), job.rules.limits);
    desk.live = Some((tree, referee.clone()));
    desk.pty.as_mut().map(Pty::take);
    let ticks =
        limits.seconds.is_some() || limits.memory_mb.is_some() || (desk.pty.is_some() && job.progress.is_some());
    // Started now, so that it is ready by the step's first call.
    let (handover, witness) = start_witness(job, &referee, tree, reach)?;
    let mut witnessing = false;
    let (mut status, mut forced, mut keeper_gone, mut measured) = (None, None, false, Instant::now());
    let mut unanswered = Vec::new();
    let broken =
        |what: &str, errno: Errno| Error::new(exit::FAILED, format!("{what} failed: {errno}"), "run the plan again");

    while !keeper_gone || witnessing {
        let own = [Some(referee.wake.as_fd()), Some(desk.console.signals()), (!keeper_gone).then(|| keeper.as_fd())];
        let mut fds: Vec<PollFd<'_>> = own
            .into_iter()
            .flatten()
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
            .chain(desk.pty.iter().flat_map(Pty::watched))
            .collect();
        match poll(&mut fds, if ticks { TICK_MS.into() } else { PollTimeout::NONE }) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(errno) => return Err(broken("poll", errno)),
        }
        let [woken, signalled, news] = [0, 1, 2].map(|index| fds.get(index).and_then(PollFd::any) == Some(true));
        let mut ending = desk
            .pty
            .as_mut()
            .and_then(|pty| pty.relay(started.elapsed()))
            .map(|signal| Ending::Interrupted(signal as i32));

        if news && !keeper_gone {
            match keeper.news().map_err(|errno| broken("hearing from the step", errno))? {
                Some(News::Listening(listener)) => witnessing = handover.send(listener).is_ok(),
                Some(News::Exited(code)) => status = status.or(Some(code)),
                Some(News::Suspended) if desk.pty.is_some() => desk.suspend(),
                Some(News::Suspended) => {}
                Some(News::Failed(Stage::Execute, errno)) => {
                    status = Some(if errno == Errno::ENOENT { 127 } else { 126 });
                    crate::terminal::say(&format!("cannot execute {}: {}", job.program.display(), errno.desc()));
                }
                Some(News::Failed(stage, errno)) => return Err(cannot_start(stage, errno)),
                None => {
                    keeper_gone = true;
                    // Someone killed the keeper, so processes may be left, and the witness would wait for them.
                    if status.is_none() && forced.is_none() {
                        referee.close();
                        return Err(broken("the process that keeps the step", Errno::ESRCH));
                    }
                }
            }
        }
        match signalled.then(|| desk.console.next_signal()).flatten() {
            Some(Signal::SIGWINCH) => drop(desk.pty.as_mut().map(Pty::resize)),
            Some(Signal::SIGTSTP) => desk.suspend(),
            Some(signal) => ending = Some(Ending::Interrupted(signal as i32)),
            None => {}
        }
        let _ = woken.then(|| referee.wake.read());
        while let Ok(request) = requests.try_recv() {
            let decided = forced.is_some() || ending.is_some();
            match request {
                Request::WitnessDone => witnessing = false,
                Request::End(reason) => ending = ending.or(Some(reason)),
                _ if decided => referee.close(),
                Request::Attempt(caller, breach, reply) => match overseer.attempt(caller, breach, &mut desk) {
                    Ruling::End(reason) => (ending, ()) = (Some(reason), referee.close()),
                    ruling => drop(reply.send(matches!(ruling, Ruling::Allow))),
                },
                Request::Message(caller, message, reply) => match overseer.message(caller, message, &mut desk) {
                    Ok(response) => drop(reply.send(response)),
                    Err(reason) => {
                        // The asker must not see the line drop and carry on.
                        (ending, ()) = (Some(reason), referee.close());
                        unanswered.push(reply);
                    }
                },
            }
        }
        if let Some(seconds) = limits
            .seconds
            .filter(|seconds| status.is_none() && (started.elapsed() - desk.paused).as_secs() >= seconds.get())
        {
            ending = ending.or(Some(Ending::Limit(format!("limits.seconds ({seconds})"))));
        }
        if let Some(megabytes) = limits.memory_mb.filter(|_| measured.elapsed().as_millis() >= TICK_MS.into()) {
            measured = Instant::now();
            ending = ending.or(match tree.memory() {
                Ok(bytes) => {
                    (bytes >> 20 > megabytes.get()).then(|| Ending::Limit(format!("limits.memoryMb ({megabytes})")))
                }
                Err(errno) => Some(Ending::Broken(format!("the step's memory could not be measured: {errno}"))),
            });
        }
        if forced.is_none() && ending.is_some() {
            forced = ending;
            referee.close();
            keeper.kill_all();
        }
    }

    desk.pty.as_mut().map(Pty::flush);
    drop(handover);
    // A panic has ended the run already.
    let (hosts, entries_used) = witness.join().unwrap_or_default();
    let ending = match (forced, status.unwrap_or(exit::FAILED), limits.file_mb) {
        (Some(ending), ..) => ending,
        (None, code, Some(megabytes)) if code == 128 + libc::SIGXFSZ => {
            Ending::Limit(format!("limits.fileMb ({megabytes})"))
        }
        (None, code, _) => Ending::Exited(code),
    };
    Ok(Finished { keeper, ending, notes: referee.take_notes(), hosts, entries_used, programs: referee.take_programs() })
}

/// Tells the main thread that the witness has ended, however it did.
struct Done(Arc<Referee>);

impl Drop for Done {
    fn drop(&mut self) {
        self.0.send(Request::WitnessDone);
    }
}

fn start_witness(
    job: &Job<'_>,
    referee: &Arc<Referee>,
    tree: Tree,
    reach: Reach,
) -> Result<(Sender<Listener>, JoinHandle<Traffic>)> {
    let (referee, undo, (handover, awaited)) = (referee.clone(), job.undo.clone(), channel());
    let serve = move || {
        // Dropped in reverse, so the main thread hears of a panic first.
        let (_done, _alarm) = (Done(referee.clone()), referee.alarm());
        let network = Arc::new(Network::new(referee.clone(), tree));
        let mut witness = Witness::new(referee.clone(), tree, reach, undo, network.clone());
        let Ok(listener) = awaited.recv() else { return Traffic::default() };
        if let Err(error) = witness.serve(listener) {
            referee.end(Ending::Unjudged(format!("it failed: {error}")));
        }
        network.finish()
    };
    Ok((handover, std::thread::Builder::new().name("witness".to_owned()).spawn(serve).map_err(Error::cannot_enforce)?))
}

fn cannot_start(stage: Stage, errno: Errno) -> Error {
    match (stage, errno) {
        (Stage::Seccomp, Errno::EBUSY) => Error::new(
            exit::CANNOT_ENFORCE,
            "another seccomp listener already watches this process, and the kernel allows one; nothing ran",
            "run planlock outside the other sandbox; on WSL2, turn mirrored networking off",
        ),
        _ => Error::cannot_enforce(format!("the sandbox could not be raised ({stage:?}: {errno})")),
    }
}
