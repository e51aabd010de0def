//! What a grant may not reach.

use crate::case::PROBE;
use crate::error::{Context, Result};
use crate::git::Repository;
use crate::git::settings::{Reader, Steering};
use crate::handle::{errno, if_reachable};
use crate::paths::way_to;
use crate::workspace::Workspace;
use policy::files::protected::{ByName, Place, listed};
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Protected {
    pub paths: PathSet,
    pub reasons: Arc<[(PathBuf, &'static str)]>,
}

impl Protected {
    pub fn of_workspace(site: &Workspace, others: Vec<Pattern>) -> Result<Self> {
        let at_the_top = |root| listed(root, &[Place::Top, Place::EveryWorkTree, Place::AnyFolder]);
        let mut found: Steering = at_the_top(&site.root).collect();
        let program = match &site.repository {
            Some(repository) => {
                found.extend(at_the_top(&repository.root));
                found.extend(
                    [&repository.git_dir, &repository.common_dir]
                        .into_iter()
                        .flat_map(|git| listed(git, &[Place::GitFolder])),
                );
                let pointer = Some(repository.root.join(".git"))
                    .filter(|marker| *marker != repository.git_dir && marker.is_file() || marker.is_symlink());
                found.extend(pointer.map(|pointer| (pointer, "it tells git where the repository is")));
                Some(repository.program.clone()?)
            }
            // Without git, none of its settings is read.
            None => site.git_program().ok(),
        };
        if let Some(program) = &program {
            found.extend(Reader { program, home: &site.home }.steering(site.repository.as_ref())?);
        }
        Self::new(found, others)
    }

    /// What a repository inside the workspace runs from its own tree.
    pub fn of_inner(repository: &Repository, home: &Path) -> Result<Self> {
        let mut found = Reader { program: &repository.program.clone()?, home }.of_repository(repository)?;
        found.extend(listed(&repository.root, &[Place::EveryWorkTree]));
        Self::new(found, Vec::new())
    }

    pub fn why(&self, path: &Path) -> Option<&'static str> {
        self.reasons.iter().find(|(protected, _)| path.starts_with(protected)).map(|(_, why)| *why)
    }

    /// A protected name, or one in a protected folder, may be a link to the file that really runs.
    fn new(named: Steering, others: Vec<Pattern>) -> Result<Self> {
        let mut reasons = BTreeMap::new();
        for (path, why) in BTreeMap::from_iter(named) {
            let way = way_to(&path);
            let inside = way.last().map_or(Ok(Vec::new()), |end| links_in(end).at("read", end))?;
            reasons.extend(way.into_iter().chain(inside.iter().flat_map(|link| way_to(link))).map(|path| (path, why)));
        }
        let behind_others =
            others.iter().filter(|pattern| !pattern.is_glob()).flat_map(|pattern| way_to(&pattern.base));
        let literal: Vec<Pattern> = reasons.keys().cloned().chain(behind_others).map(Pattern::literal).collect();
        Ok(Self { paths: PathSet::denying(PROBE).with(literal).with(others), reasons: reasons.into_iter().collect() })
    }
}

pub fn by_name(site: &Workspace) -> ByName {
    let repository = site.repository.as_ref();
    ByName {
        repository: repository.map(|own| own.root.clone()),
        git_folders: repository.iter().flat_map(|own| [own.git_dir.clone(), own.common_dir.clone()]).collect(),
        case: PROBE,
    }
}

fn links_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut links = Vec::new();
    for entry in if_reachable(std::fs::read_dir(folder).map_err(errno))?.into_iter().flatten() {
        let entry = entry?;
        links.extend(entry.file_type()?.is_symlink().then(|| entry.path()));
    }
    Ok(links)
}
