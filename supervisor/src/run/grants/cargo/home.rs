//! cargo builds a dependency again if its source has another path. So a run that has nothing to add to the user's cargo
//! folder builds from it where it is, read-only, and shares its `target/` with a bare build. Any other run's
//! output gets names of its own there, so that neither build replaces the other's.

use super::files::{Lock, settings_in, text_of};
use super::labels;
use super::servers::CrateServers;
use crate::paths::real;
use crate::state::names_in;
use policy::plan::Plan;
use policy::scope::{Reads, entries};
use policy::widening::Places;
use sandbox_profiles::profile::Machine;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const SHORT_ID: usize = 7;
/// Anything else in planlock's cargo folder is some tool's own data, which the user's may lack.
const USUAL: [&str; 4] = ["registry", "git", "config.toml", "bin"];

/// Sets `${cargo_home}`, `${cargo_git}`, and the labels if the output must be kept apart. `own` is planlock's folder.
/// `whole` is the plan and whether a person attends, unless steps are expected to gain hosts.
pub fn choose_home(machine: &mut Machine, own: PathBuf, whole: Option<(&Plan, bool)>, places: &Places) {
    let locks: Vec<Lock> = manifests(machine).filter_map(|manifest| Lock::beside(manifest)).collect();
    let shared: Option<Shared> = whole.and_then(|whole| shared(machine, &own, &locks, whole, places));
    let labels = labels::of(machine, shared.is_none() && is_built_from(machine, &locks));
    let Shared { home, repositories } = shared.unwrap_or(Shared { home: own, repositories: Vec::new() });
    machine.lists.extend(labels.into_iter().chain([("cargo_git", repositories)]));
    machine.places.insert("cargo_home", home);
}

struct Shared {
    home: PathBuf,
    /// Its folders for the workspace's git dependencies.
    repositories: Vec<PathBuf>,
}

/// The user's folder, if this plan can do all there that it could in `own`.
fn shared(
    machine: &Machine,
    own: &Path,
    locks: &[Lock],
    (plan, is_attended): (&Plan, bool),
    places: &Places,
) -> Option<Shared> {
    let home: PathBuf = machine.paths("${CARGO_HOME:-~/.cargo}").pop().filter(|it| !machine.steps_may_write(it))?;
    // Its settings must be served without their secrets. Those in a parent folder always have reads watched.
    let is_above = |file: &PathBuf| machine.workspace.ancestors().any(|it| it.join(".cargo/config.toml") == real(file));
    let can_be_served: bool =
        plan.scope.reads != Some(Reads::Block) || settings_in(&home).iter().all(|it| !it.exists() || is_above(it));
    let is_usual = |name: &String| name.starts_with('.') || USUAL.contains(&name.as_str());
    if locks.is_empty() || !can_be_served || !names_in(own).unwrap_or_default().iter().all(is_usual) {
        return None;
    }
    let may_change = |lock: &Lock| {
        let matches = |entry: &String| places.pattern(entry).with_contents().matches(&lock.file);
        plan.file_steps().any(|step| step.target.ends_with("Cargo.lock"))
            || entries(&plan.scope.write).iter().any(matches)
    };
    // A new dependency could be a git repository on any host.
    if !entries(&plan.scope.network).is_empty()
        && (locks.iter().any(may_change) || CrateServers::new(machine, [&home, own], locks).may_be_reached(&plan.scope))
    {
        return None;
    }
    let (registry, own) = (Registry::at(&home), Registry::at(own));
    let is_ready = |lock: &Lock| {
        // A crate that neither has is for another platform. Else the run stops, unless a person allows its download.
        let may_lack: bool = !is_attended || lock.was_built_since();
        let is_needless = |name: &str| may_lack && !registry.has(name) && !own.has(name);
        lock.crates().all(|name| registry.has_unpacked(&name) || is_needless(&name))
            && (!may_change(lock) || registry.is_unpacked())
    };
    let commits: BTreeSet<&str> = locks.iter().flat_map(Lock::commits).collect();
    let checkouts = commits.into_iter().map(|commit| checkout_of(&home, commit));
    let repositories: Vec<PathBuf> = checkouts.collect::<Option<Vec<_>>>()?.concat();
    let is_in_use: bool = !registry.names.is_empty() || !repositories.is_empty();
    (is_in_use && locks.iter().all(is_ready)).then_some(Shared { home, repositories })
}

/// cargo's finished checkouts of this commit, and the clones that they came from. Its other repositories may be private.
fn checkout_of(home: &Path, commit: &str) -> Option<Vec<PathBuf>> {
    let short: &str = commit.get(..SHORT_ID).filter(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
    let git: PathBuf = home.join("git");
    let folders = |name: &String| [git.join("checkouts").join(name).join(short), git.join("db").join(name)];
    // A step could find a short id by trying names, so the whole one must match.
    let is_at_commit = |checkout: &Path| {
        let mut branches = fs::read_dir(checkout.join(".git/refs/heads")).into_iter().flatten().flatten();
        branches.any(|branch| fs::read_to_string(branch.path()).is_ok_and(|id| id.trim() == commit))
    };
    let is_ready = |[checkout, clone]: &[PathBuf; 2]| {
        checkout.join(".cargo-ok").exists() && clone.exists() && is_at_commit(checkout)
    };
    let found: Vec<PathBuf> =
        names_in(&git.join("checkouts")).ok()?.iter().map(folders).filter(is_ready).flatten().collect();
    (!found.is_empty()).then_some(found)
}

/// Whether a build compiles anything from cargo's folder. One that does not is the same with either folder.
fn is_built_from(machine: &Machine, locks: &[Lock]) -> bool {
    match locks {
        [] => manifests(machine).any(|manifest| names_dependency(&text_of(manifest))),
        locks => locks.iter().any(|lock| lock.sources().next().is_some()),
    }
}

/// `cargo new` leaves an empty table of them at the end.
fn names_dependency(manifest: &str) -> bool {
    manifest.split_once("dependencies").is_some_and(|(_, rest)| rest.contains('='))
}

fn manifests(machine: &Machine) -> impl Iterator<Item = &PathBuf> {
    machine.lists.get("markers").into_iter().flatten().filter(|file| file.ends_with("Cargo.toml"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_place_of_a_commit_opens_nothing() {
        for (commit, is_found) in [("abcdef0123", true), ("../../x123", false)] {
            let home = tempfile::tempdir().unwrap();
            let checkout = home.path().join("git/checkouts/dep").join(&commit[..SHORT_ID]);
            for folder in [
                home.path().join("git/db/dep"),
                home.path().join("git/checkouts/dep"),
                checkout.join(".git/refs/heads"),
            ] {
                fs::create_dir_all(folder).unwrap();
            }
            [".cargo-ok", ".git/refs/heads/main"]
                .iter()
                .for_each(|file| fs::write(checkout.join(file), commit).unwrap());
            assert_eq!(checkout_of(home.path(), commit).is_some(), is_found, "{commit}");
        }
    }
}
