//! Refuses a `mask` on a tracked file, which a step's commit would empty.

use crate::error::{Error, Result};
use crate::git::paths_in;
use crate::project::Project;
use policy::pathset::PathSet;
use policy::scope::Scope;
use policy::widening::Places;
use sandbox::case::PROBE;

pub fn require_untracked(project: &Project, scopes: &[&Scope], places: &Places) -> Result<()> {
    let masked = PathSet::denying(PROBE).with(scopes.iter().flat_map(|scope| places.trees(&scope.mask)));
    let Some(repository) = project.repository.as_ref().filter(|_| !masked.is_empty()) else { return Ok(()) };
    let listed: Vec<u8> = repository.git(["ls-files", "-z"])?.output(&[0])?;
    let tracked = paths_in(&listed).map(|file| repository.root.join(file)).find(|file| masked.contains(file));
    tracked.map_or(Ok(()), |file| {
        Err(Error::usage(
            format!("scope.mask covers {}, which git tracks, so a commit would empty it", places.spell(&file)),
            "mask only untracked files; hide this one, or take it out of git with `git rm --cached`",
        ))
    })
}
