//! Whose word counts on a machine with no state: the signers and the ceiling of a branch that the change under
//! test cannot write.

use crate::error::{Context, Error, Result, exit};
use crate::git::{self, Repository};
use crate::paths::real;
use crate::signature::{self, Purpose, Signers};
use crate::workspace::{PlanFile, Workspace, linked_paths};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const SIGNERS_FILE: &str = ".planlock/allowed_signers";
/// Where GitHub and GitLab name the branch that a change is to be merged into.
const TARGET_VARIABLES: [&str; 2] = ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"];
const DEFAULT_BRANCH: &str = "refs/remotes/origin/HEAD";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    pub signers: Option<PathBuf>,
    pub base: Option<String>,
}

/// A plan's signature that holds.
pub struct Signed {
    pub evidence: String,
    /// The commit that the ceiling must come from, if there is one to trust.
    pub base: Option<String>,
}

impl Workspace {
    /// Accepts only plans signed by someone in this `allowed_signers` file. A local approval no longer counts.
    pub fn with_signers(mut self, file: &Path) -> Result<Self> {
        self.trust.signers = Some(std::path::absolute(file).at("find", file)?);
        Ok(self)
    }

    /// Takes `planlock.toml`, and the signers unless they are given, from this branch or commit.
    pub fn with_base(mut self, name: &str) -> Self {
        self.trust.base = Some(name.to_owned());
        self
    }

    /// What was asked for, and what the CI engine says where nothing was.
    pub(crate) fn trust_in_force(&self) -> Trust {
        let target = || TARGET_VARIABLES.iter().find_map(|name| std::env::var(name).ok().filter(|to| !to.is_empty()));
        // In full, since a tag could be given the short name.
        let detected = self.repository.as_ref().and_then(|_| target()).map(|to| format!("refs/remotes/origin/{to}"));
        Trust { base: self.trust.base.clone().or(detected), ..self.trust.clone() }
    }

    /// The commit of the base that was named or detected. One that cannot be found is an error, never `HEAD`.
    pub(crate) fn named_base(&self) -> Result<Option<String>> {
        let Some(name) = self.trust_in_force().base else { return Ok(None) };
        let find = |repository: &Repository| match repository.exact_ref(&format!("refs/remotes/{name}"))? {
            Some(commit) => Ok(Some(commit)),
            None if name.starts_with("refs/") => repository.exact_ref(&name),
            None => repository.commit(&name),
        };
        let branch = name.trim_start_matches("refs/remotes/").trim_start_matches("origin/");
        let missing = Error::new(
            exit::NOT_APPROVED,
            format!("the trusted base {name} is not in this checkout; nothing ran"),
            format!("git fetch origin +refs/heads/{branch}:refs/remotes/origin/{branch}, or name another with --base"),
        );
        self.repository.as_ref().map_or(Ok(None), find)?.ok_or(missing).map(Some)
    }

    fn trusted_base(&self) -> Result<Option<String>> {
        match (self.named_base()?, &self.repository) {
            (None, Some(repository)) => repository.exact_ref(DEFAULT_BRANCH),
            (named, _) => Ok(named),
        }
    }

    /// The signers and the ceiling as a later run would find them in the base.
    pub(crate) fn trusted_files(&self) -> Result<Vec<Option<Vec<u8>>>> {
        let base = self.repository.as_ref().zip(self.trusted_base()?);
        let read = |file| base.as_ref().map_or(Ok(None), |(repository, commit)| repository.file_in(commit, file));
        [SIGNERS_FILE, policy::config::FILE_NAME].into_iter().map(read).collect()
    }

    /// Fails with 78 unless an allowed signer signed this very plan.
    pub(crate) fn require_signed(&self, file: &PlanFile) -> Result<Signed> {
        let base = self.trusted_base()?;
        let signers = match &self.trust.signers {
            Some(given) => self.given_signers(given)?,
            None => self.committed_signers(base.as_deref())?,
        };
        let principal = signers.verify(self.top(), Purpose::Plan, &file.path, &file.document.canonical())?;
        self.require_no_own_links(file)?;
        Ok(Signed { evidence: format!("signed by {principal}, who is in {}", signers.source), base })
    }

    fn given_signers(&self, file: &Path) -> Result<Signers> {
        let in_checkout = real(file).starts_with(self.top()) || self.passes_through_checkout(file);
        if in_checkout && self.trust_in_force().base.is_some() {
            return Err(Error::new(
                exit::NOT_APPROVED,
                format!("--signers {} is in the checkout, where a change could add its own key", file.display()),
                format!("keep the file elsewhere, or leave --signers out and commit {SIGNERS_FILE} to the base branch"),
            ));
        }
        Signers::read(file)
    }

    fn committed_signers(&self, base: Option<&str>) -> Result<Signers> {
        let (repository, commit) = self.repository.as_ref().zip(base).ok_or_else(|| {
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
    fn require_no_own_links(&self, file: &PlanFile) -> Result<()> {
        let (plan, places) = (&file.document.plan, self.places(&file.document.plan)?);
        let mut linked = linked_paths(&crate::workspace::scopes_of(plan), &places);
        match linked.find(|(key, spelt, _)| *key != "hide" && self.passes_through_checkout(spelt)) {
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
    fn passes_through_checkout(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().filter(|part| part.file_name().is_some()).filter_map(Path::parent);
        folders.any(|folder| real(folder).starts_with(self.top()))
    }

    /// A signed plan cannot name the commit that holds it, so `head` may differ from `base` in the plan and its
    /// signature.
    pub(crate) fn only_adds_signed_plan(&self, file: &PlanFile, base: &str, head: &str) -> Result<bool> {
        let own = [file.path.clone(), signature::beside(&file.path)];
        let Some(repository) = self.repository.as_ref().filter(|_| own[1].is_file()) else { return Ok(false) };
        // A branch could be named like the hash.
        let Some(base) = repository.commit(base)?.filter(|found| found.starts_with(base)) else { return Ok(false) };
        let compare = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", &base, head];
        let changed = repository.git(compare)?.output(&[0])?;
        Ok(git::paths_in(&changed).all(|path| own.contains(&repository.root.join(path))))
    }
}
