//! What the run's changes say: each changed file is read once, for its hash and for the content rules.

use super::Run;
use crate::error::{Context, Result};
use crate::handle::Handle;
use crate::undo::{Changed, open_own};
use policy::attempt::Invariant;
use policy::content::{MAX_BYTES, Review};
use policy::files::{Entry, target_path};
use policy::report::{Check, Event};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Enough of a file for the content rules to read it, or to see that it is too large.
const HEAD: usize = MAX_BYTES + 1;

impl Run<'_> {
    /// Every change, and the content rules' reading of those outside git's own folder.
    pub(super) fn read_changes(&mut self) -> Result<(Vec<Changed>, Review)> {
        let amend = self
            .plan_file
            .as_ref()
            .map_or("planlock approve PLAN --amend REASON".to_owned(), |file| file.amend_command());
        let mut review = Review::new(&self.settings.config.allow_lists, &self.document.plan.widens, &amend);
        if self.undo().is_empty() {
            return Ok((Vec::new(), review));
        }
        let rules = self.grants.rules(&self.document.plan.scope)?;
        let (site, undo) = (&self.grants.site, self.undo());
        let changes = undo.read_changes(&|path| rules.files.scratch.contains(path), HEAD, |change, head| {
            let (path, after) = (&change.path, change.after.entry());
            let is_metadata = site.repository.as_ref().is_some_and(|repository| repository.holds_metadata(path));
            if self.learned.is_some() || is_metadata || (after == Entry::Folder && change.before.entry() != Entry::File)
            {
                return Ok(());
            }
            let before = undo.old_content(path).map(|old| head_of(File::open(old)?)).transpose()?;
            let linked = if after == Entry::Link { behind_link(path, site.top())? } else { None };
            let in_repository = path.strip_prefix(site.top()).unwrap_or(path).to_string_lossy();
            let after = if after == Entry::File { Some(head) } else { linked.as_deref() };
            review.file(&self.grants.places().spell(path), &in_repository, before.as_deref(), after);
            Ok(())
        });
        Ok((changes.at("compare files in", &site.root)?, review))
    }

    /// Returns the lines for the reviewer.
    pub(super) fn judge_content(&mut self, review: Review) -> Vec<String> {
        let (checks, lines) = review.finish();
        self.violated |= checks.iter().any(Check::has_failed);
        checks.into_iter().for_each(|check| self.journal.record(Event::Checked(check)));
        lines
    }

    /// The next run takes its ceiling from `HEAD`, which a step can move without touching the file.
    pub(super) fn judge_committed_config(&mut self) -> Result<()> {
        let Some(repository) = self.grants.site.repository.clone().filter(|_| self.learned.is_none()) else {
            return Ok(());
        };
        let file = policy::config::FILE_NAME;
        let in_commit = |commit: Option<&str>| commit.map_or(Ok(None), |commit| repository.file_in(commit, file));
        let planned = self
            .document
            .plan
            .file_steps()
            .any(|step| target_path(&self.grants.site.root, &step.target) == repository.root.join(file));
        if !planned && in_commit(self.base_commit.as_deref())? != in_commit(repository.head()?.as_deref())? {
            let (what, action) = (
                format!("the run changed {file} in HEAD"),
                format!("leave {file} out of the commit, or add a step that names it"),
            );
            self.journal.record(Event::Checked(Check::failed(
                "committed-config",
                Invariant::Permissions,
                vec![what.clone()],
                what,
                action,
            )));
            self.violated = true;
        }
        Ok(())
    }
}

/// A link gives a watched name the content of another file. One that is outside the repository, or in a closed
/// folder, counts as not text, which a watched name may not be.
fn behind_link(link: &Path, top: &Path) -> io::Result<Option<Vec<u8>>> {
    match link.canonicalize() {
        Ok(target) if !target.is_file() => Ok(None),
        Ok(target) if target.starts_with(top) => head_of(open_own(&Handle::exact(&target)?)?).map(Some),
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)) => Ok(None),
        _ => Ok(Some(vec![0])),
    }
}

fn head_of(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(HEAD as u64).read_to_end(&mut bytes).map(|_| bytes)
}
