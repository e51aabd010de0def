//! Decides, at a traced thread's stop, whether its interrupted call restarts. Nothing here may allocate.

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn restart_unless_it_waited(_thread: libc::pid_t, _has_waited: bool) {}

#[cfg(target_arch = "x86_64")]
pub(super) use x86_64::restart_unless_it_waited;

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use libc::{c_int, c_long, pid_t};
    use sandbox_profiles::calls::{Decision, group_of, name_of};
    use sandbox_profiles::filter::{ATTRIBUTE_IOCTLS, COPYING_FCNTLS, OWNER_IOCTLS, SIGNAL_FCNTLS};
    use std::io::Write;
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

    /// The kernel's own codes: `EINTR` unless the handler has `SA_RESTART`; always restart; `EINTR` if a handler runs.
    const ERESTARTSYS: c_int = 512;
    const ERESTARTNOINTR: c_int = 513;
    const ERESTARTNOHAND: c_int = 514;

    /// A traced thread is woken for a signal that it ignores too, and these calls then fail by themselves.
    const FAIL_WHEN_WOKEN: &str = "epoll_wait epoll_pwait epoll_pwait2 rt_sigtimedwait semop semtimedop io_getevents \
        accept accept4 read readv recvfrom recvmsg recvmmsg write writev sendto sendmsg sendmmsg";

    /// `has_waited` is what the witness says of a call that it made on the thread's behalf.
    pub fn restart_unless_it_waited(thread: pid_t, has_waited: bool) {
        // SAFETY: the structure is plain integers, and is what PTRACE_GETREGS fills.
        let (read, mut registers) = unsafe {
            let mut registers: libc::user_regs_struct = std::mem::zeroed();
            (libc::ptrace(libc::PTRACE_GETREGS, thread, 0usize, &raw mut registers), registers)
        };
        let Some(name) = name_of(registers.orig_rax as i32).filter(|_| read == 0) else { return };
        let arguments = [registers.rdi, registers.rsi, registers.rdx, registers.r10];
        let result: c_int = match c_int::try_from(registers.rax.wrapping_neg()) {
            Ok(ERESTARTSYS) if !has_waited && only_waited_for_the_witness(thread, name, arguments) => ERESTARTNOINTR,
            Ok(libc::EINTR) if FAIL_WHEN_WOKEN.split_whitespace().any(|known| known == name) => ERESTARTNOHAND,
            _ => return,
        };
        registers.rax = -c_long::from(result) as u64;
        // SAFETY: as above.
        unsafe { libc::ptrace(libc::PTRACE_SETREGS, thread, 0usize, &raw const registers) };
    }

    /// Whether the call is a watched one that would not have blocked.
    fn only_waited_for_the_witness(thread: pid_t, name: &str, [first, second, third, fourth]: [u64; 4]) -> bool {
        match name {
            "open" | "creat" => !is_fifo(thread, libc::AT_FDCWD, first),
            "openat" | "openat2" => !is_fifo(thread, first as c_int, second),
            "recvmsg" => is_ready(thread, first, third, libc::POLLIN),
            "recvfrom" | "recvmmsg" => is_ready(thread, first, fourth, libc::POLLIN),
            "sendmsg" => is_ready(thread, first, third, libc::POLLOUT),
            "sendto" | "sendmmsg" => is_ready(thread, first, fourth, libc::POLLOUT),
            "fcntl" => SIGNAL_FCNTLS.iter().chain(&COPYING_FCNTLS).any(|watched| *watched == second as u32),
            "ioctl" => OWNER_IOCTLS.iter().chain(&ATTRIBUTE_IOCTLS).any(|watched| *watched == second as u32),
            _ => group_of(name).is_some_and(|group| !matches!(group.decision, Decision::Allow | Decision::Absent)),
        }
    }

    fn is_fifo(thread: pid_t, folder: c_int, path_at: u64) -> bool {
        let (mut path, mut start) = ([0u8; libc::PATH_MAX as usize + 1], [0u8; 48]);
        let _ = match folder {
            libc::AT_FDCWD => write!(&mut start[..], "/proc/{thread}/cwd"),
            _ => write!(&mut start[..], "/proc/{thread}/fd/{folder}"),
        };
        let local = libc::iovec { iov_base: path.as_mut_ptr().cast(), iov_len: path.len() - 1 };
        let remote = libc::iovec { iov_base: path_at as *mut libc::c_void, iov_len: local.iov_len };
        // SAFETY: both buffers end in a zero that nothing overwrites, and `stat` is plain integers.
        unsafe {
            libc::process_vm_readv(thread, &local, 1, &remote, 1, 0);
            // These would lead to the reaper's own descriptors, and opening a pipe does not block.
            if [&b"/proc/"[..], b"/dev/fd/", b"/dev/std"].iter().any(|own| path.starts_with(own)) {
                return false;
            }
            let folder: Option<OwnedFd> = owned(libc::open(start.as_ptr().cast(), libc::O_PATH).into());
            let (at, mut about) = (folder.as_ref().map_or(-1, AsRawFd::as_raw_fd), std::mem::zeroed());
            libc::fstatat(at, path.as_ptr().cast(), &mut about, libc::AT_NO_AUTOMOUNT) == 0
                && about.st_mode & libc::S_IFMT == libc::S_IFIFO
        }
    }

    fn is_ready(thread: pid_t, fd: u64, flags: u64, events: i16) -> bool {
        let flags = flags as c_int;
        // SAFETY: plain system calls, and one `pollfd` on this stack.
        let would_not_block = || unsafe {
            // PIDFD_THREAD came with Linux 6.9.
            let open = |flags: c_int| owned(libc::syscall(libc::SYS_pidfd_open, thread, flags));
            let process: OwnedFd = open(libc::O_EXCL).or_else(|| open(0))?;
            let socket: OwnedFd = owned(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), fd, 0))?;
            let mut ready = libc::pollfd { fd: socket.as_raw_fd(), events, revents: 0 };
            Some(libc::fcntl(ready.fd, libc::F_GETFL) & libc::O_NONBLOCK != 0 || libc::poll(&mut ready, 1, 0) == 1)
        };
        flags & libc::MSG_DONTWAIT != 0 || would_not_block() == Some(true)
    }

    /// # Safety
    /// `result` is what a call returned that makes a new descriptor.
    unsafe fn owned(result: c_long) -> Option<OwnedFd> {
        // SAFETY: nobody else owns a new descriptor.
        (result >= 0).then(|| unsafe { OwnedFd::from_raw_fd(result as c_int) })
    }
}
