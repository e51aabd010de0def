//! Why a command ended early, and the exit codes that scripts rely on.

use policy::error::InputError;
use policy::text::printable;
use std::fmt;
use std::path::Path;

/// Exit codes.
pub mod exit {
    /// Passed.
    pub const PASSED: i32 = 0;
    /// A step failed or hit a limit.
    pub const FAILED: i32 = 1;
    /// Bad input or usage.
    pub const BAD_INPUT: i32 = 2;
    /// This machine cannot enforce the plan; nothing ran.
    pub const CANNOT_ENFORCE: i32 = 69;
    /// Parked for a person.
    pub const PARKED: i32 = 75;
    /// An invariant failed, or a record does not verify.
    pub const VIOLATION: i32 = 77;
    /// Not approved, changed since approval, or stale.
    pub const NOT_APPROVED: i32 = 78;
}

/// A problem with its fix. Its text is safe to print on a terminal.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}\n  fix: {}", printable(.problem), printable(.fix))]
pub struct Error {
    /// One of the codes in [`exit`].
    pub exit_code: i32,
    /// What is wrong, and where.
    pub problem: String,
    /// What to do about it.
    pub fix: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(exit_code: i32, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { exit_code, problem: problem.into(), fix: fix.into() }
    }

    pub(crate) fn usage(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(exit::BAD_INPUT, problem, fix)
    }

    pub(crate) fn cannot_enforce(problem: impl fmt::Display) -> Self {
        Self::new(
            exit::CANNOT_ENFORCE,
            format!("{problem}; nothing ran"),
            "run `planlock doctor` to see what this machine lacks",
        )
    }
}

impl From<InputError> for Error {
    fn from(error: InputError) -> Self {
        Self::usage(format!("{}: {}", error.place, error.problem), error.fix)
    }
}

/// Names the file behind a failed call.
pub(crate) trait Context<T> {
    fn at(self, doing: &str, path: &Path) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for std::result::Result<T, E> {
    fn at(self, doing: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            Error::new(
                exit::FAILED,
                format!("cannot {doing} {}: {error}", path.display()),
                "check the path, its permissions and the free space",
            )
        })
    }
}

/// Reads a file that the user named, up to one byte past `limit` so that its parser can refuse it.
pub(crate) fn read_input(path: &Path, limit: usize) -> Result<Vec<u8>> {
    use std::io::Read;
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.at("read", path).map_err(|error| Error::usage(error.problem, "give the path of a file that you can read"))?;
    Ok(bytes)
}
