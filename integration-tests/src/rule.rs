//! The rules that a report names, spelt out here so that a change of wording fails a test.

pub const READ_SCOPE: &str = "outside scope.read";
pub const WRITE_SCOPE: &str = "outside scope.write and the plan's file steps";
pub const HIDDEN: &str = "hidden by scope.hide or a profile";
/// The reason may follow, in brackets.
pub const PROTECTED: &str = "protected path: only a step that names it may change it";
pub const ABOVE_PROTECTED: &str = "a protected or hidden path lies beneath it";
pub const OWN_STATE: &str =
    "planlock's own state is out of every scope, as are its signing key and a CI runner's command files";
pub const SHORT_NAME: &str = "a short name stands for another; use the long one";
pub const SET_ID_BITS: &str = "set-uid and set-gid bits are out of every scope";
pub const DEVICE: &str = "device files are out of every scope";

pub const NO_CREATE_STEP: &str = "no step creates this file";
pub const NO_UPDATE_STEP: &str = "no step updates this file";
pub const NO_DELETE_STEP: &str = "no step deletes this file";
pub const NOT_PLAIN: &str = "a granted file must end as a plain file, not a link";
pub const LEFT_BEHIND: &str = "left behind: a temporary name must be gone when the step ends";

pub const NETWORK_SCOPE: &str = "not in scope.network";
pub const NOT_A_NAME: &str = "it is not a host name";
pub const OTHER_HOST: &str = "the TLS server name or HTTP Host differs from api.test, which was dialled";
pub const LOCAL_ADDRESS: &str = "the name points at a loopback or link-local address";
pub const TCP_ONLY: &str = "a host name grants TCP only";
pub const LOOPBACK_ONLY: &str = "a step may listen on loopback only";
pub const RAW_PACKETS: &str = "raw packets are out of every scope";

pub const OTHER_PROCESS: &str = "belongs to a process outside the step";
pub const NEW_IDS: &str = "a step cannot gain ids or capabilities";
pub const SET_UID_PROGRAM: &str = "a set-uid program would gain ids";
pub const NAMESPACES: &str = "mounts or namespaces";
pub const KERNEL_CODE: &str = "loads code into the kernel";
pub const TERMINAL: &str = "injects input into a terminal, or takes one over";
pub const FOREIGN_CALL: &str = "only native system calls are allowed";
pub const SELF_APPROVAL: &str = "no step can approve, answer or amend";

pub const HTTP_RULES: &str = "outside the host's rules in scope.http";
/// Where the credential is follows, in brackets.
pub const FOREIGN_KEY: &str = "the host has a secret, and takes no other credential";
