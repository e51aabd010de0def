//! Single calls that nix lacks.

use nix::errno::Errno;
use socket2::{SockAddr, SockAddrStorage};
use std::ffi::{CString, OsStr};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::thread::JoinHandleExt;
use std::path::Path;

/// The Landlock ABI that the kernel claims.
pub fn landlock_abi() -> nix::Result<u8> {
    // SAFETY: with this flag the call reads no memory.
    Errno::result(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) })
        .map(|abi| abi.min(255) as u8)
}

/// For the few behaviours that cannot be tried without a waiting step.
pub fn kernel_is_at_least(wanted: [u32; 2]) -> bool {
    let release =
        nix::sys::utsname::uname().map(|names| names.release().to_string_lossy().into_owned()).unwrap_or_default();
    let version: Vec<u32> =
        release.split(|c: char| !c.is_ascii_digit()).take(2).filter_map(|number| number.parse().ok()).collect();
    version.as_slice() >= wanted.as_slice()
}

/// For a static program, which cannot load the machine's own name services: they are built for another C library.
#[cfg(target_env = "gnu")]
pub fn use_built_in_name_services() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
    }
    for (database, services) in [(c"passwd", c"files"), (c"group", c"files"), (c"hosts", c"files dns")] {
        // SAFETY: both strings are terminated, and the library copies what it keeps.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

/// Start-up runs a little code from everywhere in the program, which takes a hundred page faults. The program must
/// be linked with 2 MB pages. A kernel or a file system that has no such pages is only slower.
pub fn map_program_in_huge_pages() {
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    let (start, end): (*const u8, *const u8) = (&raw const __executable_start, &raw const etext);
    // SAFETY: this advice changes no content, and the linker's two symbols are never read.
    unsafe { libc::madvise(start.cast_mut().cast(), end.addr() - start.addr(), libc::MADV_HUGEPAGE) };
}

pub fn seccomp_can_notify() -> nix::Result<()> {
    let action = libc::SECCOMP_RET_USER_NOTIF;
    // SAFETY: the call reads one `u32`.
    Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &action) }).map(drop)
}

/// `renameat2`, which nix has only for glibc.
pub fn rename(from: (BorrowedFd<'_>, &OsStr), to: (BorrowedFd<'_>, &OsStr), flags: u32) -> nix::Result<()> {
    let (from, to) = ((from.0, c_string(from.1)?), (to.0, c_string(to.1)?));
    // SAFETY: both names are terminated.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_renameat2, from.0.as_raw_fd(), from.1.as_ptr(), to.0.as_raw_fd(), to.1.as_ptr(), flags)
    })
    .map(drop)
}

/// `setxattr`, or with no value `removexattr`.
pub fn set_attribute(path: &Path, name: &OsStr, value: Option<&[u8]>, flags: i32) -> nix::Result<()> {
    let (path, name) = (c_string(path.as_os_str())?, c_string(name)?);
    // SAFETY: the strings are terminated, and the length is the slice's.
    let result = unsafe {
        match value {
            Some(value) => libc::setxattr(path.as_ptr(), name.as_ptr(), value.as_ptr().cast(), value.len(), flags),
            None => libc::removexattr(path.as_ptr(), name.as_ptr()),
        }
    };
    Errno::result(result).map(drop)
}

pub fn writers(file: &std::fs::File) -> undo::Writers {
    match try_lease(file, libc::F_RDLCK) {
        Ok(()) => undo::Writers::Nobody,
        Err(Errno::EAGAIN) => undo::Writers::Somebody,
        Err(_) => undo::Writers::Unknown,
    }
}

/// Whether it is sure that nobody else has the file open, mapped or running.
pub fn is_sole_user(file: &std::fs::File) -> bool {
    try_lease(file, libc::F_WRLCK).is_ok()
}

/// Asks for a lease and gives it back at once. Only a file's owner may, and some file systems have none.
fn try_lease(file: &std::fs::File, kind: i32) -> nix::Result<()> {
    const F_SETSIG: i32 = 10;
    // SAFETY: each of these commands takes an integer.
    let set = |command: i32, value: i32| Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), command, value) });
    // Someone who comes just now breaks the lease, with a signal. SIGIO would end this process, and SIGURG is ignored.
    set(F_SETSIG, libc::SIGURG).and_then(|_| set(libc::F_SETLEASE, kind))?;
    set(libc::F_SETLEASE, libc::F_UNLCK).map(drop).map_err(|_| Errno::EIO)
}

/// Whether this descriptor is open, and lacks `FD_CLOEXEC`. All that planlock opens has it.
pub fn survives_exec(fd: i32) -> bool {
    // SAFETY: the command takes no argument, and any number may be asked about.
    unsafe { libc::fcntl(fd, libc::F_GETFD) == 0 }
}

/// The processor time that this thread has used.
pub fn thread_time() -> std::time::Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Fails the call that a thread of this process sleeps in with `EINTR`.
pub fn interrupt(thread: &std::thread::JoinHandle<()>) {
    extern "C" fn nothing(_: i32) {}
    // Nothing else sends the last real-time signal.
    let signal: i32 = libc::SIGRTMAX();
    // SAFETY: the handler does nothing, and a thread's id is valid until it is joined or detached.
    unsafe {
        let action = libc::sigaction { sa_sigaction: nothing as *const () as usize, ..std::mem::zeroed() };
        libc::sigaction(signal, &action, std::ptr::null_mut());
        libc::pthread_kill(thread.as_pthread_t() as _, signal);
    }
}

fn c_string(text: &OsStr) -> nix::Result<CString> {
    CString::new(text.as_bytes()).map_err(|_| Errno::EINVAL)
}

/// A pidfd: a handle that keeps meaning one process, even if its id is reused.
pub struct ProcessHandle(OwnedFd);

impl ProcessHandle {
    pub fn open(pid: i32) -> nix::Result<Self> {
        Self::open_with(pid, 0)
    }

    /// `PIDFD_THREAD` came with Linux 6.9.
    pub fn of_thread(thread: i32) -> nix::Result<Self> {
        Self::open_with(thread, libc::O_EXCL)
    }

    fn open_with(pid: i32, flags: i32) -> nix::Result<Self> {
        // SAFETY: the call takes two integers and returns a descriptor that nobody else owns.
        unsafe {
            Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, flags))
                .map(|fd| Self(OwnedFd::from_raw_fd(fd as i32)))
        }
    }

    pub fn signal(&self, signal: i32) -> nix::Result<()> {
        self.signal_with(signal, 0)
    }

    pub fn signal_with(&self, signal: i32, flags: u32) -> nix::Result<()> {
        // SAFETY: with no `siginfo` the call reads no memory.
        Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_send_signal, self.0.as_raw_fd(), signal, 0usize, flags) })
            .map(drop)
    }
}

/// Readable once the process has ended.
impl std::os::fd::AsFd for ProcessHandle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IpcKind {
    Memory,
    Semaphores,
    Queue,
}

pub fn ipc_get(kind: IpcKind, key: i32, size: u64, flags: i32) -> nix::Result<i32> {
    // SAFETY: these calls take integers only.
    Errno::result(unsafe {
        match kind {
            IpcKind::Memory => libc::shmget(key, size as usize, flags),
            IpcKind::Semaphores => libc::semget(key, size as i32, flags),
            IpcKind::Queue => libc::msgget(key, flags),
        }
    })
}

pub fn ipc_remove(kind: IpcKind, id: i32) {
    // SAFETY: IPC_RMID uses no buffer.
    unsafe {
        match kind {
            IpcKind::Memory => libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()),
            IpcKind::Semaphores => libc::semctl(id, 0, libc::IPC_RMID),
            IpcKind::Queue => libc::msgctl(id, libc::IPC_RMID, std::ptr::null_mut()),
        }
    };
}

/// A socket address exactly as a step wrote it; the kernel checks it on use.
pub fn raw_address(bytes: &[u8]) -> nix::Result<SockAddr> {
    let mut storage = SockAddrStorage::zeroed();
    // SAFETY: the storage is 128 plain bytes, and the length is checked against it.
    unsafe {
        storage.view_as::<[u8; 128]>().get_mut(..bytes.len()).ok_or(Errno::EINVAL)?.copy_from_slice(bytes);
        Ok(SockAddr::new(storage, bytes.len() as u32))
    }
}

pub fn address_bytes(address: &SockAddr) -> &[u8] {
    // SAFETY: a `SockAddr` holds at least `len` initialised bytes.
    unsafe { std::slice::from_raw_parts(address.as_ptr().cast(), (address.len() as usize).min(128)) }
}

pub fn set_socket_option(socket: BorrowedFd<'_>, level: i32, name: i32, value: &[u8]) -> nix::Result<()> {
    // SAFETY: the length is the slice's. Callers pass only options whose values hold no pointers.
    Errno::result(unsafe {
        libc::setsockopt(socket.as_raw_fd(), level, name, value.as_ptr().cast(), value.len() as u32)
    })
    .map(drop)
}

pub fn socket_option(socket: BorrowedFd<'_>, level: i32, name: i32) -> nix::Result<i32> {
    let (mut value, mut length) = (0i32, 4u32);
    // SAFETY: the kernel writes at most `length` bytes.
    Errno::result(unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, (&raw mut value).cast(), &mut length) })
        .map(|_| value)
}

/// Bytes that wait to be read.
pub fn queued_bytes(fd: BorrowedFd<'_>) -> nix::Result<usize> {
    read_integer(fd, libc::FIONREAD).map(|count| count as usize)
}

/// The `N` of a pseudo-terminal master's `/dev/pts/N`.
pub fn terminal_number(master: BorrowedFd<'_>) -> nix::Result<u32> {
    read_integer(master, libc::TIOCGPTN)
}

/// Whether a folder has `FS_CASEFOLD_FL`, as `chattr +F` sets it.
pub fn folds_case(folder: BorrowedFd<'_>) -> bool {
    read_integer(folder, libc::FS_IOC_GETFLAGS).is_ok_and(|flags| flags & 0x4000_0000 != 0)
}

fn read_integer(fd: BorrowedFd<'_>, request: libc::Ioctl) -> nix::Result<u32> {
    let mut value = 0u32;
    // SAFETY: all the callers' requests write one integer.
    Errno::result(unsafe { libc::ioctl(fd.as_raw_fd(), request, &mut value) }).map(|_| value)
}

/// Registers a socket with the current runtime.
pub fn watch_for_input(socket: socket2::Socket) -> std::io::Result<tokio::io::unix::AsyncFd<socket2::Socket>> {
    // SAFETY: a `Socket` owns its descriptor, which stays open and the same for as long as it lives.
    Ok(unsafe { tokio::io::unix::AsyncFd::register_with_interest(socket, tokio::io::Interest::READABLE) }?)
}
