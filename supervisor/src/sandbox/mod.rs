//! Runs one command behind the wall, under the witness.

pub mod channel;
pub mod reach;
pub mod referee;
pub mod wall;
mod watch;

pub use watch::Desk;

use crate::error::{Error, Result, exit};
use crate::sys::{Keeper, Launch};
use crate::terminal::{Console, Pty};
use crate::undo::UndoLog;
use channel::{Message, Response};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use policy::attempt::{Breach, Caller, Note};
use policy::files::FileRules;
use policy::network::NetworkRules;
use policy::report::HostUse;
use policy::scope::{Limits, Reads};
use referee::Referee;
use sandbox_profiles::filter::{self, Watch};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{CString, OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

/// All that decides one step's calls.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub files: FileRules,
    pub network: NetworkRules,
    pub limits: Limits,
    /// Settings files that are served without their secrets.
    pub stand_ins: HashMap<PathBuf, String>,
    pub private_tmp: PathBuf,
}

pub struct Job<'a> {
    pub step: &'a str,
    pub program: &'a Path,
    pub arguments: &'a [OsString],
    pub environment: &'a BTreeMap<OsString, OsString>,
    pub rules: Arc<Rules>,
    /// For `learn`: a wall wider than the rules, whose attempts are then allowed one by one.
    pub wider_wall: Option<FileRules>,
    pub abi: u8,
    pub undo: Arc<Mutex<UndoLog>>,
    pub locks: &'a [BorrowedFd<'a>],
    /// Shown while the step is quiet. Without it the command owns the terminal, Ctrl-C included.
    pub progress: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// An attempt stopped the run.
    Stopped,
    Parked,
    /// Names the limit.
    Limit(String),
    /// By this signal.
    Interrupted(i32),
    /// The supervisor could not keep its promises, and ended the step.
    Broken(String),
    /// The witness could not judge a call, for this reason. The call was refused, and may have been an attempt.
    Unjudged(String),
}

pub enum Ruling {
    Allow,
    Refuse,
    End(Ending),
}

/// Decides what the rules alone do not.
pub trait Overseer {
    fn attempt(&mut self, caller: Caller, breach: Breach, desk: &mut Desk<'_>) -> Ruling;
    fn message(
        &mut self,
        caller: Caller,
        message: Message,
        desk: &mut Desk<'_>,
    ) -> std::result::Result<Response, Ending>;
}

pub struct Finished {
    pub keeper: Keeper,
    pub ending: Ending,
    pub notes: Vec<Note>,
    pub hosts: Vec<HostUse>,
    pub entries_used: Vec<String>,
    pub programs: BTreeSet<PathBuf>,
}

pub fn run(job: Job<'_>, console: &Console, overseer: &mut dyn Overseer) -> Result<Finished> {
    let pty = Pty::open(console, job.progress.clone())
        .map_err(|errno| Error::cannot_enforce(format!("cannot open a terminal for the step: {errno}")))?;
    let replacements = pty.as_ref().map_or([None; 3], Pty::stdio);
    let (input, output, errors) = (std::io::stdin(), std::io::stdout(), std::io::stderr());
    let own = [input.as_fd(), output.as_fd(), errors.as_fd()];
    let stdio = [0, 1, 2].map(|number| replacements[number].unwrap_or(own[number]));

    // First, since it raises planlock's own limit of descriptors.
    let (files, limits) = (&job.rules.files, resource_limits(job.rules.limits));
    let (ruleset, mut reach) = wall::build(job.abi, job.wider_wall.as_ref().unwrap_or(files), stdio)
        .map_err(|error| Error::cannot_enforce(format!("Landlock refused the rules: {error}")))?;
    if job.wider_wall.is_some() {
        let narrow = wall::build(job.abi, files, stdio).map_err(Error::cannot_enforce)?.1;
        reach = reach::Reach { pins: reach.pins, ..narrow };
    }
    let watch = Watch {
        reads: files.reads != Reads::Block || reach.needs_brokered_reads || job.rules.reads_stand_ins_from_above(),
        forks: job.rules.limits.processes.is_some(),
    };

    let text = |text: &OsStr| {
        CString::new(text.as_bytes()).map_err(|_| Error::new(exit::BAD_INPUT, "the command holds a NUL", "remove it"))
    };
    let variables = job.environment.iter().map(|(name, value)| text(&[name.as_os_str(), value].join(OsStr::new("="))));
    let keeper = Keeper::spawn(&Launch {
        program: &text(job.program.as_os_str())?,
        arguments: &job.arguments.iter().map(|argument| text(argument)).collect::<Result<Vec<_>>>()?,
        environment: &variables.collect::<Result<Vec<_>>>()?,
        folder: &text(files.places.workspace.as_os_str())?,
        stdio: replacements,
        terminal: pty.as_ref().map(Pty::step_side),
        ruleset: ruleset.as_fd(),
        filter: &filter::program(watch),
        limits: &limits,
        locks: job.locks,
    })
    .map_err(|errno| Error::cannot_enforce(format!("cannot start a process: {errno}")))?;

    let (referee, requests) =
        Referee::new(job.step, job.rules.clone(), job.wider_wall.is_some()).map_err(Error::cannot_enforce)?;
    watch::until_done(&job, keeper, reach, (referee, requests), Desk::new(console, pty), overseer)
}

impl Rules {
    /// Tools that search parent folders find the user's real settings by name, and fail if they cannot read them.
    fn reads_stand_ins_from_above(&self) -> bool {
        self.stand_ins.keys().any(|file| {
            file.ends_with(".cargo/config.toml")
                && file.ancestors().nth(2).is_some_and(|folder| self.files.places.workspace.starts_with(folder))
        })
    }
}

fn resource_limits(limits: Limits) -> Vec<(i32, u64, u64)> {
    // The broker needs several descriptors for each of the step's, but the step keeps the limit that it was given.
    static OPEN_FILES: OnceLock<Option<(u64, u64)>> = OnceLock::new();
    let open_files = OPEN_FILES.get_or_init(|| {
        getrlimit(Resource::RLIMIT_NOFILE)
            .ok()
            .filter(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, *hard, *hard).is_ok())
    });
    let in_bytes = [(Resource::RLIMIT_DATA, limits.memory_mb), (Resource::RLIMIT_FSIZE, limits.file_mb)]
        .into_iter()
        .filter_map(|(resource, megabytes)| {
            let bytes = megabytes?.get().saturating_mul(1 << 20).min(getrlimit(resource).ok()?.1);
            Some((resource as i32, bytes, bytes))
        });
    // A core dump would be written by the kernel, past the witness.
    let no_cores = (Resource::RLIMIT_CORE as i32, 0, 0);
    in_bytes
        .chain(open_files.map(|(soft, hard)| (Resource::RLIMIT_NOFILE as i32, soft, hard)))
        .chain([no_cores])
        .collect()
}
