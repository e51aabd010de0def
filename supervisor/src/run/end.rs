//! How a run's steps came to an end.

use crate::error::Error;
use sandbox::Ending;

/// Why planlock itself could not go on.
pub enum Failure {
    /// All that the steps did has been judged.
    Plain(Error),
    /// A step's calls or effects were left unjudged.
    Unjudged(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Plain(error)
    }
}

impl Failure {
    pub fn error(&self) -> &Error {
        match self {
            Self::Plain(error) | Self::Unjudged(error) => error,
        }
    }
}

pub enum End {
    /// `Exited(0)` if every step and criterion ran, and else the ending of the one that ended the run.
    Step(Ending),
    Failed(Failure),
}

impl End {
    /// If so, the run's changes may not stay.
    pub fn is_unjudged(&self) -> bool {
        matches!(self, Self::Step(Ending::Unjudged(_)) | Self::Failed(Failure::Unjudged(_)))
    }
}
