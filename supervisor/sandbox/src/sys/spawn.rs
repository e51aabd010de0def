//! The supervisor's side of the reaper: starts it, and hears from it.

use super::cores::move_to_another_core;
use super::launch::{EXITED, LISTENING, Launch, Prepared, SUSPENDED, Stage};
use super::listener::Listener;
use super::reaper;
use super::tracer::Tracer;
use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::socket::{self, AddressFamily, ControlMessageOwned, MsgFlags, SockFlag, SockType};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use std::io::IoSliceMut;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

pub enum ReaperEvent {
    Listening(Listener),
    Failed(Stage, Errno),
    /// The step's first process stopped for job control.
    Suspended,
    /// As a shell reports it: 128 plus the signal for a killed process.
    Exited(i32),
}

/// The parent and subreaper of a step's processes. It kills them all when it is told to, and when the supervisor dies.
pub struct Reaper {
    pid: Pid,
    control: OwnedFd,
    tracer: Tracer,
    /// It stays for as long as an audit's processes do.
    may_outlive: bool,
}

impl Reaper {
    pub(crate) fn spawn(launch: &Launch<'_>) -> nix::Result<Self> {
        let pair = || socket::socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC);
        let ((control, far), (orders, far_orders)) = (pair()?, pair()?);
        let prepared = Prepared::new(launch, far.as_raw_fd(), far_orders.as_raw_fd());
        let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        // SAFETY: the child runs only `reaper::run`, which neither allocates nor takes a lock.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            reaper::run(launch, &prepared);
        }
        let pid = Errno::result(pid);
        before.thread_set_mask()?;
        let (tracer, may_outlive) = (Tracer(orders.into()), launch.wall.is_none());
        let reaper = Self { pid: Pid::from_raw(pid?), control, tracer, may_outlive };
        move_to_another_core(reaper.pid)?;
        // If it has failed already, it has said why.
        let _ = socket::send(reaper.control.as_raw_fd(), &[0], MsgFlags::MSG_NOSIGNAL);
        Ok(reaper)
    }

    pub(crate) fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    /// `None` once the reaper has gone, and with it every process of the step.
    pub(crate) fn next_event(&self) -> nix::Result<Option<ReaperEvent>> {
        let (mut bytes, mut space) = ([0u8; 8], nix::cmsg_space!(i32));
        let mut buffers = [IoSliceMut::new(&mut bytes)];
        let message = match socket::recvmsg::<()>(
            self.control.as_raw_fd(),
            &mut buffers,
            Some(&mut space),
            MsgFlags::MSG_CMSG_CLOEXEC,
        ) {
            // The reaper left with an order unread; what it sent before is still queued.
            Err(Errno::ECONNRESET | Errno::EINTR) => return self.next_event(),
            result => result?,
        };
        let passed = message.cmsgs()?.find_map(|control| match control {
            // SAFETY: the kernel has just installed this descriptor for us.
            ControlMessageOwned::ScmRights(fds) => fds.first().map(|fd| unsafe { OwnedFd::from_raw_fd(*fd) }),
            _ => None,
        });
        if message.bytes == 0 {
            return Ok(None);
        }
        let [kind, value] =
            [0, 4].map(|at| i32::from_ne_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]));
        let stages = [Stage::Process, Stage::Landlock, Stage::Seccomp, Stage::Execute];
        Ok(Some(match kind {
            LISTENING => ReaperEvent::Listening(Listener::new(passed.ok_or(Errno::EMFILE)?, self.tracer.clone())),
            SUSPENDED => ReaperEvent::Suspended,
            EXITED => ReaperEvent::Exited(value),
            _ => ReaperEvent::Failed(
                stages.into_iter().find(|stage| *stage as i32 == kind).ok_or(Errno::EPROTO)?,
                Errno::from_raw(value),
            ),
        }))
    }

    pub(crate) fn kill_all(&self) {
        // Failure means that the reaper has finished already.
        let _ = socket::send(
            self.control.as_raw_fd(),
            &[Signal::SIGKILL as u8],
            MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT,
        );
    }
}

impl AsFd for Reaper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.control.as_fd()
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        self.kill_all();
        while waitpid(self.pid, self.may_outlive.then_some(WaitPidFlag::WNOHANG)) == Err(Errno::EINTR) {}
    }
}
