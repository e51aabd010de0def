//! Which granted folders of the repository are scratch space: those that a person has had git ignore.

use crate::error::Result;
use crate::git::ignore::{ignored, matched_with};
use crate::project::Project;
use policy::pattern::Pattern;
use std::collections::HashSet;
use std::path::PathBuf;

#[derive(Default)]
pub struct Ignored {
    pub folders: HashSet<PathBuf>,
    /// For the reviewer: the folders that git ignores only by a step's doing.
    pub doubts: Vec<String>,
}

impl Ignored {
    /// A profile's folders, such as `target/`, were not named by a step, whoever wrote the rule for them.
    pub fn among(workdir: &Project, writes: &[Pattern], by_profiles: &[Pattern]) -> Result<Self> {
        let Some(repository) = &workdir.repository else { return Ok(Self::default()) };
        let is_inside = |folder: &&PathBuf| {
            folder.starts_with(&repository.root) && **folder != repository.root && !repository.holds_metadata(folder)
        };
        let asked: Vec<PathBuf> =
            writes.iter().map(|pattern| &pattern.base).filter(is_inside).map(|folder| folder.join("")).collect();
        let mut folders = ignored(repository, &asked)?;
        if folders.is_empty() {
            return Ok(Self::default());
        }
        let record = workdir.store.ignore_record(repository);
        let by_steps = record.read()?;
        let texts = by_steps.texts_before()?;
        let agreed = if texts.is_empty() { folders.clone() } else { matched_with(repository, &asked, &texts)? };
        let is_agreed = |folder: &PathBuf| {
            !by_steps.untracked_in(folder)
                && (agreed.contains(folder) || by_profiles.iter().any(|own| own.base == *folder))
        };
        let doubt = |folder: PathBuf| {
            let (folder, file) =
                (folder.strip_prefix(&workdir.root).unwrap_or(&folder).display().to_string(), record.file.display());
            format!("{folder} is not scratch space, since a step made git ignore it; to accept that, remove {file}")
        };
        let doubts = folders.extract_if(|folder| !is_agreed(folder)).map(doubt).collect();
        Ok(Self { folders, doubts })
    }
}
