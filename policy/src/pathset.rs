//! Many patterns, searched in time that follows a path's depth and not their number.

use crate::case::{CaseProbe, fold};
use crate::pattern::{Pattern, names};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

/// A copy shares all that neither side changes.
#[derive(Clone, Debug, Default)]
pub struct PathSet {
    children: BTreeMap<Box<OsStr>, Arc<PathSet>>,
    /// The patterns whose base ends here.
    patterns: Vec<Pattern>,
    /// For a set that denies: those of its patterns that folding their case changes, folded.
    folded: Option<(Arc<PathSet>, CaseProbe)>,
}

impl PathSet {
    /// An empty set for paths that are denied. It holds their other spellings too, wherever case is ignored.
    pub fn denying(case: CaseProbe) -> Self {
        Self { folded: Some((Arc::default(), case)), ..Self::default() }
    }

    pub fn with(mut self, patterns: impl IntoIterator<Item = Pattern>) -> Self {
        self.extend(patterns);
        self
    }

    pub fn insert(&mut self, pattern: Pattern) {
        if let Some((folded, _)) = &mut self.folded
            && (pattern.is_glob() || *fold(&pattern.base).as_os_str() != *pattern.base.as_os_str())
        {
            Arc::make_mut(folded).insert(pattern.folded());
        }
        let node: &mut Self = parts(&pattern.base).fold(self, Self::child);
        // Few nodes get a second one.
        node.patterns.reserve_exact(usize::from(node.patterns.is_empty()));
        node.patterns.push(pattern);
    }

    fn child(&mut self, name: &OsStr) -> &mut Self {
        Arc::make_mut(self.children.entry(name.into()).or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.children.is_empty() && self.patterns.is_empty()
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.in_any_spelling(path, |set, path| {
            set.any_above(path, |pattern, depth| !pattern.is_glob() || pattern.matches_below(&names(path)[depth..]))
        })
    }

    /// Whether everything beneath `folder` is in the set.
    pub fn contains_all_in(&self, folder: &Path) -> bool {
        self.any_above(folder, |pattern, depth| pattern.tree && pattern.matches_below(&names(folder)[depth..]))
    }

    /// Whether anything beneath `folder` could be in the set.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        self.in_any_spelling(folder, |set, folder| {
            set.has_children_at(folder)
                || set.any_above(folder, |pattern, depth| pattern.continues_below(&names(folder)[depth..]))
        })
    }

    pub fn covers(&self, other: &Pattern) -> bool {
        self.any_above(&other.base, |pattern, _| pattern.covers(other))
    }

    /// Whether an entry's fixed part lies strictly beneath `folder`.
    pub fn has_base_below(&self, folder: &Path) -> bool {
        self.in_any_spelling(folder, Self::has_children_at)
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
                .any(|(own, child)| (**own == *name && !child.patterns.is_empty()) || child.may_end_in(name))
    }

    pub fn patterns(&self) -> Vec<&Pattern> {
        let mut all: Vec<&Pattern> = Vec::new();
        self.add_patterns_to(&mut all);
        all
    }

    fn add_patterns_to<'a>(&'a self, all: &mut Vec<&'a Pattern>) {
        all.extend(&self.patterns);
        self.children.values().for_each(|child| child.add_patterns_to(all));
    }

    fn in_any_spelling(&self, path: &Path, test: fn(&Self, &Path) -> bool) -> bool {
        let by_other_spelling = |(folded, case): &(Arc<Self>, CaseProbe)| {
            let other: Cow<'_, Path> = fold(path);
            (test(folded, &other) || (other.as_os_str() != path.as_os_str() && test(self, &other)))
                && case.ignores_case(path)
        };
        !self.is_empty() && (test(self, path) || self.folded.as_ref().is_some_and(by_other_spelling))
    }

    fn has_children_at(&self, folder: &Path) -> bool {
        let node = parts(folder).try_fold(self, |node, name| node.children.get(name).map(Arc::as_ref));
        node.is_some_and(|node| !node.children.is_empty())
    }

    /// Tries each pattern whose base is `path` or above it, with the depth of that base.
    fn any_above(&self, path: &Path, test: impl Fn(&Pattern, usize) -> bool) -> bool {
        let mut parts = parts(path);
        let nodes = std::iter::successors(Some(self), |node| node.children.get(parts.next()?).map(Arc::as_ref));
        nodes.enumerate().any(|(depth, node)| node.patterns.iter().any(|pattern| test(pattern, depth)))
    }
}

/// `Path::starts_with` for real paths, which need no parsing.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let [path, folder] = [path, folder].map(|path| path.as_os_str().as_encoded_bytes());
    path.strip_prefix(folder).is_some_and(|rest| rest.first().is_none_or(|next| *next == b'/') || folder == b"/")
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
