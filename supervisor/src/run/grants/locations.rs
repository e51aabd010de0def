//! The folders of one run, and what a profile's entries mean in them.

use super::monorepo::{Members, markers};
use super::private::Private;
use super::real_tree::RealTree;
use super::system_paths::SystemPaths;
use crate::cache::Listings;
use crate::error::Result;
use crate::git::Repository;
use crate::project::Project;
use crate::state::Store;
use policy::pattern::Pattern;
use sandbox_profiles::profile::{Machine, Profile, installed};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Locations {
    /// Where the steps run: the workspace, or a preview's checkout.
    pub workdir: Project,
    /// The real workspace, during a preview.
    pub original: Option<Project>,
    /// Only during a preview.
    pub real_tree: Option<Arc<RealTree>>,
    /// During a preview, the objects that the checkout borrows.
    pub borrowed: Vec<PathBuf>,
    pub private: Private,
    pub machine: Machine,
    pub system_paths: Arc<SystemPaths>,
}

impl Locations {
    pub fn new(workdir: Project, project: &Project, private: Private) -> Result<Self> {
        let mut machine: Machine = machine(&workdir);
        let store: &Store = &workdir.store;
        // A repository of dotfiles holds the user's own links.
        let tree_of = |at: &Project| if at.home.starts_with(at.top()) { at.root.clone() } else { at.top().to_owned() };
        machine.written_by_steps =
            vec![tree_of(&workdir), tree_of(project), private.root.clone(), store.cache.clone(), store.data.clone()];
        machine.places.extend([
            ("home", private.home()),
            ("tmp", private.tmp()),
            ("cache", store.cache.join("tools")),
            ("cargo_home", store.cache.join("tools/cargo")),
            ("agent_homes", store.agent_homes()),
            ("sign_ins", store.sign_ins()),
        ]);
        machine.lists.insert("program_folders", machine.program_folders().into_owned());
        let mut listings = Listings::open(project.store.folder.join("listed-programs"), usize::MAX);
        machine.lists.insert("installed", installed(&machine, &mut listings));
        listings.save();
        let original = (workdir.root != project.root).then(|| project.clone());
        let source = original.as_ref().and_then(|real| real.repository.as_ref());
        Ok(Self {
            real_tree: source.map(|real| Arc::new(RealTree::new(&real.root, workdir.top()))),
            borrowed: source.map_or(Ok(Vec::new()), Repository::object_stores)?,
            original,
            workdir,
            private,
            machine,
            system_paths: Arc::default(),
        })
    }

    /// Finds the projects around the workspace. It does so once, so that no step has a say in them.
    pub fn survey(&mut self, profiles: &[Profile]) -> Result<()> {
        let lists = &mut self.machine.lists;
        if !lists.contains_key("markers") && profiles.iter().any(|profile| !profile.markers.is_empty()) {
            lists.insert("markers", markers(&self.workdir, profiles).into_iter().map(|(file, _)| file).collect());
        }
        if !lists.contains_key("members")
            && profiles.iter().flat_map(Profile::path_entries).any(|it| it == "${members}")
        {
            let Members { readable, listable } = Members::around(&self.workdir)?;
            lists.extend([("members", readable), ("member_folders", listable)]);
        }
        Ok(())
    }

    /// The real workspace, also in a preview.
    pub fn project(&self) -> &Project {
        self.original.as_ref().unwrap_or(&self.workdir)
    }

    /// In a preview, the real repository and its checkout.
    pub fn repositories(&self) -> Option<(&Repository, &Repository)> {
        self.original.as_ref()?.repository.as_ref().zip(self.workdir.repository.as_ref())
    }

    /// The toolchains' cache, which outlives the run.
    pub fn cache(&self) -> &Path {
        &self.machine.places["cache"]
    }

    /// In a preview, the checkout's counterpart of a pattern in the real tree.
    pub fn in_checkout(&self, pattern: &Pattern) -> Option<Pattern> {
        let inside = pattern.base.strip_prefix(self.original.as_ref()?.top()).ok()?;
        let mut moved = pattern.clone();
        moved.base = self.workdir.top().join(inside).components().collect();
        // A repository of dotfiles may hold planlock's cache, and so the checkout.
        (!pattern.base.starts_with(self.workdir.top())).then_some(moved)
    }

    /// A profile's entries as real paths. A link that a step could have made is not followed.
    pub fn patterns<'a>(&'a self, entries: &'a [String]) -> impl Iterator<Item = Pattern> + 'a {
        entries.iter().flat_map(move |entry| {
            self.machine.patterns(entry).into_iter().map(move |mut pattern| {
                // Anyone can leave a link in a parent folder such as /tmp. The others were real paths when the run began.
                if !["${above", "${below", "${member", "${installed}"].iter().any(|start| entry.starts_with(start))
                    && pattern.base.as_os_str() != self.workdir.root.as_os_str()
                    && let mut links = self.system_paths.way_to(&pattern.base)
                    && let Some(end) = links.pop()
                    && !links.iter().any(|link| self.machine.steps_may_write(link))
                {
                    pattern.base = end;
                }
                pattern
            })
        })
    }
}

/// What profiles know of this machine before a run has its folders.
pub fn machine(workdir: &Project) -> Machine {
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    let mut machine =
        Machine { environment, home: workdir.home.clone(), workspace: workdir.root.clone(), ..Machine::default() };
    if let Some(repository) = workdir.repository.clone() {
        machine.places.extend([("git_dir", repository.git_dir), ("git_common", repository.common_dir)]);
        // A repository of dotfiles must not open the whole home folder.
        if !workdir.home.starts_with(&repository.root) {
            machine.places.insert("repository", repository.root);
        }
    }
    machine
}
