//! Whether a run has broken an invariant. Only its events say so.

use super::Event;

/// A fold over events that costs the same for each, so that a run can ask after every step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Clean,
    Violated,
}

impl Standing {
    pub fn after(self, event: &Event) -> Self {
        match event {
            Event::Checked(check) if check.has_failed() => Self::Violated,
            // A resumed run is judged anew.
            Event::Started(_) | Event::Resumed => Self::Clean,
            _ => self,
        }
    }

    pub fn is_violated(self) -> bool {
        self == Self::Violated
    }
}
