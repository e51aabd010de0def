//! Whether a plan's signature counts.

use super::base::{Base, SIGNERS_FILE};
use crate::error::{Error, Result, exit};
use crate::git;
use crate::paths::real;
use crate::places::{self, linked_paths, scopes_of};
use crate::plan_file::PlanFile;
use crate::project::Project;
use crate::signature::{self, Purpose, Signers};
use policy::scope::Key;
use std::path::Path;

/// A plan's signature that holds.
pub struct Signed {
    pub evidence: String,
    /// The commit that the ceiling must come from, if there is one to trust.
    pub base: Option<String>,
}

/// Fails with 78 unless an allowed signer signed this very plan.
pub fn require_signed(project: &Project, file: &PlanFile) -> Result<Signed> {
    let base = Base::of(project).commit()?;
    let signers = match &project.trust.signers {
        Some(given) => given_signers(project, given)?,
        None => committed_signers(project, base.as_deref())?,
    };
    let principal = signers.verify(project.top(), Purpose::Plan, &file.path, &file.document.canonical())?;
    require_no_own_links(project, file)?;
    Ok(Signed { evidence: format!("signed by {principal}, who is in {}", signers.source), base })
}

fn given_signers(project: &Project, file: &Path) -> Result<Signers> {
    let in_checkout = real(file).starts_with(project.top()) || passes_through_checkout(project, file);
    if in_checkout && Base::of(project).trust_in_force().base.is_some() {
        return Err(Error::new(
            exit::NOT_APPROVED,
            format!("--signers {} is in the checkout, where a change could add its own key", file.display()),
            format!("keep the file elsewhere, or leave --signers out and commit {SIGNERS_FILE} to the base branch"),
        ));
    }
    Signers::read(file)
}

fn committed_signers(project: &Project, base: Option<&str>) -> Result<Signers> {
    let (repository, commit) = project.repository.as_ref().zip(base).ok_or_else(|| {
        Error::new(
            exit::NOT_APPROVED,
            "there is no trusted base branch to take the signers from",
            "name it with --base REF, or give --signers FILE",
        )
    })?;
    let source = format!("{SIGNERS_FILE} in commit {commit:.12}");
    let text = repository.file_in(commit, SIGNERS_FILE)?.ok_or_else(|| {
        Error::new(
            exit::NOT_APPROVED,
            format!("there is no {source}"),
            "merge that file into the base branch first, or give --signers FILE",
        )
    })?;
    Ok(Signers { text, source })
}

/// A signature binds a path's spelling, and whoever writes the checkout decides where a link in it leads.
fn require_no_own_links(project: &Project, file: &PlanFile) -> Result<()> {
    let (plan, places) = (&file.document.plan, places::of_plan(project, &file.document.plan)?);
    let mut linked = linked_paths(&scopes_of(plan), &places);
    match linked.find(|(key, spelt, _)| *key != Key::Hide && passes_through_checkout(project, spelt)) {
        None => Ok(()),
        Some((key, spelt, real)) => Err(Error::new(
            exit::NOT_APPROVED,
            format!(
                "scope.{key}: {} is a link to {}, and a signature does not bind where a link leads",
                places.spell(&spelt),
                real.display()
            ),
            "name the real path in the plan, and sign it again",
        )),
    }
}

/// Whether one of the path's names is looked up in a folder of the checkout.
fn passes_through_checkout(project: &Project, path: &Path) -> bool {
    let mut folders = path.ancestors().filter(|part| part.file_name().is_some()).filter_map(Path::parent);
    folders.any(|folder| real(folder).starts_with(project.top()))
}

/// A signed plan cannot name the commit that holds it, so `head` may differ from `base` in the plan and its
/// signature.
pub fn only_adds_signed_plan(project: &Project, file: &PlanFile, base: &str, head: &str) -> Result<bool> {
    let own = [file.path.clone(), signature::beside(&file.path)];
    let Some(repository) = project.repository.as_ref().filter(|_| own[1].is_file()) else { return Ok(false) };
    // A branch could be named like the hash.
    let Some(base) = repository.commit(base)?.filter(|found| found.starts_with(base)) else { return Ok(false) };
    let compare = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", &base, head];
    let changed = repository.git(compare)?.output(&[0])?;
    Ok(git::paths_in(&changed).all(|path| own.contains(&repository.root.join(path))))
}
