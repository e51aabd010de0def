//! What the run's changes say: each changed file is read once, for its hash and for the content rules.

use super::Run;
use crate::error::{Context, Result};
use crate::handle::{Handle, open_own};
use crate::paths::way_to;
use crate::undo::Changed;
use policy::content::{Findings, MAX_BYTES, Review};
use policy::files::{Entry, FileRules};
use policy::report::{Check, Event};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Enough of a file for the content rules to read it, or to see that it is too large.
pub(super) const HEAD: usize = MAX_BYTES + 1;

impl Run<'_> {
    pub(super) fn new_review(&self) -> Review {
        let amend = self
            .plan_file
            .as_ref()
            .map_or("planlock approve PLAN --amend REASON".to_owned(), |file| file.amend_command());
        Review::new(&self.settings.config.allow_lists, &self.document.plan.widens, &amend)
    }

    pub(super) fn show_to(&self, review: &mut Review, path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) {
        let in_repository = path.strip_prefix(self.grants.site.top()).unwrap_or(path).to_string_lossy();
        review.file(&self.grants.places().spell(path), &in_repository, before, after);
    }

    /// Every change, and the content rules' reading of those outside git's own folder.
    pub(super) fn read_changes(&mut self) -> Result<(Vec<Changed>, Review)> {
        let mut review = self.new_review();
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
            let linked = if after == Entry::Link { behind_link(path, site.top(), &rules.files)? } else { None };
            if after == Entry::Link && leads_to_scratch(path, &rules.files) {
                review.cannot_judge(
                    &self.grants.places().spell(path),
                    "is a link into scratch space, whose changes are not judged",
                );
            }
            let after = if after == Entry::File { Some(head) } else { linked.as_deref() };
            self.show_to(&mut review, path, before.as_deref(), after);
            Ok(())
        });
        Ok((changes.at("compare files in", &site.root)?, review))
    }

    pub(super) fn judge_content(&mut self, review: Review) {
        let Findings { checks, unjudged, mentions } = review.findings();
        self.for_review.extend(mentions);
        self.record_findings(checks, unjudged);
    }

    /// For content that is not among the changed files, whose evidence is given already.
    pub(super) fn judge_more_content(&mut self, review: Review) {
        let Findings { mut checks, unjudged, .. } = review.findings();
        checks.retain(Check::has_failed);
        self.record_findings(checks, unjudged);
    }

    fn record_findings(&mut self, checks: Vec<Check>, unjudged: Vec<String>) {
        self.violated |= checks.iter().any(Check::has_failed);
        let warnings = unjudged.into_iter().map(|warning| Event::Warned { warning });
        checks.into_iter().map(Event::Checked).chain(warnings).for_each(|event| self.journal.record(event));
    }
}

fn leads_to_scratch(link: &Path, files: &FileRules) -> bool {
    way_to(link).iter().any(|place| files.scratch.contains(place))
}

/// A link gives a watched name the content of another file. One that is outside the repository, hidden, or in a
/// closed folder counts as not text, which a watched name may not be.
fn behind_link(link: &Path, top: &Path, files: &FileRules) -> io::Result<Option<Vec<u8>>> {
    match link.canonicalize() {
        Ok(target) if !target.is_file() => Ok(None),
        Ok(target) if target.starts_with(top) && !files.is_hole(&target) => {
            head_of(open_own(&Handle::exact(&target)?)?).map(Some)
        }
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)) => Ok(None),
        _ => Ok(Some(vec![0])),
    }
}

fn head_of(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(HEAD as u64).read_to_end(&mut bytes).map(|_| bytes)
}
