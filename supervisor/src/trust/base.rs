//! The trusted base branch.

use crate::error::{Error, Result, exit};
use crate::git::Repository;
use crate::project::Project;
use crate::state::Trust;

pub const SIGNERS_FILE: &str = ".planlock/allowed_signers";
/// Where GitHub and GitLab name the branch that a change is to be merged into.
const TARGET_VARIABLES: [&str; 2] = ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"];
const DEFAULT_BRANCH: &str = "refs/remotes/origin/HEAD";

pub struct Base<'a> {
    project: &'a Project,
}

impl<'a> Base<'a> {
    pub fn of(project: &'a Project) -> Self {
        Self { project }
    }

    /// What was asked for, and what the CI engine says where nothing was.
    pub fn trust_in_force(&self) -> Trust {
        let target = || TARGET_VARIABLES.iter().find_map(|name| std::env::var(name).ok().filter(|to| !to.is_empty()));
        // In full, since a tag could be given the short name.
        let detected =
            self.project.repository.as_ref().and_then(|_| target()).map(|to| format!("refs/remotes/origin/{to}"));
        Trust { base: self.project.trust.base.clone().or(detected), ..self.project.trust.clone() }
    }

    /// The commit of the base that was named or detected. One that cannot be found is an error, never `HEAD`.
    pub fn named(&self) -> Result<Option<String>> {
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
        self.project.repository.as_ref().map_or(Ok(None), find)?.ok_or(missing).map(Some)
    }

    /// The named base, or else the default branch of `origin`.
    pub fn commit(&self) -> Result<Option<String>> {
        match (self.named()?, &self.project.repository) {
            (None, Some(repository)) => repository.exact_ref(DEFAULT_BRANCH),
            (named, _) => Ok(named),
        }
    }

    /// The signers and the ceiling as a later run would find them in the base.
    pub fn trusted_files(&self) -> Result<Vec<Option<Vec<u8>>>> {
        let base = self.project.repository.as_ref().zip(self.commit()?);
        let read = |file| base.as_ref().map_or(Ok(None), |(repository, commit)| repository.file_in(commit, file));
        [SIGNERS_FILE, policy::config::FILE_NAME].into_iter().map(read).collect()
    }
}
