//! Judges all that a step left behind.

use super::change::Effect;
use super::rules::FileRules;

/// Judges many effects under the same rules.
pub struct Effects<'a> {
    rules: &'a FileRules,
}

impl<'a> Effects<'a> {
    pub fn new(rules: &'a FileRules) -> Self {
        Self { rules }
    }

    /// Whether [`FileRules::judge_effect`] allows it.
    pub fn allows(&mut self, effect: Effect<'_>) -> bool {
        self.rules.judge_effect(effect).is_allowed()
    }
}
