//! A scope, its profiles and this machine, made into one step's rules.

mod folders;
mod hidden;
mod links;
mod protection;
mod scratch;

pub use protection::{Protected, by_name};

use super::private::{Private, furnish};
use crate::case::PROBE;
use crate::error::Result;
use crate::paths::way_to;
use crate::sandbox::Rules;
use crate::state::make_private;
use crate::workspace::{Settings, Workspace, scopes_of};
use policy::files::{FileRules, Planned, Probe};
use policy::network::NetworkRules;
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use policy::plan::Plan;
use policy::scope::{Scope, entries};
use policy::widening::Places;
use protection::{named_for, release_packages};
use sandbox_profiles::profile::{Catalog, Machine, Profile};
use scratch::Ignored;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Grants {
    /// Where the steps run: the workspace, or a preview's checkout.
    pub site: Workspace,
    pub machine: Machine,
    pub path_folders: Vec<(PathBuf, PathBuf)>,
    pub private: Private,
    pub catalog: Catalog,
    /// Readable whatever the scope says: planlock itself, a wrapped program, the real tree behind a preview.
    pub also_readable: Vec<PathBuf>,
    /// The real workspace, during a preview.
    pub original: Option<Workspace>,
    pub also_protected: Vec<Pattern>,
    places: Places,
    /// The plan's profiles, `base` first.
    profiles: Vec<Profile>,
    planned: Arc<Planned>,
    protected: Protected,
    pub ignored: Ignored,
    /// For the reviewer: programs of git's that are left unprotected.
    pub warnings: BTreeSet<String>,
    stand_ins: HashMap<String, HashMap<PathBuf, String>>,
    /// Scratch folders that planlock made, each with whether the plan asked for it.
    made: Vec<(PathBuf, bool)>,
    latest: Option<(Scope, Arc<Rules>)>,
}

fn machine(site: &Workspace) -> Machine {
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    let mut machine =
        Machine { environment, home: site.home.clone(), workspace: site.root.clone(), ..Machine::default() };
    if let Some(repository) = site.repository.clone() {
        machine.places.extend([("git_dir", repository.git_dir), ("git_common", repository.common_dir)]);
        // A repository of dotfiles must not open the whole home folder.
        if !site.home.starts_with(&repository.root) {
            machine.places.insert("repository", repository.root);
        }
    }
    machine
}

impl Grants {
    pub fn new(site: Workspace, workspace: &Workspace, settings: &Settings, helper: Option<&Path>) -> Result<Self> {
        let (private, mut machine) = (Private::new(helper)?, machine(&site));
        // A repository of dotfiles holds the user's own links.
        let tree_of =
            |at: &Workspace| if at.home.starts_with(at.top()) { at.root.clone() } else { at.top().to_owned() };
        machine.written_by_steps =
            vec![tree_of(&site), tree_of(workspace), private.root.clone(), site.store.cache.clone()];
        machine.places.extend([
            ("home", private.home()),
            ("tmp", private.tmp()),
            ("cache", site.store.cache.join("tools")),
        ]);
        let top = site.top();
        let named = settings.config.protect.iter().map(|entry| Pattern::parse(entry, top, &site.home).with_contents());
        Ok(Self {
            also_protected: named
                .chain([Pattern::literal(site.profiles_folder())])
                .chain(helper.map(Pattern::literal))
                .collect(),
            original: (site.root != workspace.root).then(|| workspace.clone()),
            path_folders: super::environment::path_folders(&machine),
            site,
            machine,
            private,
            catalog: settings.catalog.clone(),
            also_readable: helper.map(Path::to_owned).into_iter().collect(),
            places: Places::default(),
            profiles: Vec::new(),
            planned: Arc::default(),
            protected: Protected::default(),
            ignored: Ignored::default(),
            warnings: BTreeSet::new(),
            stand_ins: HashMap::new(),
            made: Vec::new(),
            latest: None,
        })
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    pub fn make_readable(&mut self, file: PathBuf) {
        if !self.latest.as_ref().is_some_and(|(_, rules)| rules.files.readable.contains(&file)) {
            self.latest = None;
        }
        self.also_readable.push(file);
    }

    /// Takes on a version of the plan. No folder becomes scratch space if this run may have `steered` what git ignores.
    pub fn adopt(&mut self, plan: &Plan, places: Places, steered: bool) -> Result<()> {
        self.profiles = self.catalog.select(entries(&plan.scope.profiles))?;
        (self.places, self.planned, self.latest) = (places, Arc::new(Planned::new(plan, &self.site.root)), None);
        let writes: Vec<Pattern> =
            scopes_of(plan).into_iter().flat_map(|scope| self.writes(scope, &self.profiles)).collect();
        // Where nothing is writable, nothing needs protecting, and git need not be asked.
        if writes.is_empty() && self.planned.is_empty() {
            return Ok(());
        }
        let mut others: Vec<Pattern> = self
            .also_protected
            .iter()
            .cloned()
            .chain(self.original.iter().map(|real| Pattern::literal(&real.root)))
            .collect();
        let (site, by_profiles) = (&self.site, self.writes(&Scope::default(), &self.profiles));
        // Each waits for git.
        let (named, ignored) = std::thread::scope(|scope| {
            let ignored = (!steered).then(|| scope.spawn(|| Ignored::among(site, &writes, &by_profiles)));
            let named = named_for(site);
            (named, ignored.map(|asked| asked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
        });
        if let Some(ignored) = ignored {
            self.ignored = ignored?;
        }
        let holds_packages =
            |own: &&Pattern| self.ignored.folders.contains(&own.base) || (own.is_glob() && own.names_folder);
        let packages: PathSet = by_profiles.iter().filter(holds_packages).cloned().collect();
        let is_installed = |inside: &Path| packages.contains(&site.top().join(inside));
        let mut named = named?;
        self.warnings = release_packages(&mut named, is_installed, site.top());
        // What the real repository's settings run is not in a checkout's, and a merge would put it in place.
        if let Some(real) = &self.original {
            let mut named = named_for(real)?;
            release_packages(&mut named, is_installed, real.top());
            let own = Protected::new(named, Vec::new(), real.top(), real.repository.as_ref())?;
            others.extend(own.paths.patterns().into_iter().filter_map(|pattern| self.in_checkout(pattern)));
        }
        self.protected = Protected::new(named, others, site.top(), site.repository.as_ref())?;
        Ok(())
    }

    /// Fills the private home and the cache. No step may be running.
    pub fn furnish(&mut self) -> Result<()> {
        let cache = &self.machine.places["cache"];
        for profile in self.profiles.iter().skip(1) {
            make_private(cache)?;
            self.stand_ins.insert(
                profile.name.clone(),
                furnish(profile, &self.machine, &self.site, &[&self.private.home(), &self.private.tmp(), cache])?,
            );
        }
        self.latest = None;
        Ok(())
    }

    pub fn profiles_of(&self, scope: &Scope) -> Result<Cow<'_, [Profile]>> {
        let named = entries(&scope.profiles);
        let is_used = |name| self.profiles.iter().any(|user| named.contains(&user.name) && user.uses.contains(name));
        let all_named = self.profiles.iter().skip(1).all(|it| named.contains(&it.name) || is_used(&it.name));
        Ok(if all_named { Cow::Borrowed(&self.profiles) } else { self.catalog.select(named)?.into() })
    }

    pub fn rules(&mut self, scope: &Scope) -> Result<Arc<Rules>> {
        if let Some((_, rules)) = self.latest.as_ref().filter(|(known, _)| known == scope) {
            return Ok(rules.clone());
        }
        let profiles = self.profiles_of(scope)?;
        let stand_ins =
            profiles.iter().filter_map(|profile| self.stand_ins.get(&profile.name)).flat_map(HashMap::clone).collect();
        let (files, network) = (self.file_rules(scope, &profiles)?, NetworkRules::new(scope, &self.places));
        let rules = Arc::new(Rules {
            files,
            network,
            limits: scope.limits.unwrap_or_default(),
            stand_ins,
            private_tmp: self.private.tmp(),
        });
        Ok(self.latest.insert((scope.clone(), rules)).1.clone())
    }

    pub fn file_rules(&self, scope: &Scope, profiles: &[Profile]) -> Result<FileRules> {
        let each = |pick: fn(&Profile) -> &[sandbox_profiles::profile::Paths]| {
            profiles.iter().flat_map(pick).flat_map(|entry| self.patterns(&entry.paths)).map(Pattern::with_contents)
        };
        let given = self.also_readable.iter().chain([&self.site.root]).map(Pattern::literal);
        let probes = profiles.iter().flat_map(|profile| {
            profile.probe.iter().map(|probe| Probe {
                on: probe.on,
                paths: self.patterns(&probe.paths).collect(),
                profile: profile.name.clone(),
            })
        });
        // The folder with the link to planlock is on PATH, and some tools list each of those.
        let on_path = [self.private.root.clone()];
        let mut files = FileRules {
            places: self.places.clone(),
            reads: scope.reads.unwrap_or_default(),
            readable: given.chain(self.places.trees(&scope.read)).chain(each(|profile| &profile.read)).collect(),
            listable: each(|profile| &profile.list).map(|pattern| pattern.base).chain(on_path).collect(),
            hidden: PathSet::denying(PROBE),
            sealed: PathSet::denying(PROBE).with(self.site.sealed_paths().into_iter().map(Pattern::literal)),
            protected: self.protected.paths.clone(),
            reasons: self.protected.reasons.clone(),
            by_name: by_name(&self.site),
            planned: self.planned.clone(),
            probes: probes.collect(),
            ..FileRules::default()
        };
        let roots = [Some(&self.site.root), self.original.as_ref().map(|real| &real.root)].into_iter().flatten();
        let as_spelt = roots.flat_map(|root| {
            entries(&scope.hide).iter().map(move |entry| Pattern::parse(entry, root, &self.site.home).with_contents())
        });
        for pattern in as_spelt.chain(self.places.trees(&scope.hide)).chain(each(|profile| &profile.hide)) {
            hidden::hide(&mut files, pattern)?;
        }
        let copies: Vec<Pattern> =
            files.hidden.patterns().into_iter().filter_map(|real| self.in_checkout(real)).collect();
        copies.into_iter().try_for_each(|pattern| hidden::hide(&mut files, pattern))?;
        let cache = (profiles.len() > 1).then(|| self.machine.places["cache"].clone());
        files.scratch.extend([self.private.home(), self.private.tmp()].into_iter().chain(cache).map(Pattern::literal));
        for pattern in self.writes(scope, profiles) {
            let is_file = !pattern.is_glob() && !pattern.base.is_dir() && !pattern.names_folder;
            if is_file {
                files.granted_file_folders.extend(pattern.base.parent().map(Path::to_owned));
            }
            if !is_file && !pattern.is_glob() && self.is_scratch(&pattern.base, &files) {
                files.scratch.insert(pattern)
            } else {
                files.granted.insert(pattern)
            }
        }
        Ok(files)
    }

    /// In a preview, the checkout's counterpart of a pattern in the real tree.
    fn in_checkout(&self, pattern: &Pattern) -> Option<Pattern> {
        let inside = pattern.base.strip_prefix(self.original.as_ref()?.top()).ok()?;
        let mut moved = pattern.clone();
        moved.base = self.site.top().join(inside).components().collect();
        // A repository of dotfiles may hold planlock's cache, and so the checkout.
        (!pattern.base.starts_with(self.site.top())).then_some(moved)
    }

    fn is_scratch(&self, folder: &Path, files: &FileRules) -> bool {
        let (repository, tracked_tree) = (self.site.repository.as_ref(), self.site.top());
        let special =
            ["/dev", "/proc", "/sys"].iter().any(|root| folder.starts_with(root)) && !folder.starts_with("/dev/shm");
        let needs_broker = special
            || files.shelters(folder)
            || files.is_protected(folder, false)
            || files.by_name.is_in_git_folder(&self.site.root, folder)
            || tracked_tree.starts_with(folder)
            || repository.is_some_and(|repository| repository.holds_metadata(folder));
        !needs_broker && (!folder.starts_with(tracked_tree) || self.ignored.folders.contains(folder))
    }

    fn writes(&self, scope: &Scope, profiles: &[Profile]) -> Vec<Pattern> {
        let by_profiles =
            profiles.iter().flat_map(|profile| &profile.write).flat_map(|write| self.patterns(&write.paths));
        entries(&scope.write).iter().map(|entry| self.places.pattern(entry)).chain(by_profiles).collect()
    }

    /// A profile's entries as real paths. A link that a step could have made is not followed.
    pub fn patterns<'a>(&'a self, entries: &'a [String]) -> impl Iterator<Item = Pattern> + 'a {
        entries.iter().flat_map(move |entry| {
            self.machine.patterns(entry).into_iter().map(move |mut pattern| {
                // Anyone can leave a link in a parent folder such as /tmp.
                if !entry.starts_with("${above}")
                    && let Some((end, links)) = way_to(&pattern.base).split_last()
                    && !links.iter().any(|link| self.machine.steps_may_write(link))
                {
                    pattern.base.clone_from(end);
                }
                pattern
            })
        })
    }
}
