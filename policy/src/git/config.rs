//! Judges a change to a repository's settings by what it means.

use super::address::Address;
use super::keys::{danger_of, is_among, is_for_new_repositories, is_harmless};
use crate::attempt::Grant;
use crate::files::vetting::{Objection, Vetted};
use crate::network::NetworkRules;
use std::collections::{BTreeMap, HashMap};

const ADDRESSES: &str = "remote.url remote.pushurl";
/// Each holds a remote's name, or else an address.
const CHOICES: &str = "branch.remote branch.pushremote remote.pushdefault";

/// A key as `git config --list` prints it, and its value.
pub type Setting = (String, String);

/// One settings file, as git reads it.
#[derive(Clone, Copy, Debug)]
pub struct Edit<'a> {
    /// When the run began. `None` in a repository that the run made.
    pub first: Option<&'a [Setting]>,
    pub now: &'a [Setting],
    pub next: &'a [Setting],
}

/// What the supervisor has found out about the values in an [`Edit`].
#[derive(Debug, Default)]
pub struct Facts {
    /// The addresses of the workspace's remotes when the run began.
    pub remotes: Vec<String>,
    /// The submodules' addresses in the base commit.
    pub stated: Vec<String>,
    /// Those of [`Edit::local_paths`] at which a push could run a step's hook, each with the reason.
    pub unsafe_paths: BTreeMap<String, String>,
    /// The values of `core.worktree` that name a folder whose `.git` leads back here.
    pub work_trees: Vec<String>,
}

impl<'a> Edit<'a> {
    pub fn added(&self) -> Vec<&'a Setting> {
        split(self.next, self.now).0
    }

    /// The addresses that git would newly use, with their keys. The name of a remote that has gone is a path to git.
    pub fn addresses(&self) -> Vec<(&'a str, &'a str)> {
        let is_remote = |name: &str| remote_addresses(self.next).any(|(remote, _)| remote == name);
        let is_address = |(key, value): &&Setting| {
            is_among(ADDRESSES, key)
                || is_among("submodule.url", key)
                || (is_among(CHOICES, key) && value != "." && !is_remote(value))
        };
        let named = self.added().into_iter().filter(is_address).map(|(key, value)| (key.as_str(), value.as_str()));
        let removed = split(self.now, self.next).0.into_iter().filter(|(key, _)| is_among("remote.url", key));
        let gone = removed.map(|(key, _)| (key.as_str(), subsection(key))).filter(|(_, name)| !is_remote(name));
        named.chain(gone).collect()
    }

    pub fn local_paths(&self) -> Vec<&'a str> {
        let local = |(_, text)| if let Some(Address::Local(path)) = Address::parse(text) { Some(path) } else { None };
        self.addresses().into_iter().filter_map(local).collect()
    }
}

pub fn judge(edit: Edit<'_>, facts: &Facts, network: &NetworkRules) -> Vetted {
    let ((added, kept), (removed, were_kept)) = (split(edit.next, edit.now), split(edit.now, edit.next));
    let object = |key: &str, why: &str| Err(Objection::because(format!("{key} {why}")));
    // `git branch -m` and `git remote rename` carry a whole section over, whatever it holds.
    let is_carried = |(key, value): &Setting| {
        let [section, name] = [key.split('.').next(), key.rsplit('.').next()];
        let was = |(old, same): &&Setting| {
            same == value && [old.split('.').next(), old.rsplit('.').next()] == [section, name]
        };
        is_among("branch.* remote.*", key) && removed.iter().any(was)
    };
    for setting @ (key, value) in added.iter().copied() {
        let is_allowed = match key.as_str() {
            "core.worktree" => facts.work_trees.contains(value),
            _ if is_among(ADDRESSES, key) || is_among("submodule.url", key) || is_carried(setting) => true,
            _ if edit.first.is_none() => is_harmless(key, value),
            _ if is_among("remote.fetch", key) && !only_tracks(value) => {
                return object(key, "would let a fetch overwrite more than remote branches, tags and notes");
            }
            _ => is_harmless(key, value) && !is_for_new_repositories(key),
        };
        if !is_allowed {
            return object(key, danger_of(key));
        }
    }
    // Taking a setting away, or putting it before another, can switch a hook or a check off.
    let may_go = |(key, value): &&Setting| {
        (is_harmless(key, value) && !is_for_new_repositories(key))
            || is_among("branch.* remote.* submodule.* core.worktree", key)
    };
    if let Some((key, _)) = removed.iter().find(|setting| edit.first.is_some() && !may_go(setting)) {
        return object(key, &format!("{}, and would be removed", danger_of(key)));
    }
    let is_ordered = |setting: &&Setting| !may_go(setting) || is_among(ADDRESSES, &setting.0);
    let mut pairs = kept.into_iter().filter(is_ordered).zip(were_kept.into_iter().filter(is_ordered));
    if let Some(((key, _), _)) = pairs.find(|(one, other)| one != other) {
        return object(key, "would change its place among the settings");
    }
    edit.addresses().into_iter().try_for_each(|(key, text)| judge_address(edit, key, text, facts, network))
}

fn judge_address(edit: Edit<'_>, key: &str, text: &str, facts: &Facts, network: &NetworkRules) -> Vetted {
    let object = |why: &str| Err(Objection::because(format!("{key} {why}")));
    let first: Vec<(&str, &str)> = remote_addresses(edit.first.unwrap_or_default()).collect();
    let is_stated = facts.stated.iter().any(|stated| stated == text);
    if key.starts_with("submodule.") {
        let was_set = edit.first.is_some_and(|first| first.iter().any(|(old, value)| old == key && value == text));
        return if is_stated || was_set { Ok(()) } else { object("is not an address that the base commit states") };
    }
    let known = || first.iter().map(|(_, text)| *text).chain(facts.remotes.iter().map(String::as_str));
    if is_stated || known().any(|known| known == text) {
        return Ok(());
    }
    // The person's next push goes to a remote that they had, so that one keeps its repository.
    let is_set = is_among(ADDRESSES, key) && edit.next.iter().any(|(own, value)| own == key && value == text);
    let before: Vec<&str> =
        first.iter().filter(|(name, _)| is_set && *name == subsection(key)).map(|it| it.1).collect();
    let endpoint = |text| if let Some(Address::Host(endpoint)) = Address::parse(text) { Some(endpoint) } else { None };
    match Address::parse(text) {
        None => object("can run a program, or is not a plain address"),
        Some(Address::Local(_)) if !before.is_empty() => object("points a remote that you had at another repository"),
        Some(Address::Local(path)) => match facts.unsafe_paths.get(path) {
            Some(why) => Err(leads_to_danger(key, path, why)),
            None => Ok(()),
        },
        Some(Address::Host(new))
            if before.iter().copied().filter_map(endpoint).any(|old| new.has_repository_of(&old)) =>
        {
            Ok(())
        }
        Some(Address::Host(new)) => match known().filter_map(endpoint).any(|old| new.has_host_of(&old)) {
            true if before.is_empty() => Ok(()),
            true => object("points a remote that you had at another repository"),
            false if before.is_empty() && new.is_granted(network) => Ok(()),
            false => Err(Objection {
                why: Some(format!("{key} points at another host, {}", new.entry())),
                fix: before.is_empty().then(|| Grant::Network(new.entry())),
            }),
        },
    }
}

pub fn leads_to_danger(key: &str, path: &str, why: &str) -> Objection {
    Objection::because(format!("{key} leads to {path}, where a push could run a program: {why}"))
}

/// Each remote's name with an address that it fetches from or pushes to.
pub fn remote_addresses(settings: &[Setting]) -> impl Iterator<Item = (&str, &str)> {
    let addresses = settings.iter().filter(|(key, _)| is_among(ADDRESSES, key));
    addresses.map(|(key, value)| (subsection(key), value.as_str()))
}

fn only_tracks(refspec: &str) -> bool {
    let is_tracking = |to: &str| ["refs/remotes/", "refs/tags/", "refs/notes/"].iter().any(|it| to.starts_with(it));
    refspec.rsplit_once(':').is_none_or(|(_, to)| is_tracking(to))
}

fn subsection(key: &str) -> &str {
    key.split_once('.').and_then(|(_, rest)| rest.rsplit_once('.')).map_or("", |(middle, _)| middle)
}

/// The settings that `other` lacks, and those that it has. One that comes twice counts twice.
fn split<'a>(all: &'a [Setting], other: &[Setting]) -> (Vec<&'a Setting>, Vec<&'a Setting>) {
    let mut left = HashMap::<&Setting, usize>::new();
    other.iter().for_each(|setting| *left.entry(setting).or_default() += 1);
    all.iter()
        .partition(|setting| left.get_mut(*setting).filter(|count| **count > 0).map(|count| *count -= 1).is_none())
}
