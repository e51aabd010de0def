//! The reviewer's lines about the protected paths that changed.

use super::settings::Settings;
use crate::paths::{first_ten, some_of};
use policy::files::vetting::Content;
use policy::git::config::{Edit, Setting};
use policy::text::count;
use sandbox_profiles::profile::without_credentials;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Why a change passed.
#[derive(Clone)]
pub enum Passed {
    Quietly,
    /// With the settings when the run began.
    Settings(Content),
    /// With the branch.
    Held(String),
    Removed,
    /// An older version, which may not stay.
    ForNow,
}

#[derive(Default)]
pub struct Summary {
    /// What will run, or where a push will go, is different now.
    pub warnings: Vec<String>,
    pub review: Vec<String>,
}

pub fn of<'a>(
    passed: impl Iterator<Item = (&'a Path, &'a Content, &'a Passed)>,
    settings: &mut Settings,
    root: &Path,
) -> Summary {
    let (mut summary, mut files) = (Summary::default(), BTreeMap::<String, Vec<PathBuf>>::new());
    for (path, content, why) in passed {
        let what = match why {
            _ if *content == Content::Folder => continue,
            Passed::Held(branch) => format!("took the content that {branch} held when the run began"),
            Passed::Removed => "went with a checkout".to_owned(),
            Passed::Settings(first) if *first != Content::Absent => {
                let (Ok(first), Ok(last)) = (settings.parse(first), settings.parse(content)) else { continue };
                let file = first_ten(&[path.into()], root);
                let line = |verb: &str, keys: Vec<String>| {
                    (!keys.is_empty()).then(|| format!("{file} {verb} {}", some_of(keys, ", ")))
                };
                summary.warnings.extend(line("now sets", new_destinations(&first, &last)));
                summary.review.extend(line("changed in", changed_keys(&first, &last)));
                continue;
            }
            Passed::Settings(_) | Passed::Quietly | Passed::ForNow => continue,
        };
        files.entry(what).or_default().push(path.to_owned());
    }
    for (what, paths) in files {
        summary.warnings.push(format!("{} {what}: {}", count(paths.len(), "protected file"), first_ten(&paths, root)));
    }
    summary
}

/// Addresses, and choices of a remote that a push would not have gone to.
fn new_destinations(first: &[Setting], last: &[Setting]) -> Vec<String> {
    let was_a_choice =
        |value: &String| value == "." || first.iter().any(|(key, old)| key.ends_with(".remote") && old == value);
    let is_destination = |(key, value): &&Setting| {
        let is_choice = ["remote", "pushdefault"].iter().any(|end| key.ends_with(end));
        (key.starts_with("remote.") && key.ends_with("url")) || (is_choice && !was_a_choice(value))
    };
    let added = Edit { first: None, now: first, next: last }.added().into_iter().filter(is_destination);
    added.map(|(key, value)| format!("{key} = {}", without_credentials(value))).collect()
}

fn changed_keys(first: &[Setting], last: &[Setting]) -> Vec<String> {
    let both_ways = [(first, last), (last, first)].map(|(now, next)| Edit { first: None, now, next }.added());
    Vec::from_iter(both_ways.concat().into_iter().map(|(key, _)| without_credentials(key)).collect::<BTreeSet<_>>())
}
