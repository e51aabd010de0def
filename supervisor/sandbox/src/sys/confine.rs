//! The wall around a program that planlock starts for itself.

use nix::errno::Errno;
use sandbox_profiles::filter::Program;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

pub struct Confinement {
    pub ruleset: Option<OwnedFd>,
    pub filter: Program,
    pub keeps_capabilities: bool,
    /// SIGALRM then ends it, so that a FIFO in a repository cannot hold planlock for ever.
    pub seconds: u32,
}

/// The program leads a session of its own, has no descriptor but 0 to 2, and dies with the thread that starts it.
pub fn confine(command: &mut Command, confinement: Confinement) {
    let raise = move || {
        let Confinement { ruleset, filter, keeps_capabilities, seconds } = &confinement;
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
        // SAFETY: plain system calls, on buffers that outlive them.
        unsafe {
            Errno::result(libc::setsid())?;
            let nothing: libc::sigset_t = std::mem::zeroed();
            Errno::result(libc::sigprocmask(libc::SIG_SETMASK, &nothing, std::ptr::null_mut()))?;
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::alarm(*seconds);
            if !keeps_capabilities {
                let (version_3, none) = ([0x2008_0522u32, 0], [0u32; 6]);
                Errno::result(libc::syscall(libc::SYS_capset, version_3.as_ptr(), none.as_ptr()))?;
            }
            Errno::result(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_long, 0, 0, 0))?;
            Errno::result(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
            if let Some(ruleset) = ruleset {
                // CLOSE_RANGE_CLOEXEC is older than Landlock.
                Errno::result(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
                Errno::result(libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0))?;
            }
            let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
            Errno::result(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program))?;
        }
        Ok(())
    };
    // SAFETY: the closure neither allocates nor takes a lock.
    unsafe { command.pre_exec(raise) };
}
