//! The witness: sees each watched call, asks `policy` for the verdict, and brokers what the wall cannot express.
//!
//! A call is continued only where the wall would refuse it had its arguments changed after the check, or where
//! every argument that matters sits in a register. Every error denies, and one that
//! leaves a call unjudged ends the run. One thread serves a step, so no brokered
//! change can race with another; whatever may block is handed to another thread.

mod attributes;
pub mod call;
mod crowd;
mod current;
mod entries;
mod execute;
mod folders;
mod glance;
mod handover;
mod ipc;
mod masks;
mod moves;
mod open;
mod permit;
mod privileges;
mod processes;
pub mod resolve;
mod sockets;

use crate::net::Network;
use crate::process::Tree;
use crate::sandbox::Ending;
use crate::sandbox::reach::Reach;
use crate::sandbox::referee::Referee;
use crate::sys::{IpcKind, Listener, Notification, Reply};
use crate::undo::UndoLog;
use call::Call;
use nix::errno::Errno;
use policy::attempt::{Breach, Operation};
use resolve::Named;
use sandbox_profiles::calls::{self, Decision};
use sandbox_profiles::filter::{NATIVE_ARCH, X32_BIT};
use std::collections::{HashMap, HashSet};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

pub use open::CHANNEL;

type Outcome = nix::Result<Reply>;

pub struct Witness {
    referee: Arc<Referee>,
    tree: Tree,
    reach: Reach,
    undo: Arc<Mutex<UndoLog>>,
    network: Arc<Network>,
    /// Whether every folder that the step has opened lies wholly inside the wall's read grants.
    open_folders_are_readable: bool,
    glances: glance::Glances,
    folders: folders::Folders,
    handover: handover::Handover,
    provisional: HashSet<PathBuf>,
    /// Names that the step made in `/dev/shm`.
    shared_memory: HashSet<PathBuf>,
    /// Pseudo-terminals that the step made, pinned so that a reused number does not pass for one.
    terminals: HashMap<PathBuf, OwnedFd>,
    ipc: HashSet<(IpcKind, i32)>,
    masks: masks::Masks,
    /// Threads whose forks were let through and may not show in the tree yet.
    forking: HashMap<i32, std::time::Instant>,
    /// Brokered results whose callers were interrupted, which kernels before 5.19 allow. They will ask again.
    undelivered: HashMap<i32, (Notification, Reply)>,
}

impl Witness {
    pub fn new(
        referee: Arc<Referee>,
        tree: Tree,
        reach: Reach,
        undo: Arc<Mutex<UndoLog>>,
        network: Arc<Network>,
    ) -> Self {
        Self {
            referee,
            tree,
            reach,
            undo,
            network,
            open_folders_are_readable: true,
            glances: glance::Glances::default(),
            folders: folders::Folders::default(),
            handover: handover::Handover::default(),
            provisional: HashSet::new(),
            shared_memory: HashSet::new(),
            terminals: HashMap::new(),
            ipc: HashSet::new(),
            masks: masks::Masks::default(),
            forking: HashMap::new(),
            undelivered: HashMap::new(),
        }
    }

    /// Serves calls until the step's last process has gone.
    pub fn serve(&mut self, listener: Listener) -> std::io::Result<()> {
        // Capabilities belong to a thread. The broker, and the threads that it starts, get no more than the step.
        for set in [caps::CapSet::Effective, caps::CapSet::Permitted] {
            caps::clear(None, set).map_err(std::io::Error::other)?;
        }
        let (listener, mut rules) = (Arc::new(listener), self.referee.rules());
        let mut crowd = crowd::Crowd::here();
        while let Some(notification) = listener.receive()? {
            if let Some(has_come) = crowd.count(notification.thread) {
                listener.hand_cpu_over(!has_come);
            }
            if self.referee.is_over() {
                continue;
            }
            if !Arc::ptr_eq(&std::mem::replace(&mut rules, self.referee.rules()), &rules) {
                self.folders.forget();
            }
            let call = Call { notification, listener: listener.clone() };
            let reply = self
                .repeated(notification)
                .unwrap_or_else(|| self.dispatch(&call).unwrap_or_else(|errno| self.failed(&call, errno)));
            tracing::trace!(?notification, name = calls::name_of(notification.number), ?reply);
            // After a stop nobody is answered, so no process gets any further.
            if self.referee.is_over() {
                continue;
            }
            let reply = self.handover.hasten(&call, reply);
            if !listener.answer(notification.id, &reply) && matches!(reply, Reply::Value(_) | Reply::Descriptor { .. })
            {
                self.keep_undelivered(notification, reply);
            }
        }
        Ok(())
    }

    /// A call that fails for the witness's own want of something may have been an attempt, so it ends the run.
    fn failed(&self, call: &Call, errno: Errno) -> Reply {
        let name = calls::name_of(call.notification.number).unwrap_or_default();
        // These ask for the kernel's memory on the step's behalf, once they are judged.
        let allocates = name.ends_with("get") || name.ends_with("xattr") || name == "setsockopt";
        match errno {
            Errno::ENOMEM if allocates => {}
            Errno::EPERM | Errno::EACCES | Errno::EBADF if !self.referee.is_over() && call.is_opaque() => {
                let why = "it may not read the caller, as when a program is executable but not readable, or Yama's ptrace_scope is over 1";
                self.referee.end(Ending::Unjudged(why.to_owned()));
            }
            _ => self.referee.end_if_starved(errno),
        }
        Reply::Error(errno)
    }

    fn undo(&self) -> MutexGuard<'_, UndoLog> {
        self.undo.lock().expect("no thread panics with the undo log")
    }

    fn repeated(&mut self, now: Notification) -> Option<Reply> {
        if self.undelivered.is_empty() {
            return None;
        }
        let (before, _) = self.undelivered.get(&now.thread)?;
        (Notification { id: now.id, ..*before } == now)
            .then(|| self.undelivered.remove(&now.thread))?
            .map(|(_, reply)| reply)
    }

    fn keep_undelivered(&mut self, notification: Notification, reply: Reply) {
        // Killed callers never come back.
        self.undelivered.retain(|thread, _| crate::process::Status::of(*thread).is_ok());
        self.undelivered.insert(notification.thread, (notification, reply));
    }

    fn dispatch(&mut self, call: &Call) -> Outcome {
        let Notification { number, arch, .. } = call.notification;
        if arch != NATIVE_ARCH || number as u32 >= X32_BIT {
            return self.forbid(
                call,
                Operation::Privilege,
                format!("32-bit system call {}", number as u32 & !X32_BIT),
                "only native system calls are allowed",
            );
        }
        let name = calls::name_of(number).ok_or(Errno::ENOSYS)?;
        self.glances.current.get_mut().before(call.thread(), name);
        let (at, cwd) = (|folder, path| Named::at(call, folder, path), |path| Named::from_cwd(call, path));
        match name {
            "openat" => self.open(call, at(0, 1)?, call.int(2), call.int(3) as u32),
            "open" => self.open(call, cwd(0)?, call.int(1), call.int(2) as u32),
            "creat" => self.open(call, cwd(0)?, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, call.int(1) as u32),
            "openat2" => self.open_with_structure(call, at(0, 1)?),
            "execve" => self.execute(call, cwd(0)?),
            "execveat" => self.execute(call, at(0, 1)?),
            "mkdir" => self.make_folder(call, cwd(0)?, call.int(1) as u32),
            "mkdirat" => self.make_folder(call, at(0, 1)?, call.int(2) as u32),
            "mknod" => self.make_node(call, cwd(0)?, call.int(1) as u32),
            "mknodat" => self.make_node(call, at(0, 1)?, call.int(2) as u32),
            "symlink" => self.make_symlink(call, cwd(1)?),
            "symlinkat" => self.make_symlink(call, at(1, 2)?),
            "unlink" => self.remove(call, cwd(0)?, 0),
            "rmdir" => self.remove(call, cwd(0)?, libc::AT_REMOVEDIR),
            "unlinkat" => self.remove(call, at(0, 1)?, call.int(2)),
            "rename" => self.rename(call, cwd(0)?, cwd(1)?, 0),
            "renameat" => self.rename(call, at(0, 1)?, at(2, 3)?, 0),
            "renameat2" => self.rename(call, at(0, 1)?, at(2, 3)?, call.int(4) as u32),
            "link" => self.link(call, cwd(0)?, cwd(1)?, 0),
            "linkat" => self.link(call, at(0, 1)?, at(2, 3)?, call.int(4)),
            "chdir" | "fchdir" => Ok(Reply::Continue),
            "umask" => Ok(self.masks.changed()),
            _ => {
                let handled = self.attribute_call(call, name).or_else(|| {
                    self.handover.end_burst();
                    self.socket_call(call, name)
                });
                let handled =
                    handled.or_else(|| self.process_call(call, name)).or_else(|| self.privilege_call(call, name));
                handled.or_else(|| self.ipc_call(call, name)).unwrap_or_else(|| self.by_table(call, name))
            }
        }
    }

    fn by_table(&self, call: &Call, name: &str) -> Outcome {
        let group = calls::group_of(name).ok_or(Errno::ENOSYS)?;
        match group.decision {
            Decision::Stop => self.forbid(call, Operation::Privilege, name, group.why),
            _ => self.noted(call, Operation::Privilege, name, group.why, Errno::ENOSYS),
        }
    }

    /// An attempt that no plan and no person can allow.
    fn forbid<T>(
        &self,
        call: &Call,
        operation: Operation,
        target: impl std::fmt::Display,
        rule: &str,
    ) -> nix::Result<T> {
        let _ = self.referee.breach(call.caller(), Breach::new(operation, target, rule));
        Err(Errno::EPERM)
    }

    fn noted<T>(
        &self,
        call: &Call,
        operation: Operation,
        target: impl std::fmt::Display,
        rule: &str,
        errno: Errno,
    ) -> nix::Result<T> {
        self.referee.note(operation, &target, rule, || crate::process::program(call.thread()));
        Err(errno)
    }
}

impl Drop for Witness {
    /// What the step made in spaces that it shares with other programs ends with it.
    fn drop(&mut self) {
        self.shared_memory.iter().for_each(|path| drop(crate::undo::remove_tree(path)));
        self.ipc.iter().for_each(|(kind, id)| crate::sys::ipc_remove(*kind, *id));
    }
}
