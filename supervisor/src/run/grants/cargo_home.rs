//! cargo builds a dependency again if its source has another path. So a run that has nothing to add to the user's cargo
//! folder builds from it where it is, read-only, and shares its `target/` with a bare build. Any other run's
//! output gets names of its own there, so that neither build replaces the other's.

use super::crate_servers::CrateServers;
use crate::state::names_in;
use policy::plan::Plan;
use policy::scope::{Reads, entries};
use policy::widening::Places;
use sandbox_profiles::profile::Machine;
use std::path::{Path, PathBuf};
use undo::handle::read_plain;

const MOST_LOCK_BYTES: usize = 16 << 20;
/// Anything else in planlock's cargo folder is some tool's own data, which the user's may lack.
const USUAL: [&str; 3] = ["registry", "config.toml", "bin"];

/// Sets `${cargo_home}`, and `${cargo_label}` if the output must be kept apart. `own` is planlock's folder. `whole` is
/// the plan and whether a person attends, unless steps are expected to gain hosts.
pub fn choose(machine: &mut Machine, own: PathBuf, whole: Option<(&Plan, bool)>, places: &Places) {
    let shared: Option<PathBuf> = whole.and_then(|whole| shared(machine, &own, whole, places));
    let label: Option<PathBuf> = (shared.is_none() && is_built_from(machine)).then(|| "planlock".into());
    machine.lists.insert("cargo_label", Vec::from_iter(label));
    machine.places.insert("cargo_home", shared.unwrap_or(own));
}

/// The user's folder, if this plan can do all there that it could in `own`.
fn shared(machine: &Machine, own: &Path, (plan, is_attended): (&Plan, bool), places: &Places) -> Option<PathBuf> {
    let home: PathBuf = machine.paths("${CARGO_HOME:-~/.cargo}").pop().filter(|it| !machine.steps_may_write(it))?;
    // Its settings must be served without their secrets.
    let is_watched: bool = plan.scope.reads != Some(Reads::Block);
    let is_usual = |name: &String| name.starts_with('.') || USUAL.contains(&name.as_str());
    if !is_watched || !names_in(own).unwrap_or_default().iter().all(is_usual) {
        return None;
    }
    let locks: Vec<PathBuf> = locks(machine).collect();
    let texts: Vec<String> = locks.iter().map(|lock| text_of(lock)).collect();
    let may_change = |lock: &PathBuf| {
        plan.file_steps().any(|step| step.target.ends_with("Cargo.lock"))
            || entries(&plan.scope.write).iter().any(|entry| places.pattern(entry).with_contents().matches(lock))
    };
    // A new dependency could be a git repository on any host.
    if !entries(&plan.scope.network).is_empty()
        && (locks.iter().any(may_change)
            || CrateServers::new(machine, [&home, own], &texts).may_be_reached(&plan.scope))
    {
        return None;
    }
    let (registry, own) = (Registry::at(&home), Registry::at(own));
    let is_ready = |(lock, text): (&PathBuf, &String)| {
        // A crate that neither has is for another platform. Else the run stops, unless a person allows its download.
        let may_lack: bool = !is_attended || was_built_since(lock);
        let is_needless = |name: &str| may_lack && !registry.has(name) && !own.has(name);
        let is_ready = |name: String| registry.has_unpacked(&name) || is_needless(&name);
        !text.contains("source = \"git+")
            && crates_in(text).all(is_ready)
            && (!may_change(lock) || registry.is_unpacked())
    };
    (!locks.is_empty() && !registry.names.is_empty() && locks.iter().zip(&texts).all(is_ready)).then_some(home)
}

/// Whether a build compiles anything from cargo's folder. One that does not is the same with either folder.
fn is_built_from(machine: &Machine) -> bool {
    match Vec::from_iter(locks(machine)).as_slice() {
        [] => manifests(machine).any(|manifest| names_dependency(&text_of(manifest))),
        locks => locks.iter().any(|lock| text_of(lock).contains("\nsource = ")),
    }
}

/// `cargo new` leaves an empty table of them at the end.
fn names_dependency(manifest: &str) -> bool {
    manifest.split_once("dependencies").is_some_and(|(_, rest)| rest.contains('='))
}

fn manifests(machine: &Machine) -> impl Iterator<Item = &PathBuf> {
    machine.lists.get("markers").into_iter().flatten().filter(|file| file.ends_with("Cargo.toml"))
}

fn locks(machine: &Machine) -> impl Iterator<Item = PathBuf> {
    manifests(machine).map(|it| it.with_file_name("Cargo.lock")).filter(|it| it.exists())
}

fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&read_plain(file, MOST_LOCK_BYTES).ok().flatten().unwrap_or_default()).into_owned()
}

fn was_built_since(lock: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    ["target/debug/deps", "target/release/deps"].iter().any(|it| modified(&lock.with_file_name(it)) >= modified(lock))
}

struct Registry {
    folder: PathBuf,
    /// One for each server.
    names: Vec<String>,
}

impl Registry {
    fn at(home: &Path) -> Self {
        let folder: PathBuf = home.join("registry");
        Self { names: names_in(&folder.join("cache")).unwrap_or_default(), folder }
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|server| self.folder.join(format!("cache/{server}/{name}.crate")).exists())
    }

    fn has_unpacked(&self, name: &str) -> bool {
        self.names.iter().any(|server| self.folder.join(format!("src/{server}/{name}")).exists())
    }

    fn is_unpacked(&self) -> bool {
        let count =
            |kind: &str, server: &String| names_in(&self.folder.join(kind).join(server)).unwrap_or_default().len();
        self.names.iter().all(|server| count("src", server) >= count("cache", server))
    }
}

/// `NAME-VERSION` for each package of a registry. cargo writes those two keys first, on lines of their own.
fn crates_in(lock: &str) -> impl Iterator<Item = String> {
    let packages = lock.split("[[package]]").skip(1).filter(|package| package.contains("\nsource = "));
    packages.map(|package| Vec::from_iter(package.split('"').skip(1).step_by(2).take(2)).join("-"))
}
