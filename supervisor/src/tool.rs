//! The programs that planlock starts for itself: which file runs, and behind what wall.

use crate::paths::real;
use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::stat::Mode;
use nix::unistd::Pid;
use sandbox::sys::{Confinement, ProcessHandle, confine};
use sandbox_profiles::filter::{Tool, tool_program};
use sandbox_profiles::ruleset::{Access, Rules};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use undo::handle::Handle;

pub const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/bin", "/sbin", "/nix/store"];
const DEVICES: [&str; 2] = ["/dev/null", "/dev/urandom"];

/// The absolute folders on `PATH`, less those in the workspace: `npm run` and an active virtual environment put some there.
pub fn search_path(workspace: &Path) -> Vec<PathBuf> {
    folders_on_path(workspace, |_| true)
}

fn folders_on_path(workspace: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    let resolved = std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute() && is_wanted(folder))
        .map(|folder| (real(&folder), folder));
    let is_outside = |(real, spelt): &(PathBuf, PathBuf)| {
        is_system(real, workspace) || !(real.starts_with(workspace) || spelt.starts_with(workspace))
    };
    resolved.filter(is_outside).map(|(real, _)| real).collect()
}

/// Containers often keep the workspace in /usr/src.
fn is_system(path: &Path, workspace: &Path) -> bool {
    let is_own = |system: &str| path.starts_with(workspace) && !Path::new(system).starts_with(workspace);
    SYSTEM_FOLDERS.iter().any(|system| path.starts_with(system) && !is_own(system))
}

/// The system's copy comes first, since a grant in the home folder may have reached the others. A script or a version
/// manager's shim is passed over: it would choose the program by files in the workspace.
pub fn find(name: &str, workspace: &Path) -> io::Result<PathBuf> {
    let mut folders = folders_on_path(workspace, |folder| folder.join(name).exists());
    folders.sort_by_key(|folder| !is_system(folder, workspace));
    let is_program = |file: &PathBuf| {
        let (target, mut start) = (real(file), [0; 4]);
        target.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
            && (is_system(&target, workspace) || (target.ends_with(name) && !target.starts_with(workspace)))
            && File::open(&target).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"\x7fELF"
    };
    let found = folders.into_iter().map(|folder| folder.join(name)).find(is_program);
    found.ok_or_else(|| io::Error::other("no compiled program of that name is on PATH outside the workspace"))
}

/// There is never a socket, a signal to another program or a change of owner or mode.
pub struct Wall {
    pub read: Vec<PathBuf>,
    pub write: Option<PathBuf>,
    /// Whether it may start other programs, which stay behind the same wall and end with it.
    pub forks: bool,
    pub seconds: u32,
}

impl Wall {
    /// For a program that only answers a question.
    pub fn read_only() -> Self {
        Self { read: vec!["/".into()], write: None, forks: false, seconds: 600 }
    }

    /// What goes to `output` is not in the result.
    pub fn run(&self, command: &mut Command, input: File, output: Option<File>) -> io::Result<Output> {
        // Files, since a process that is left behind could hold a pipe open.
        let (stdout, stderr) = (memory_file(b"")?, memory_file(b"")?);
        command.stdin(input).stdout(output.map_or_else(|| stdout.try_clone(), Ok)?).stderr(stderr.try_clone()?);
        let (ruleset, _pins) = self.ruleset()?;
        let filter = tool_program(Tool {
            writes: self.write.is_some(),
            forks: self.forks,
            signals: self.forks && scopes_signals(),
        });
        confine(command, Confinement { ruleset, filter, keeps_capabilities: !self.forks, seconds: self.seconds });
        let mut child = command.spawn()?;
        if self.write.is_some() {
            let waited = wait_or_be_interrupted(&child);
            // Until it is reaped, its id names its own group, which no process of it can leave.
            killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL)?;
            waited?;
        }
        Ok(Output { status: child.wait()?, stdout: content(stdout)?, stderr: content(stderr)? })
    }

    /// Also the granted files, which must stay open on 9p for their rules to last.
    fn ruleset(&self) -> io::Result<(Option<OwnedFd>, Vec<Handle>)> {
        let abi = match crate::kernel::landlock_abi() {
            Ok(abi) => abi,
            // `check` and `approve` work on any kernel. With no way to start a program, nothing can redirect a write.
            Err(_) if self.write.is_none() && !self.forks => return Ok((None, Vec::new())),
            Err(error) => return Err(io::Error::other(error.problem)),
        };
        let (mut rules, mut pins) = (Rules::new(abi).map_err(io::Error::other)?, Vec::new());
        let read = self.read.iter().map(|path| (path.as_path(), Access::Read));
        let devices = DEVICES.iter().map(|path| (Path::new(path), Access::Device));
        for (path, access) in
            read.chain(devices).chain(self.write.as_deref().map(|folder| (folder, Access::Unbrokered)))
        {
            let pinned = open(path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).and_then(Handle::new);
            if let Some(found) = undo::handle::if_reachable(pinned)? {
                rules.allow(found.fd.as_fd(), found.is_folder(), access).map_err(io::Error::other)?;
                pins.push(found);
            }
        }
        Ok((Some(rules.into_fd().ok_or_else(|| io::Error::other("the kernel made no ruleset"))?), pins))
    }
}

/// Whether a program may signal those that it starts, and no others.
pub fn scopes_signals() -> bool {
    crate::kernel::landlock_abi().is_ok_and(|abi| abi >= 6)
}

/// A run keeps these signals blocked, and the terminal does not reach another session. Each stays pending.
fn wait_or_be_interrupted(child: &Child) -> nix::Result<()> {
    let ends: SigSet = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT].into_iter().collect();
    let (signals, process) =
        (SignalFd::with_flags(&ends, SfdFlags::SFD_CLOEXEC)?, ProcessHandle::open(child.id() as i32)?);
    let mut ready = [signals.as_fd(), process.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
    loop {
        match poll(&mut ready, PollTimeout::NONE) {
            Err(Errno::EINTR) => {}
            result => return result.map(drop),
        }
    }
}

pub fn memory_file(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("planlock", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind().map(|()| file)
}

fn content(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}
