//! The scratch checkout that a preview runs in.

use super::Run;
use crate::error::{Context, Error, Result};
use crate::git::{self, Repository};
use crate::state::{RunFolder, make_private};
use crate::terminal::say;
use crate::tool;
use crate::undo::remove_tree;
use crate::workspace::{Workspace, scopes_of};
use policy::pattern::Pattern;
use policy::scope::entries;
use policy::widening::Places;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

impl RunFolder {
    /// In the cache, since no scope can reach the state folder.
    pub fn checkout_folder(&self, workspace: &Workspace) -> PathBuf {
        workspace.store.cache.join("previews").join(format!("{}.{}", self.id, self.attempt))
    }
}

/// The workspace as it stands in `commit`. Unless it was kept from a parked run, also what git said as it made it.
pub fn checkout(workspace: &Workspace, run: &RunFolder, commit: &str) -> Result<(Workspace, Option<String>)> {
    let missing = || Error::usage("the preview's checkout is gone", "preview the plan again");
    let (real, folder) =
        (workspace.repository.as_ref().ok_or_else(missing)?, crate::paths::real(&run.checkout_folder(workspace)));
    let (root, is_new) =
        (folder.join(real.root.file_name().unwrap_or("checkout".as_ref())), !run.journal_file().exists());
    let make = || {
        remove_tree(&folder).at("remove", &folder)?;
        make_private(&folder)?;
        git::checkout::make(real, &root, commit, &workspace.home)
    };
    let said = is_new.then(make).transpose()?;
    let repository = Repository::at(&root, &real.program)
        .filter(|found| found.common_dir == root.join(".git"))
        .ok_or_else(missing)?;
    let inside =
        root.join(workspace.root.strip_prefix(&real.root).unwrap_or("".as_ref())).components().collect::<PathBuf>();
    if crate::paths::real(&inside) != inside {
        return Err(Error::usage(
            "in the commit, a link stands in the workspace's path",
            "commit the workspace's folder",
        ));
    }
    fs::create_dir_all(&inside).at("create", &inside)?;
    Ok((Workspace { root: inside, repository: Some(repository), ..workspace.clone() }, said))
}

impl Run<'_> {
    fn repositories(&self) -> Option<(Repository, Repository)> {
        self.workspace.repository.clone().zip(self.grants.site.repository.clone())
    }

    /// A relative entry means the same place in the checkout, or the real place if it leaves the repository.
    pub(super) fn move_to_checkout(&mut self, real_places: Places) -> Places {
        let mut places = Places { workspace: self.grants.site.root.clone(), ..real_places.clone() };
        let Some((real, copy)) = self.repositories() else { return places };
        self.grants.also_readable.extend([self.workspace.root.clone(), real.common_dir.join("objects")]);
        let plan = &self.document.plan;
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
    pub(super) fn bring_dependencies(&mut self) -> Result<()> {
        let Some((real, copy)) = self.repositories() else { return Ok(()) };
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
        let rules = self.grants.rules(&self.document.plan.scope)?;
        let files = &rules.files;
        let (mut brought, mut excludes) = (Vec::<PathBuf>::new(), String::from("\n"));
        for relative in git::paths_in(&ignored).chain(modules).map(|path| path.components().collect::<PathBuf>()) {
            let (from, to) = (real.root.join(&relative), copy.root.join(&relative));
            let holds_planlock =
                [&self.workspace.store.root, &self.workspace.store.cache].iter().any(|own| own.starts_with(&from));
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
            let written =
                [&files.scratch, &files.granted].iter().any(|set| set.contains(&to) || set.has_base_below(&to))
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

    pub(super) fn discard_checkout(&self) {
        for folder in [self.folder.checkout_folder(self.workspace), self.folder.path.join("preview-undo")] {
            let _ = remove_tree(&folder).at("remove", &folder).inspect_err(|error| say(&error.problem));
        }
    }
}
