//! One path entry: a file, a folder or a glob.

use crate::case::{fold, fold_name};
use globset::{GlobBuilder, GlobMatcher};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];
const MAX_GLOB_PARTS: usize = 32;

#[derive(Clone, Debug)]
pub struct Pattern {
    /// The absolute part before the first wildcard.
    pub base: PathBuf,
    pub(crate) rest: Vec<Segment>,
    /// Whether a match covers everything beneath it too.
    pub(crate) tree: bool,
    /// Whether the entry says that it is a folder, by ending in `/` or `/**`.
    pub names_folder: bool,
    passes_over_git: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Segment {
    Name(String),
    /// Compiled on first use: most runs never need most of their profiles' globs.
    Wildcard(String, OnceLock<Option<GlobMatcher>>),
    AnyDepth,
}

impl Pattern {
    /// A path and all beneath it, with no character special.
    pub fn literal(path: impl Into<PathBuf>) -> Self {
        Self { base: path.into(), rest: Vec::new(), tree: true, names_folder: false, passes_over_git: false }
    }

    pub fn check(text: &str) -> Result<(), &'static str> {
        if text.trim().is_empty() || text.contains('\0') || text.len() > 4095 {
            return Err("is empty, holds a NUL or is over 4,095 bytes");
        }
        let globbed: Vec<&str> = text.split('/').skip_while(|part| !part.contains(SPECIAL)).collect();
        if globbed.len() > MAX_GLOB_PARTS {
            return Err("has more than 32 parts after its first wildcard");
        }
        if globbed.contains(&"..") {
            return Err("has \"..\" after a wildcard");
        }
        let windows_separator = text
            .replace("\\\\", "")
            .split('\\')
            .skip(1)
            .any(|after| after.starts_with(|c: char| c.is_alphanumeric() || c == '.'));
        if windows_separator {
            return Err("has a backslash; separate folders with \"/\"");
        }
        let valid = globbed.iter().all(|part| GlobBuilder::new(part).build().is_ok());
        valid.then_some(()).ok_or("is not a valid glob")
    }

    /// Reads a checked entry. A relative one starts at `folder`, and `~` is `home`.
    pub fn parse(text: &str, folder: &Path, home: &Path) -> Self {
        let (mut base, text) = match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => (home.to_owned(), rest),
            None if text.starts_with('/') => (PathBuf::from("/"), text),
            None => (folder.to_owned(), text),
        };
        let mut rest = Vec::new();
        base.reserve(text.len() + 1);
        for part in text.split('/').filter(|part| !part.is_empty() && *part != ".") {
            match part {
                "**" if matches!(rest.last(), Some(Segment::AnyDepth)) => {}
                "**" => rest.push(Segment::AnyDepth),
                ".." if rest.is_empty() => drop(base.pop()),
                _ if part.contains(SPECIAL) => rest.push(Segment::Wildcard(part.to_owned(), OnceLock::new())),
                _ if rest.is_empty() => base.push(part),
                _ => rest.push(Segment::Name(part.to_owned())),
            }
        }
        let open_ended = rest.pop_if(|last| matches!(last, Segment::AnyDepth)).is_some();
        let names_folder = open_ended || text.ends_with('/');
        Self { base, tree: rest.is_empty() || names_folder, names_folder, rest, passes_over_git: false }
    }

    /// The entry that names exactly this path.
    pub fn escape(path: &str) -> String {
        let mut entry = String::with_capacity(path.len());
        for c in path.chars() {
            entry.extend((SPECIAL.contains(&c) || c == '}').then_some('\\').into_iter().chain([c]));
        }
        entry
    }

    /// The same entry, covering what lies beneath each match.
    pub fn with_contents(self) -> Self {
        Self { tree: true, ..self }
    }

    /// The same entry, but that no wildcard leads into a `.git` folder.
    pub fn outside_git(self) -> Self {
        let names_git: bool = self.rest.iter().any(|part| matches!(part, Segment::Name(name) if name == ".git"));
        Self { passes_over_git: self.is_glob() && !names_git, ..self }
    }

    /// The same entry, for paths that have been through [`crate::case::fold`].
    pub(crate) fn folded(&self) -> Self {
        let rest = self.rest.iter().map(|segment| match segment {
            Segment::Name(name) => Segment::Name(fold_name(name)),
            Segment::Wildcard(glob, _) => Segment::Wildcard(fold_name(glob), OnceLock::new()),
            Segment::AnyDepth => Segment::AnyDepth,
        });
        Self { base: fold(&self.base).into_owned(), rest: rest.collect(), ..*self }
    }

    pub fn is_glob(&self) -> bool {
        !self.rest.is_empty()
    }

    pub fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|below| self.matches_below(&names(below)))
    }

    pub(crate) fn matches_below(&self, names: &[&OsStr]) -> bool {
        self.walk_names(names).0
    }

    fn walk_names(&self, names: &[&OsStr]) -> (bool, u64) {
        let walk = |names: &[&OsStr]| self.walk(names, |segment, name| segment.matches(name));
        let is_git = |name: &&OsStr| fold(name.as_ref()) == Path::new(".git");
        match self.passes_over_git.then(|| names.iter().position(is_git)).flatten() {
            Some(at) => (self.tree && walk(&names[..at]).0, 0),
            None => walk(names),
        }
    }

    /// Whether some path beneath `folder` could match.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        self.base.starts_with(folder)
            || folder.strip_prefix(&self.base).is_ok_and(|below| self.continues_below(&names(below)))
    }

    pub(crate) fn continues_below(&self, names: &[&OsStr]) -> bool {
        let (matched, states) = self.walk_names(names);
        (matched && self.tree) || states & ((1 << self.rest.len()) - 1) != 0
    }

    /// Whether a name directly inside this folder could match.
    pub(crate) fn ends_just_below(&self, names: &[&OsStr]) -> bool {
        self.is_glob() && self.walk_names(names).1 & (1 << (self.rest.len() - 1)) != 0
    }

    /// Whether every path that `other` matches is matched here. A "no" may be cautious; a "yes" never is.
    pub fn covers(&self, other: &Pattern) -> bool {
        let Ok(below) = other.base.strip_prefix(&self.base) else { return false };
        let fixed: Vec<Segment> = below.iter().map(|name| Segment::Name(name.to_string_lossy().into_owned())).collect();
        let segments: Vec<&Segment> = fixed.iter().chain(&other.rest).collect();
        // A plain path is taken as one file here; as a folder it would need `self.tree`.
        (self.tree || !other.tree || !other.is_glob()) && self.walk(&segments, |outer, inner| outer.covers(inner)).0
    }

    /// Runs the segments as an automaton. Bit `n` means "the first `n` segments are used up".
    fn walk<T>(&self, items: &[T], accepts: impl Fn(&Segment, &T) -> bool) -> (bool, u64) {
        let done = 1 << self.rest.len();
        let skip_any_depth = |mut states: u64| {
            for (index, segment) in self.rest.iter().enumerate() {
                if states & (1 << index) != 0 && matches!(segment, Segment::AnyDepth) {
                    states |= 2 << index;
                }
            }
            states
        };
        let mut states = skip_any_depth(1);
        for item in items {
            if self.tree && states & done != 0 {
                return (true, states);
            }
            let live = self.rest.iter().enumerate().filter(|(index, _)| states & (1 << index) != 0);
            states = skip_any_depth(live.fold(0, |next, (index, segment)| match segment {
                Segment::AnyDepth => next | 1 << index,
                _ if accepts(segment, item) => next | 2 << index,
                _ => next,
            }));
        }
        (states & done != 0, states)
    }
}

impl Segment {
    fn matches(&self, name: &OsStr) -> bool {
        match self {
            Self::Name(own) => name == own.as_str(),
            Self::Wildcard(glob, compiled) => {
                let compile = || GlobBuilder::new(glob).build().ok().map(|glob| glob.compile_matcher());
                glob == "*" || compiled.get_or_init(compile).as_ref().is_some_and(|matcher| matcher.is_match(name))
            }
            Self::AnyDepth => true,
        }
    }

    fn covers(&self, other: &Segment) -> bool {
        let only_stars = |glob: &str| !glob.contains(&SPECIAL[1..]);
        match (self, other) {
            (_, Self::Name(name)) => self.matches(name.as_ref()),
            // Only a star here can match the star there, and it then takes whatever that one stands for.
            (Self::Wildcard(outer, _), Self::Wildcard(inner, _)) => {
                outer == inner
                    || outer == "*"
                    || (only_stars(outer) && only_stars(inner) && self.matches(inner.as_ref()))
            }
            _ => false,
        }
    }
}

pub(crate) fn names(path: &Path) -> Vec<&OsStr> {
    path.components().filter(|part| matches!(part, Component::Normal(_))).map(Component::as_os_str).collect()
}
