//! Many patterns, searched in time that follows a path's depth and not their number.

use crate::case::{CaseProbe, fold};
use crate::pattern::{Pattern, names};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Clone, Debug, Default)]
pub struct PathSet {
    children: BTreeMap<OsString, PathSet>,
    /// The patterns whose base ends here.
    patterns: Vec<Pattern>,
    /// For a set that denies: the same patterns with their case folded.
    folded: Option<(Box<PathSet>, CaseProbe)>,
}

impl PathSet {
    /// An empty set for paths that are denied. It holds their other spellings too, wherever case is ignored.
    pub fn denying(case: CaseProbe) -> Self {
        Self { folded: Some((Box::default(), case)), ..Self::default() }
    }

    pub fn with(mut self, patterns: impl IntoIterator<Item = Pattern>) -> Self {
        self.extend(patterns);
        self
    }

    pub fn insert(&mut self, pattern: Pattern) {
        if let Some((folded, _)) = &mut self.folded {
            folded.insert(pattern.folded());
        }
        let node = parts(&pattern.base).fold(self, |node, name| node.children.entry(name.to_owned()).or_default());
        node.patterns.push(pattern);
    }

    pub fn is_empty(&self) -> bool {
        self.children.is_empty() && self.patterns.is_empty()
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.any_above(path, |pattern, depth| !pattern.is_glob() || pattern.matches_below(&names(path)[depth..]))
            || self.by_other_spelling(path, Self::contains)
    }

    /// Whether everything beneath `folder` is in the set.
    pub fn contains_all_in(&self, folder: &Path) -> bool {
        self.any_above(folder, |pattern, depth| pattern.tree && pattern.matches_below(&names(folder)[depth..]))
    }

    /// Whether anything beneath `folder` could be in the set.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        self.has_base_below(folder)
            || self.any_above(folder, |pattern, depth| pattern.continues_below(&names(folder)[depth..]))
            || self.by_other_spelling(folder, Self::reaches_into)
    }

    pub fn covers(&self, other: &Pattern) -> bool {
        self.any_above(&other.base, |pattern, _| pattern.covers(other))
    }

    /// Whether an entry's fixed part lies strictly beneath `folder`.
    pub fn has_base_below(&self, folder: &Path) -> bool {
        self.node(folder).is_some_and(|node| !node.children.is_empty())
            || self.by_other_spelling(folder, Self::has_base_below)
    }

    /// Whether a glob of files could match somewhere beneath `folder`.
    pub fn has_file_glob_below(&self, folder: &Path) -> bool {
        self.any_above(folder, |pattern, depth| !pattern.tree && pattern.continues_below(&names(folder)[depth..]))
    }

    /// Whether a glob could match a name directly inside `folder`.
    pub fn has_glob_in(&self, folder: &Path) -> bool {
        self.any_above(folder, |pattern, depth| !pattern.tree && pattern.ends_just_below(&names(folder)[depth..]))
    }

    /// Whether `name` is the last part of some entry, or an entry is a glob and so might end in it.
    pub fn may_end_in(&self, name: &OsStr) -> bool {
        self.patterns.iter().any(Pattern::is_glob)
            || self
                .children
                .iter()
                .any(|(own, child)| (own == name && !child.patterns.is_empty()) || child.may_end_in(name))
    }

    pub fn patterns(&self) -> Vec<&Pattern> {
        self.patterns.iter().chain(self.children.values().flat_map(Self::patterns)).collect()
    }

    fn by_other_spelling(&self, path: &Path, test: fn(&Self, &Path) -> bool) -> bool {
        self.folded.as_ref().is_some_and(|(folded, case)| test(folded, &fold(path)) && case.ignores_case(path))
    }

    fn node(&self, path: &Path) -> Option<&PathSet> {
        parts(path).try_fold(self, |node, name| node.children.get(name))
    }

    /// Tries each pattern whose base is `path` or above it, with the depth of that base.
    fn any_above(&self, path: &Path, test: impl Fn(&Pattern, usize) -> bool) -> bool {
        let mut parts = parts(path);
        let nodes = std::iter::successors(Some(self), |node| node.children.get(parts.next()?));
        nodes.enumerate().any(|(depth, node)| node.patterns.iter().any(|pattern| test(pattern, depth)))
    }
}

fn parts(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.as_os_str().as_bytes().split(|byte| *byte == b'/').filter(|part| !part.is_empty()).map(OsStr::from_bytes)
}

impl Extend<Pattern> for PathSet {
    fn extend<I: IntoIterator<Item = Pattern>>(&mut self, patterns: I) {
        patterns.into_iter().for_each(|pattern| self.insert(pattern));
    }
}

impl FromIterator<Pattern> for PathSet {
    fn from_iter<I: IntoIterator<Item = Pattern>>(patterns: I) -> Self {
        Self::default().with(patterns)
    }
}
