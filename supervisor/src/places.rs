//! Where the paths in a plan or a ceiling really lead.

use crate::error::{Error, Result};
use crate::paths::real;
use crate::project::Project;
use policy::config::Config;
use policy::files::target_path;
use policy::host::Destination;
use policy::pattern::Pattern;
use policy::plan::{Action, Plan, Step};
use policy::scope::{Key, Scope, entries};
use policy::widening::Places;
use std::path::{Path, PathBuf};

/// A ceiling's paths start at the repository's root.
pub fn of_ceiling(project: &Project, config: &Config) -> Places {
    let root = project.top();
    let mut places = Places { workspace: root.to_owned(), home: project.home.clone(), ..Places::default() };
    // A link inside the repository could be the pull request's own.
    places.links = linked_paths(&[&config.ceiling], &places)
        .filter(|(_, spelt, _)| !spelt.starts_with(root))
        .map(|(_, spelt, real)| (spelt, real))
        .collect();
    places
}

/// Finds where a plan's paths really lead. A link in the workspace may not lead a grant out of it.
pub fn of_plan(project: &Project, plan: &Plan) -> Result<Places> {
    let places = without_asking_git(project, plan)?;
    crate::masking::require_untracked(project, &scopes_of(plan), &places).and(Ok(places))
}

pub fn without_asking_git(project: &Project, plan: &Plan) -> Result<Places> {
    let mut places = Places { workspace: project.root.clone(), home: project.home.clone(), ..Places::default() };
    let scopes = scopes_of(plan);
    let through_link = |what: String, real: &Path, advice: &str| {
        Error::usage(format!("{what} passes through a link to {}", real.display()), advice)
    };
    for (key, spelt, real) in linked_paths(&scopes, &places).collect::<Vec<_>>() {
        if !matches!(key, Key::Hide | Key::Mask) && spelt.starts_with(&project.root) && !real.starts_with(&project.root)
        {
            return Err(through_link(
                format!("scope.{key}: {}", places.spell(&spelt)),
                &real,
                "it is outside the workspace; if that is meant, grant it by its real path",
            ));
        }
        places.links.insert(spelt, real);
    }
    for step in plan.file_steps() {
        let path = target_path(&project.root, &step.target);
        // Deleting a link removes the link.
        let followed = if step.action == Action::Delete { path.parent().unwrap_or(&path) } else { &path };
        if real(followed) != followed {
            return Err(through_link(
                format!("the target of step {} ({})", step.id, step.target),
                &real(followed),
                "name the real file, which must be inside the workspace",
            ));
        }
    }
    plan.steps.iter().try_for_each(|step| working_folder(project, step).map(drop))?;
    Ok(places)
}

/// The real path of the folder that a step starts in. An earlier step may have yet to make it.
pub fn working_folder(project: &Project, step: &Step) -> Result<PathBuf> {
    let Some(cwd) = &step.cwd else { return Ok(project.root.clone()) };
    let folder = real(&target_path(&project.root, cwd));
    if !folder.starts_with(&project.root) {
        let problem = format!("the cwd of step {} ({cwd}) passes through a link to {}", step.id, folder.display());
        return Err(Error::usage(problem, "name a folder inside the workspace"));
    }
    Ok(folder)
}

pub fn scopes_of(plan: &Plan) -> Vec<&Scope> {
    [&plan.scope].into_iter().chain(plan.steps.iter().filter_map(|step| step.scope.as_deref())).collect()
}

/// Each path in these scopes that is not its own real path, with its key.
pub fn linked_paths(scopes: &[&Scope], places: &Places) -> impl Iterator<Item = (Key, PathBuf, PathBuf)> + use<> {
    let mut spelt = std::collections::BTreeSet::new();
    for scope in scopes {
        let Scope { read, write, hide, mask, .. } = scope;
        for (key, list) in [(Key::Read, read), (Key::Write, write), (Key::Hide, hide), (Key::Mask, mask)] {
            spelt.extend(
                entries(list).iter().map(|entry| (key, Pattern::parse(entry, &places.workspace, &places.home).base)),
            );
        }
        for entry in entries(&scope.network) {
            if let Ok(Destination::Unix(path)) = entry.parse() {
                spelt.extend(path.is_absolute().then_some((Key::Network, path)));
            }
        }
    }
    spelt
        .into_iter()
        .map(|(key, path)| (key, real(&path), path))
        .filter(|(_, real, path)| real != path)
        .map(|(key, real, path)| (key, path, real))
}
