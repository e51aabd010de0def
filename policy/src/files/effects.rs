//! Judges all that a step left behind.

use super::change::Effect;
use super::protected::is_protected_name;
use super::rules::FileRules;
use std::ffi::OsString;

/// Judges many effects, a folder at a time where it can.
pub struct Effects<'a> {
    rules: &'a FileRules,
    /// The last folder, and whether all in it is granted.
    last: (OsString, bool),
}

impl<'a> Effects<'a> {
    pub fn new(rules: &'a FileRules) -> Self {
        Self { rules, last: (OsString::new(), false) }
    }

    /// Whether [`FileRules::judge_effect`] allows it.
    pub fn allows(&mut self, effect: Effect<'_>) -> bool {
        let in_granted_folder = effect.path.parent().zip(effect.path.file_name()).is_some_and(|(folder, name)| {
            if self.last.0 != folder.as_os_str() {
                self.last = (folder.into(), self.rules.grants_all_in(folder));
            }
            self.last.1 && !is_protected_name(name)
        });
        in_granted_folder || self.rules.judge_effect(effect).is_allowed()
    }
}
