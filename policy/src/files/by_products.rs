//! By-products: new names in the workspace that nothing grants, and that are removed when the run ends.

use super::change::{Change, Effect, Entry, Writable};
use super::rules::FileRules;
use crate::pattern::Pattern;
use crate::verdict::{Denial, Rule, Verdict};
use crate::widening::Places;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// From this many names of one kind, a glob stands for them.
const FEWEST_FOR_A_GLOB: usize = 3;

/// `is_own` says that the name is free, or that the run made what stands there.
pub fn judge_write(
    rules: &FileRules,
    change: Change<'_>,
    by_scope: Verdict<Writable>,
    is_own: impl FnOnce() -> bool,
) -> Verdict<Writable> {
    let Change { path, is_folder, .. } = change;
    let is_served = matches!(by_scope, Verdict::Stop(Denial { rule: Rule::OutsideWrite, .. }))
        && path.starts_with(&rules.places.workspace)
        && !rules.by_name.is_in_git_folder(&rules.places.workspace, path)
        && is_own()
        && (rules.disposable.covers(path, is_folder) || stages(rules, path, is_folder));
    match if is_served { Verdict::Allow(Writable::Provisional) } else { by_scope } {
        Verdict::Allow(Writable::Provisional) if rules.disposable.is_barred(path) => {
            Verdict::Stop(rules.protected_denial(change))
        }
        verdict => verdict,
    }
}

/// Whether something that [`FileRules::judge_effect`] does not allow may stay until the run ends.
pub fn may_stay(rules: &FileRules, effect: Effect<'_>) -> bool {
    let Effect { path, before, .. } = effect;
    before == Entry::Absent
        && matches!(rules.judge_effect(effect), Verdict::Stop(Denial { rule: Rule::LeftBehind, .. }))
        && path.starts_with(&rules.places.workspace)
        && !rules.is_protected(path, false)
        && !rules.is_hole(path)
        && rules.disposable.covers(path, effect.is_folder())
}

/// Whether this is a tool's cache, and so no change. A tracked file is one wherever it lies.
pub fn is_cache(rules: &FileRules, path: &Path) -> bool {
    rules.caches.contains(path)
        && rules.planned.actions(path).is_empty()
        && !rules.disposable.base.as_ref().is_some_and(|base| base.tracks(path))
}

/// Tools write `NAME.1234` or `.NAME.tmp`, and then rename it. Such a name must be gone when the step ends.
fn stages(rules: &FileRules, path: &Path, is_folder: bool) -> bool {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return false };
    let cuts = name.match_indices(['.', '-', '_', '~']).map(|(at, _)| &name[..at]);
    cuts.flat_map(|start| [start, start.strip_prefix('.').unwrap_or_default()])
        .filter(|target| !["", ".", ".."].contains(target))
        .map(|target| path.with_file_name(target))
        .any(|target| rules.caches.contains(&target) || rules.disposable.covers(&target, is_folder))
}

/// The entries of `scope.write` that would keep these names, each given with whether it is a folder.
pub fn entries_to_keep(places: &Places, names: &[(PathBuf, bool)]) -> Vec<String> {
    let spell = |path: &Path| Pattern::escape(&places.spell(path));
    let mut kinds: BTreeMap<Option<String>, Vec<(&Path, bool)>> = BTreeMap::new();
    for (path, is_folder) in names {
        let kind: Option<String> = match is_folder {
            _ if !path.starts_with(&places.workspace) => None,
            true => path.file_name().map(|name| Pattern::escape(&name.to_string_lossy()) + "/"),
            false => path.extension().map(|ending| format!("*.{}", Pattern::escape(&ending.to_string_lossy()))),
        };
        kinds.entry(kind).or_default().push((path, *is_folder));
    }
    let entries = kinds.into_iter().flat_map(|(kind, names)| match kind.filter(|_| names.len() >= FEWEST_FOR_A_GLOB) {
        Some(glob) => {
            let holds_all = |folder: &&Path| names.iter().all(|(path, _)| path.starts_with(folder));
            let common: &Path = names[0].0.ancestors().skip(1).find(holds_all).unwrap_or(&places.workspace);
            let start: String = if common == places.workspace { String::new() } else { spell(common) + "/" };
            let depth: &str = if names.iter().all(|(path, _)| path.parent() == Some(common)) { "" } else { "**/" };
            vec![format!("{start}{depth}{glob}")]
        }
        None => names.iter().map(|(path, is_folder)| spell(path) + if *is_folder { "/" } else { "" }).collect(),
    });
    entries.collect()
}
