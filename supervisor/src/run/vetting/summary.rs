//! The reviewer's lines about the protected paths that changed.

use super::settings::Settings;
use crate::paths::{first_ten, some_of};
use policy::files::vetting::Content;
use policy::git::config::Edit;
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
}

pub fn lines<'a>(
    passed: impl Iterator<Item = (&'a Path, &'a Content, &'a Passed)>,
    settings: &mut Settings,
    root: &Path,
) -> Vec<String> {
    let (mut lines, mut files) = (Vec::new(), BTreeMap::<String, Vec<PathBuf>>::new());
    for (path, content, why) in passed {
        let what = match why {
            _ if *content == Content::Folder => continue,
            Passed::Held(branch) => format!("took the content that {branch} held when the run began"),
            Passed::Removed => "went with a checkout".to_owned(),
            Passed::Settings(first) if *first != Content::Absent => {
                let changed = changed_keys(settings, first, content).filter(|keys| !keys.is_empty());
                lines.extend(
                    changed.map(|keys| format!("{} changed: {}", first_ten(&[path.into()], root), some_of(keys, ", "))),
                );
                continue;
            }
            Passed::Settings(_) | Passed::Quietly => continue,
        };
        files.entry(what).or_default().push(path.to_owned());
    }
    files
        .iter()
        .map(|(what, paths)| format!("protected, and {what}: {}", first_ten(paths, root)))
        .chain(lines)
        .collect()
}

/// An address, and the choice of a remote, come with their values.
fn changed_keys(settings: &mut Settings, first: &Content, last: &Content) -> Option<Vec<String>> {
    let (first, last) = (settings.parse(first).ok()?, settings.parse(last).ok()?);
    let (forth, back) =
        (Edit { first: None, now: &first, next: &last }, Edit { first: None, now: &last, next: &first });
    let set: BTreeMap<&String, &String> = forth.added().into_iter().map(|(key, value)| (key, value)).collect();
    let removed: BTreeSet<&String> =
        back.added().into_iter().map(|(key, _)| key).filter(|key| !set.contains_key(key)).collect();
    let leads_somewhere = |key: &str| ["url", "remote", "pushdefault"].iter().any(|end| key.ends_with(end));
    let (places, others): (Vec<_>, Vec<_>) = set.into_iter().partition(|(key, _)| leads_somewhere(key));
    let places = places
        .into_iter()
        .map(|(key, value)| format!("{key} = {}", sandbox_profiles::profile::without_credentials(value)));
    let others = others.into_iter().map(|(key, _)| key.clone());
    Some(places.chain(others).chain(removed.into_iter().map(|key| format!("{key} (removed)"))).collect())
}
