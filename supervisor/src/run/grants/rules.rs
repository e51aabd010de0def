//! The rules that a scope and its profiles give.

use super::cargo;
use super::certificates;
use super::environment::Environment;
use super::hidden;
use super::home::Passwd;
use super::late_protection::OnDemand;
use super::locations::Locations;
use super::private::populate;
use super::protection::{Protected, Standing, by_name};
use super::scratch::Ignored;
use super::trust::Trust;
use crate::error::Result;
use crate::git::base_tree::BaseTree;
use crate::paths::real;
use crate::places::scopes_of;
use crate::plan_file::PlanFile;
use crate::sealed;
use crate::settings::Settings;
use crate::state::make_private;
use egress::Keyring;
use policy::files::{Disposable, FileRules, Planned, Probe, temporary};
use policy::network::{HttpRules, NetworkRules};
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use policy::plan::Plan;
use policy::scope::{Reads, Scope, entries};
use policy::widening::Places;
use sandbox::case::PROBE;
use sandbox::{ReadObserver, Rules};
use sandbox_profiles::profile::{Catalog, Profile};
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The files outside the checkout that the repository's settings include, as a step's git is to read them.
#[derive(Default)]
pub struct Included {
    pub texts: HashMap<PathBuf, String>,
    /// Such as those in which a CI runner keeps its token.
    pub with_credentials: Vec<PathBuf>,
}

pub struct Grants {
    pub locations: Locations,
    pub catalog: Catalog,
    pub keyring: Arc<Keyring>,
    /// Absent unless a host has a secret or a rule, so that other runs start no slower.
    pub trust: Option<Trust>,
    pub ignored: Ignored,
    /// For the reviewer: programs of git's that are left unprotected.
    pub warnings: BTreeSet<String>,
    /// Between an agent's tasks, no profile opens the repository's own folder.
    pub locks_repository: bool,
    /// For the first version of the plan, from a thread that has begun to find it.
    pub found_ahead: Option<Arc<Standing>>,
    /// In a session, the scratch space that it began with. The wall cannot take a grant back, so no task adds to it.
    only_scratch: Option<PathSet>,
    /// Readable whatever the scope says: planlock itself, a wrapped program, the real tree behind a preview.
    also_readable: Vec<PathBuf>,
    also_protected: Vec<Pattern>,
    places: Places,
    plan_scope: Scope,
    ceilings: Vec<Scope>,
    /// The plan's profiles, `base` first.
    profiles: Vec<Profile>,
    planned: Arc<Planned>,
    disposable: Disposable,
    protected: Protected,
    /// By profile, each settings file with the text that is served in its place.
    sanitized_files: HashMap<String, HashMap<PathBuf, String>>,
    included: Included,
    /// Most steps share one scope, so its rules are kept.
    latest: RefCell<Option<(Scope, Arc<Rules>)>>,
}

impl Grants {
    pub fn new(
        locations: Locations,
        keyring: Arc<Keyring>,
        settings: &Settings,
        helper: Option<&Path>,
        plan_file: Option<&PlanFile>,
    ) -> Self {
        let (workdir, project) = (&locations.workdir, locations.project());
        let plan_files = plan_file.into_iter().flat_map(|file| {
            let own: PathBuf =
                file.path.strip_prefix(&project.root).map_or(file.path.clone(), |inside| workdir.root.join(inside));
            [own.with_added_extension("sig"), own]
        });
        let helper: Option<PathBuf> = helper.map(Path::to_owned);
        let signers: Option<PathBuf> = project.trust.signers.as_deref().map(real);
        let own_files = [workdir.profiles_folder()].into_iter().chain(helper.clone()).chain(signers).chain(plan_files);
        let named = settings
            .config
            .protect
            .iter()
            .map(|entry| Pattern::parse(entry, workdir.top(), &workdir.home).with_contents());
        let real_tree = locations.original.iter().map(|real| &real.root).chain(&locations.borrowed).cloned();
        Self {
            also_protected: named.chain(own_files.map(Pattern::literal)).collect(),
            also_readable: helper.into_iter().chain(real_tree).collect(),
            catalog: settings.catalog.on(&locations.machine),
            locations,
            keyring,
            trust: None,
            plan_scope: Scope::default(),
            ceilings: settings.configs().map(|config| config.ceiling.clone()).collect(),
            included: Included::default(),
            places: Places::default(),
            profiles: Vec::new(),
            planned: Arc::default(),
            disposable: Disposable::default(),
            protected: Protected::default(),
            ignored: Ignored::default(),
            warnings: BTreeSet::new(),
            locks_repository: false,
            found_ahead: None,
            only_scratch: None,
            sanitized_files: HashMap::new(),
            latest: RefCell::default(),
        }
    }

    /// What this commit ignores may be a by-product.
    pub fn start_from(&mut self, commit: Option<String>) {
        let base = self.locations.workdir.repository.clone().zip(commit);
        self.disposable.base = base.map(|(repository, commit)| Arc::new(BaseTree::new(repository, commit)) as _);
    }

    pub fn begin_session(&mut self, scratch: PathSet) {
        (self.only_scratch, *self.latest.get_mut()) = (Some(scratch), None);
    }

    pub fn serve_included(&mut self, included: Included) {
        if !included.texts.is_empty() {
            (self.included, *self.latest.get_mut()) = (included, None);
        }
    }

    /// For when the process is about to exit. Freeing these piece by piece is a twentieth of a short run.
    pub fn leave_to_exit(&mut self) {
        let files: Option<&FileRules> = self.latest.get_mut().as_ref().map(|(_, rules)| &rules.files);
        // A copy of a set keeps all its parts alive.
        std::mem::forget(files.map(|files| [files.readable.clone(), files.hidden.clone()]));
        std::mem::forget((std::mem::take(&mut self.protected), std::mem::take(&mut self.profiles)));
    }

    pub fn environment(&self) -> Environment<'_> {
        Environment { locations: &self.locations }
    }

    pub fn places(&self) -> &Places {
        &self.places
    }

    pub fn make_readable(&mut self, file: PathBuf) {
        if !self.latest.get_mut().as_ref().is_some_and(|(_, rules)| rules.files.readable.contains(&file)) {
            self.latest.take();
        }
        self.also_readable.push(file);
    }

    /// Takes on a version of the plan. No folder becomes scratch space once a step may have changed what git ignores.
    pub fn adopt(&mut self, plan: &Plan, places: Places, ignores_changed: bool) -> Result<()> {
        self.profiles = self.catalog.select(entries(&plan.scope.profiles))?;
        self.locations.survey(&self.profiles)?;
        self.plan_scope = plan.scope.clone();
        (self.places, self.planned, *self.latest.get_mut()) =
            (places, Arc::new(Planned::new(plan, &self.locations.workdir.root)), None);
        let writes: Vec<Pattern> =
            scopes_of(plan).into_iter().flat_map(|scope| self.writes(scope, &self.profiles)).collect();
        // Where nothing is granted, git need not be asked yet.
        let grants_nothing =
            writes.is_empty() && self.planned.is_empty() && self.caches(&self.profiles).next().is_none();
        (self.disposable.late_protection, self.protected) = (None, Protected::default());
        let found_ahead: Option<Arc<Standing>> = self.found_ahead.take();
        if grants_nothing && self.locations.original.is_none() {
            let later = OnDemand::new(self.locations.workdir.clone(), self.also_protected.clone());
            self.disposable.late_protection = Some(Arc::new(later));
            return Ok(());
        }
        let mut others: Vec<Pattern> = self
            .also_protected
            .iter()
            .cloned()
            .chain(self.locations.original.iter().map(|real| Pattern::literal(&real.root)))
            .collect();
        let (workdir, by_profiles) = (&self.locations.workdir, self.writes(&Scope::default(), &self.profiles));
        if !ignores_changed {
            self.ignored = Ignored::among(workdir, &writes, &by_profiles)?;
        }
        let holds_packages =
            |own: &&Pattern| self.ignored.folders.contains(&own.base) || (own.is_glob() && own.names_folder);
        let packages: PathSet = by_profiles.iter().filter(holds_packages).cloned().collect();
        let is_installed = |inside: &Path| packages.contains(&workdir.top().join(inside));
        let standing: Arc<Standing> = found_ahead.unwrap_or_else(|| Standing::of(workdir).into());
        let (protected, warnings) = standing.but_packages(is_installed)?;
        // What the real repository's settings run is not in a checkout's, and a merge would put it in place.
        if let Some(real) = &self.locations.original {
            let (own, _) = Standing::of(real).but_packages(is_installed)?;
            let moved = own.paths.patterns().into_iter().filter_map(|pattern| self.locations.in_checkout(pattern));
            // In a linked worktree `.git` is a protected file. The checkout's is a folder, with its own protected paths.
            others.extend(moved.filter(|pattern| pattern.base != workdir.top().join(".git")));
        }
        (self.protected, self.warnings) = (protected.with(others), warnings);
        Ok(())
    }

    /// Fills the private home and the cache. No step may be running. `whole` is the plan and whether a person attends,
    /// unless steps are expected to gain hosts.
    pub fn populate_private_folders(&mut self, whole: Option<(&Plan, bool)>) -> Result<()> {
        if self.profiles.iter().any(|profile| profile.name == "rust") {
            let own: PathBuf = self.locations.cache().join("cargo");
            cargo::choose_home(&mut self.locations.machine, own, whole, &self.places);
        }
        let Locations { workdir, private, machine, .. } = &self.locations;
        let cache: &Path = self.locations.cache();
        if self.profiles.len() > 1 {
            make_private(cache)?;
        }
        for profile in &self.profiles {
            self.sanitized_files
                .insert(profile.name.clone(), populate(profile, (machine, &self.keyring), workdir, (private, cache))?);
        }
        self.latest.take();
        Ok(())
    }

    /// Makes the run's authority, once the private folders are filled. `of_git` are files that git's settings name.
    pub fn make_trust(&mut self, of_git: &[PathBuf], is_learning: bool) -> Result<()> {
        let served = self.sanitized_files.values().flatten().filter(|(_, text)| text.starts_with(certificates::BEGIN));
        let in_settings: Vec<PathBuf> = served.map(|(file, _)| file).chain(of_git).cloned().collect();
        let trust = Trust::new(&self.locations, self.keyring.clone(), &in_settings, is_learning)?;
        self.make_readable(trust.bundle.clone());
        self.trust = Some(trust);
        Ok(())
    }

    pub fn profiles_of(&self, scope: &Scope) -> Result<Cow<'_, [Profile]>> {
        let named = entries(&scope.profiles);
        let is_used = |name| self.profiles.iter().any(|user| named.contains(&user.name) && user.uses.contains(name));
        let all_named = self.profiles.iter().skip(1).all(|it| named.contains(&it.name) || is_used(&it.name));
        Ok(if all_named { Cow::Borrowed(&self.profiles) } else { self.catalog.select(named)?.into() })
    }

    pub fn rules(&self, scope: &Scope) -> Result<Arc<Rules>> {
        if let Some((_, rules)) = self.latest.borrow().as_ref().filter(|(known, _)| known == scope) {
            return Ok(rules.clone());
        }
        let profiles = self.profiles_of(scope)?;
        let sanitized_files = profiles
            .iter()
            .filter_map(|profile| self.sanitized_files.get(&profile.name))
            .chain([&self.included.texts])
            .flat_map(HashMap::clone)
            .collect();
        let rules = Arc::new(Rules {
            files: self.file_rules(scope, &profiles)?,
            network: Arc::new(self.network_rules(scope, &profiles)),
            limits: scope.limits.unwrap_or_default(),
            sanitized_files,
            holds_credentials: self.included.with_credentials.clone(),
            read_observer: self.locations.real_tree.clone().map(|tree| tree as Arc<dyn ReadObserver>),
            trust_stores: self.trust.as_ref().map(|trust| trust.stores.clone()),
            private_tmp: self.locations.private.tmp(),
            passwd: Some(Arc::new(Passwd { home: self.locations.private.home() })),
            homes_for_spares: [self.locations.workdir.store.folder.clone()]
                .into_iter()
                .chain(self.locations.workdir.repository.as_ref().map(|own| own.git_dir.clone()))
                .collect(),
        });
        self.latest.replace(Some((scope.clone(), rules.clone())));
        Ok(rules)
    }

    pub fn network_rules(&self, scope: &Scope, profiles: &[Profile]) -> NetworkRules {
        let mut rules = NetworkRules::new(scope, &self.places);
        rules.http = Arc::new(self.ceilings.iter().fold(HttpRules::new(scope, &self.plan_scope), HttpRules::under));
        for profile in profiles {
            let hosts = profile.unreachable.iter().flat_map(|entry| &entry.hosts);
            hosts.for_each(|host| rules.add_unreachable(host, &profile.name));
        }
        rules
    }

    pub fn file_rules(&self, scope: &Scope, profiles: &[Profile]) -> Result<FileRules> {
        let Locations { workdir, original, private, .. } = &self.locations;
        let each = |pick: fn(&Profile) -> &[sandbox_profiles::profile::Paths]| {
            profiles
                .iter()
                .flat_map(pick)
                .flat_map(|entry| self.locations.patterns(&entry.paths))
                .map(Pattern::with_contents)
        };
        let given = self.also_readable.iter().chain([&workdir.root]).map(Pattern::literal);
        let probes = profiles.iter().flat_map(|profile| {
            profile.probe.iter().map(|probe| Probe {
                on: probe.on,
                paths: self.locations.patterns(&probe.paths).collect(),
                profile: profile.name.clone(),
            })
        });
        // The folder with the link to planlock is on PATH, and some tools list each of those.
        let on_path = [private.root.clone()];
        let mut files = FileRules {
            places: self.places.clone(),
            reads: match scope.reads.unwrap_or_default() {
                // A preview must see each read of the real tree.
                Reads::Block if original.is_some() => Reads::Note,
                reads => reads,
            },
            borrowed: self.locations.borrowed.iter().map(Pattern::literal).collect(),
            readable: given.chain(self.places.trees(&scope.read)).chain(each(|profile| &profile.read)).collect(),
            listable: each(|profile| &profile.list).map(|pattern| pattern.base).chain(on_path).collect(),
            hidden: PathSet::denying(PROBE),
            masked: PathSet::denying(PROBE),
            caches: self.caches(profiles).collect(),
            disposable: Disposable { listed: each(|profile| &profile.temporary).collect(), ..self.disposable.clone() },
            rewritten: each(|profile| &profile.rewritten).collect(),
            temporary_folders: temporary::FOLDERS.iter().map(|folder| real(folder.as_ref())).collect(),
            sealed: PathSet::denying(PROBE).with(sealed::paths(workdir).into_iter().map(Pattern::literal)),
            protected: self.protected.paths.clone(),
            reasons: self.protected.reasons.clone(),
            by_name: by_name(workdir),
            planned: self.planned.clone(),
            probes: probes.collect(),
            judges_lasting_names_at_once: self.only_scratch.is_some(),
            ..FileRules::default()
        };
        self.make_holes(&mut files, |files| &mut files.hidden, &scope.hide, each(|profile| &profile.hide).collect())?;
        self.make_holes(
            &mut files,
            |files| &mut files.masked,
            &scope.mask,
            self.included.with_credentials.iter().map(Pattern::literal).collect(),
        )?;
        let cache = (profiles.len() > 1).then(|| self.locations.cache().to_owned());
        files.scratch.extend([private.home(), private.tmp()].into_iter().chain(cache).map(Pattern::literal));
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

    /// An entry holds as it is spelt and where it leads, in the real tree and in a preview's checkout.
    fn make_holes(
        &self,
        files: &mut FileRules,
        holes: hidden::Holes,
        list: &Option<Vec<String>>,
        by_profiles: Vec<Pattern>,
    ) -> Result<()> {
        let Locations { workdir, original, .. } = &self.locations;
        let roots = [Some(&workdir.root), original.as_ref().map(|real| &real.root)].into_iter().flatten();
        let as_spelt = roots.flat_map(|root| {
            entries(list).iter().map(move |entry| Pattern::parse(entry, root, &workdir.home).with_contents())
        });
        for pattern in as_spelt.chain(self.places.trees(list)).chain(by_profiles) {
            hidden::add(files, holes, pattern)?;
        }
        let copies: Vec<Pattern> =
            holes(files).patterns().into_iter().filter_map(|real| self.locations.in_checkout(real)).collect();
        copies.into_iter().try_for_each(|pattern| hidden::add(files, holes, pattern))
    }

    fn caches<'a>(&'a self, profiles: &'a [Profile]) -> impl Iterator<Item = Pattern> + 'a {
        profiles.iter().flat_map(|profile| &profile.cache).flat_map(|cache| self.locations.patterns(&cache.paths))
    }

    fn is_scratch(&self, folder: &Path, files: &FileRules) -> bool {
        let (repository, tracked_tree) = (self.locations.workdir.repository.as_ref(), self.locations.workdir.top());
        // Also where the workspace is the home folder.
        if folder.starts_with(&self.locations.workdir.store.data) {
            return self.only_scratch.as_ref().is_none_or(|first| first.contains(folder));
        }
        let special =
            ["/dev", "/proc", "/sys"].iter().any(|root| folder.starts_with(root)) && !folder.starts_with("/dev/shm");
        let needs_broker = special
            || files.shelters(folder)
            || files.is_protected(folder, false)
            || files.by_name.is_in_git_folder(&self.locations.workdir.root, folder)
            || tracked_tree.starts_with(folder)
            || repository.is_some_and(|repository| repository.holds_metadata(folder));
        let is_late: bool = self.only_scratch.as_ref().is_some_and(|first| !first.contains(folder));
        !needs_broker && !is_late && (!folder.starts_with(tracked_tree) || self.ignored.folders.contains(folder))
    }

    fn writes(&self, scope: &Scope, profiles: &[Profile]) -> Vec<Pattern> {
        let by_profiles =
            profiles.iter().flat_map(|profile| &profile.write).flat_map(|write| self.locations.patterns(&write.paths));
        let locked = self.locations.workdir.repository.as_ref().filter(|_| self.locks_repository);
        let by_profiles = by_profiles.filter(|pattern| !locked.is_some_and(|own| own.holds_metadata(&pattern.base)));
        // A file among these would let a step make any temporary name beside it.
        let caches = self.caches(profiles).filter(|cache| cache.names_folder);
        // `**/__pycache__/` would let a step make a reference.
        let by_profiles = by_profiles.chain(caches).map(Pattern::outside_git);
        entries(&scope.write).iter().map(|entry| self.places.pattern(entry)).chain(by_profiles).collect()
    }
}
