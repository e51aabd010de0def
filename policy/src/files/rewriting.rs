//! Some tools write a file again although nothing in it has changed, as `npm install` does with its lock file.

use super::change::Change;
use super::rules::FileRules;
use super::vetting::Content;
use crate::verdict::{Denial, Rule};

/// The stop that can wait until the new content is known. A file that the step cannot read must not confirm a guess.
pub fn stop_for(rules: &FileRules, change: Change<'_>) -> Option<Denial> {
    let applies = !change.is_new && rules.rewritten.contains(change.path) && rules.may_read(change.path);
    applies.then(|| rules.judge_write(change).into_stop())?.filter(is_deferred)
}

/// Whether a stop that waited came from [`stop_for`], and not from a path's protection.
pub fn is_deferred(stop: &Denial) -> bool {
    stop.rule == Rule::OutsideWrite
}

/// Such a write gains nothing, and is not carried out.
pub fn changes_nothing(now: Option<&Content>, next: Option<&Content>) -> bool {
    now.is_some() && now == next
}
