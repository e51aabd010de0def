//! Every watched call, by what it asks for. Calls that differ only in spelling, as `open` and `openat` do, are one.

use super::address::Address;
use super::message::Envelope;
use crate::sys::IpcKind;
use nix::fcntl::OFlag;
use nix::sys::time::TimeSpec;
use policy::network::traffic::SocketClass;
use policy::privilege::Request;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub enum Syscall {
    File(FileCall),
    Socket(SocketCall),
    Process(ProcessCall),
    Privilege(PrivilegeCall),
    Ipc(IpcCall),
}

/// A path, with the descriptor or `AT_FDCWD` that it is relative to. It is empty if the descriptor itself is meant.
#[derive(Clone, Debug)]
pub struct PathArg {
    pub folder: i32,
    pub path: PathBuf,
}

pub struct Open {
    pub at: PathArg,
    pub flags: OFlag,
    pub mode: u32,
}

pub enum FileCall {
    Open(Open),
    /// `openat2`, whose flags and mode sit in memory.
    OpenHow {
        open: Open,
        resolve: u64,
    },
    Execute(PathArg),
    MakeFolder {
        at: PathArg,
        mode: u32,
    },
    MakeNode {
        at: PathArg,
        mode: u32,
    },
    MakeSymlink {
        at: PathArg,
        target: PathBuf,
    },
    Remove {
        at: PathArg,
        flags: i32,
    },
    Rename {
        from: PathArg,
        to: PathArg,
        flags: u32,
    },
    Link {
        from: PathArg,
        to: PathArg,
        flags: i32,
    },
    /// `flags` are `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
    SetAttribute {
        at: PathArg,
        flags: i32,
        attribute: Attribute,
    },
    SetUmask,
    /// Changes the current folder, or copies a descriptor.
    MoveStart,
}

pub enum Attribute {
    Length(i64),
    Mode(u32),
    Owner {
        user: Option<u32>,
        group: Option<u32>,
    },
    Times {
        accessed: TimeSpec,
        modified: TimeSpec,
    },
    /// With no value, it is removed.
    Extended {
        name: PathBuf,
        value: Option<Vec<u8>>,
        flags: i32,
    },
    /// The broker cannot set it. The call gets this error, as on a kernel or file system without the feature.
    Unsupported(nix::errno::Errno),
}

pub enum SocketCall {
    /// `kind` has its `SOCK_NONBLOCK` and `SOCK_CLOEXEC` bits.
    Create {
        class: SocketClass,
        family: i32,
        kind: i32,
        protocol: i32,
    },
    CreatePair {
        family: i32,
        kind: i32,
        result_at: u64,
    },
    Connect {
        fd: i32,
        to: Address,
    },
    Bind {
        fd: i32,
        to: Address,
    },
    Listen {
        fd: i32,
        backlog: i32,
    },
    Send {
        fd: i32,
        envelope: Envelope,
    },
    Receive {
        fd: i32,
        envelope: Envelope,
    },
    GetName {
        fd: i32,
        of_peer: bool,
        result_at: u64,
        length_at: u64,
    },
    GetOption {
        fd: i32,
        option: (i32, i32),
        result_at: u64,
        length_at: u64,
    },
    SetOption {
        fd: i32,
        option: (i32, i32),
        value_at: u64,
    },
}

pub enum ProcessCall {
    /// `target` is as for `kill`: a process or thread, 0 for the caller's group, -1 for everyone, or a group negated.
    Signal {
        target: i32,
        number: i32,
    },
    SignalByPidfd {
        fd: i32,
        number: i32,
        flags: u32,
    },
    /// Aims SIGIO at a `target`, as for `Signal`, that was read from memory.
    AimSigio {
        target: i32,
    },
    TraceMe,
    /// Any other `ptrace` request needs a process that the caller traces already.
    ControlTracee,
    Attach {
        thread: i32,
    },
    /// Changes a process's memory, limits or scheduling. 0 is the caller.
    Control {
        pid: i32,
    },
    TakeDescriptor {
        pidfd: i32,
    },
    SetGroupPriority {
        group: i32,
    },
    SetUserPriority,
    /// `setpgid`, or with 0 also `setsid`.
    JoinGroup {
        group: i32,
    },
    Fork,
    /// With no namespace among its flags.
    Unshare,
    HandleSignal {
        action_at: u64,
    },
    /// Makes a timer, whose `sigevent` is at this address.
    MakeTimer {
        event_at: u64,
    },
    /// `F_SETSIG`.
    ChooseSignal {
        number: i32,
    },
}

pub enum PrivilegeCall {
    /// The ids that are not -1.
    SetUser {
        call: &'static str,
        wanted: Vec<u32>,
    },
    SetGroup {
        call: &'static str,
        wanted: Vec<u32>,
    },
    SetGroups(Vec<u32>),
    /// `PR_SET_DUMPABLE` with anything but 0.
    StayDumpable,
    /// One whose verdict needs no more facts.
    Other(Request),
}

pub enum IpcCall {
    Get { kind: IpcKind, key: i32, size: u64, flags: i32 },
    Use { kind: IpcKind, id: i32 },
}

impl PathArg {
    pub fn from_cwd(path: PathBuf) -> Self {
        Self { folder: libc::AT_FDCWD, path }
    }

    pub fn ends_in_slash(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(b"/")
    }
}

impl FileCall {
    /// The first path, as the caller wrote it.
    pub fn path(&self) -> Option<&PathArg> {
        match self {
            Self::Open(Open { at, .. }) | Self::OpenHow { open: Open { at, .. }, .. } | Self::Execute(at) => Some(at),
            Self::MakeFolder { at, .. } | Self::MakeNode { at, .. } | Self::MakeSymlink { at, .. } => Some(at),
            Self::Remove { at, .. } | Self::SetAttribute { at, .. } => Some(at),
            Self::Rename { from, .. } | Self::Link { from, .. } => Some(from),
            Self::SetUmask | Self::MoveStart => None,
        }
    }
}
