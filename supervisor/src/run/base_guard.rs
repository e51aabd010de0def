//! A step that may write git's references must not choose the next run's signers or ceiling.

use super::Run;
use crate::error::Result;
use policy::attempt::Invariant;
use policy::report::{Check, Event};

/// The base branch's signers and ceiling.
pub(super) struct TrustedFiles(Vec<Option<Vec<u8>>>);

impl Run<'_> {
    /// `None` where no step can write in the repository's own folder, which keeps git out of start-up.
    pub(super) fn trusted_files_at_risk(&mut self) -> Result<Option<TrustedFiles>> {
        let rules = self.grants.rules(&self.document.plan.scope)?;
        let at_risk = self.workspace.repository.as_ref().is_some_and(|repository| {
            let (granted, folder) = (&rules.files.granted, &repository.common_dir);
            granted.contains(&folder.join("packed-refs"))
                || granted.has_base_below(folder)
                || rules.files.is_on_the_way(folder)
        });
        at_risk.then(|| self.workspace.trusted_files().map(TrustedFiles)).transpose()
    }

    pub(super) fn judge_trusted_files(&mut self, before: &TrustedFiles) {
        if self.learned.is_some() || self.workspace.trusted_files().is_ok_and(|now| now == before.0) {
            return;
        }
        let what = "the run changed the signers or planlock.toml in the trusted base branch".to_owned();
        let action = "fetch the base branch before the run, not in a step".to_owned();
        let check = Check::failed("trusted-base", Invariant::Permissions, vec![what.clone()], what, action);
        self.journal.record(Event::Checked(check));
        self.violated = true;
    }
}
