//! The scratch checkout that a preview runs in.

use super::grants::Locations;
use crate::error::{Context, Error, Result};
use crate::git::{self, Repository};
use crate::places::scopes_of;
use crate::project::Project;
use crate::state::{RunFolder, make_private};
use crate::terminal::say;
use crate::tool;
use policy::files::FileRules;
use policy::pattern::Pattern;
use policy::plan::Plan;
use policy::scope::entries;
use policy::widening::Places;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use undo::remove_tree;

/// The workspace as it stands in `commit`. Unless it was kept from a parked run, also what git said as it made it.
pub fn checkout(project: &Project, run: &RunFolder, commit: &str) -> Result<(Project, Option<String>)> {
    let missing = || Error::usage("the preview's checkout is gone", "preview the plan again");
    let (real, folder) =
        (project.repository.as_ref().ok_or_else(missing)?, crate::paths::real(&project.store.checkout_folder(run)));
    let (root, is_new) =
        (folder.join(real.root.file_name().unwrap_or("checkout".as_ref())), !run.journal_file().exists());
    let make = || {
        remove_tree(&folder).at("remove", &folder)?;
        make_private(&folder)?;
        git::checkout::make(real, &root, commit, &project.home)
    };
    let said = is_new.then(make).transpose()?;
    let repository = Repository::at(&root, &real.program)
        .filter(|found| found.common_dir == root.join(".git"))
        .ok_or_else(missing)?;
    let inside =
        root.join(project.root.strip_prefix(&real.root).unwrap_or("".as_ref())).components().collect::<PathBuf>();
    if crate::paths::real(&inside) != inside {
        return Err(Error::usage(
            "in the commit, a link stands in the workspace's path",
            "commit the workspace's folder",
        ));
    }
    fs::create_dir_all(&inside).at("create", &inside)?;
    Ok((Project { root: inside, repository: Some(repository), ..project.clone() }, said))
}

/// A relative entry means the same place in the checkout, or the real place if it leaves the repository.
pub fn places_in_checkout(locations: &Locations, plan: &Plan, real_places: Places) -> Places {
    let mut places = Places { workspace: locations.workdir.root.clone(), ..real_places.clone() };
    let Some((real, copy)) = locations.repositories() else { return places };
    for scope in scopes_of(plan) {
        for entry in [&scope.read, &scope.write, &scope.hide]
            .into_iter()
            .flat_map(entries)
            .filter(|entry| !entry.starts_with(['/', '~']))
        {
            let meant = real_places.pattern(entry).base;
            let moved = meant
                .strip_prefix(&real.root)
                .map_or(meant.clone(), |inside| copy.root.join(inside).components().collect());
            places.links.insert(Pattern::parse(entry, &places.workspace, &places.home).base, moved);
        }
    }
    places
}

/// Ignored folders and submodules hold what a build needs. Each is linked, or copied if the plan may write it.
pub fn bring_dependencies(locations: &Locations, files: &FileRules) -> Result<()> {
    let Some((real, copy)) = locations.repositories() else { return Ok(()) };
    let ignored =
        real.git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])?.output(&[0])?;
    let modules = if real.root.join(".gitmodules").exists() {
        real.git(["ls-files", "-z", "--stage"])?.output(&[0])?
    } else {
        Vec::new()
    };
    let modules = git::paths_in(&modules)
        .filter_map(|row| row.to_str()?.strip_prefix("160000 ")?.split_once('\t'))
        .map(|(_, path)| Path::new(path));
    let store = &locations.project().store;
    let (mut brought, mut excludes) = (Vec::<PathBuf>::new(), String::from("\n"));
    for relative in git::paths_in(&ignored).chain(modules).map(|path| path.components().collect::<PathBuf>()) {
        let (from, to) = (real.root.join(&relative), copy.root.join(&relative));
        let holds_planlock = [&store.root, &store.cache].iter().any(|own| own.starts_with(&from));
        // A step may have written the index, and a commit may hold links.
        let stays_inside = relative.components().all(|part| matches!(part, Component::Normal(_)))
            && [&from, &to]
                .iter()
                .filter_map(|path| path.parent())
                .all(|folder| folder.is_dir() && crate::paths::real(folder) == folder);
        if holds_planlock || !stays_inside || brought.iter().any(|above| relative.starts_with(above)) {
            continue;
        }
        // A submodule's place is an empty folder.
        let _ = fs::remove_dir(&to);
        if to.symlink_metadata().is_ok() {
            continue;
        }
        let written = [&files.scratch, &files.granted].iter().any(|set| set.contains(&to) || set.has_base_below(&to))
            || files.is_on_the_way(&to)
            || !files.planned.actions(&to).is_empty();
        if written {
            let copied = tool::find("cp", &real.root).and_then(|cp| {
                Command::new(cp).env_clear().args(["-a", "--reflink=auto", "--"]).args([&from, &to]).status()
            });
            copied
                .and_then(|status| status.success().then_some(()).ok_or(std::io::Error::other(status.to_string())))
                .at("copy", &from)?;
        } else {
            symlink(&from, &to).at("link", &to)?;
            // `name/` in .gitignore does not match a link.
            excludes += &format!("/{}\n", Pattern::escape(&relative.to_string_lossy()));
        }
        brought.push(relative);
    }
    let file = copy.git_dir.join("info/exclude");
    fs::write(&file, [fs::read(&file).at("read", &file)?, excludes.into_bytes()].concat()).at("write", &file)
}

pub fn discard(project: &Project, run: &RunFolder) {
    for folder in [project.store.checkout_folder(run), run.path.join("preview-undo")] {
        let _ = remove_tree(&folder).at("remove", &folder).inspect_err(|error| say(&error.problem));
    }
}
