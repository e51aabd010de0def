//! Paths that run code later, outside the sandbox, or that configure planlock.

mod table;

pub use table::Place;

use crate::case::{CaseProbe, fold};
use crate::pattern::{Pattern, names};
use crate::verdict::Rule;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const GIT: &str = ".git";

type Reasons = HashMap<String, &'static str>;

static IN_ANY_FOLDER: LazyLock<Reasons> = LazyLock::new(|| table::names_in(&[Place::AnyFolder]).collect());
static IN_GIT_FOLDER: LazyLock<Vec<(String, &str)>> = LazyLock::new(|| table::names_in(&[Place::GitFolder]).collect());

/// The protected paths directly under `folder`, each with its reason.
pub fn listed(folder: &Path, places: &[Place]) -> impl Iterator<Item = (PathBuf, &'static str)> {
    table::names_in(places)
        .filter(|(name, _)| !name.starts_with('*') && name != GIT)
        .map(|(name, why)| (folder.join(name), why))
}

pub fn at_the_top(root: &Path) -> impl Iterator<Item = Pattern> {
    listed(root, &[Place::Top, Place::EveryWorkTree, Place::AnyFolder]).map(|(path, _)| Pattern::literal(path))
}

pub fn in_git(git_folder: &Path) -> impl Iterator<Item = Pattern> {
    listed(git_folder, &[Place::GitFolder]).map(|(path, _)| Pattern::literal(path))
}

/// [`Rule::Protected`] in words.
pub fn rule(why: Option<&str>) -> String {
    Rule::Protected(why.map(str::to_owned)).to_string()
}

/// For a program that has only a report's text. With a [`Rule`], ask [`Rule::is_protection`].
pub fn is_rule(text: &str) -> bool {
    text.starts_with(&rule(None))
}

/// Whether this name may be protected in every folder: it is, or would be where case is ignored.
pub fn is_protected_name(name: &OsStr) -> bool {
    in_any_folder(fold(name.as_ref()).as_os_str()).is_some()
}

fn in_any_folder(name: &OsStr) -> Option<&'static str> {
    let name = name.to_string_lossy();
    let by_ending = || IN_ANY_FOLDER.get(&["*", &name[name.rfind('.')?..]].concat());
    IN_ANY_FOLDER.get(&*name).or_else(by_ending).copied()
}

/// Why a path inside a git folder is protected, if it is.
pub fn in_git_folder(inside: &Path) -> Option<&'static str> {
    let names = names(inside);
    if names.contains(&GIT.as_ref()) {
        return in_any_folder(GIT.as_ref());
    }
    // A submodule's name may hold slashes, so its folder may end at any depth. A branch may have any name.
    let is_branch =
        |pair: &[&OsStr]| pair[0] == "refs" && ["heads", "tags", "remotes"].iter().any(|kind| pair[1] == *kind);
    let is_nested = names.first().is_some_and(|first| *first == "modules" || *first == "worktrees");
    let last_start = names.windows(2).position(is_branch).unwrap_or(names.len());
    let starts = [0].into_iter().chain((2..last_start).filter(|_| is_nested));
    starts.map(|start| names[start..].iter().collect::<PathBuf>()).find_map(|rest| {
        let matches =
            |name: &str| if name.starts_with("config") { rest == Path::new(name) } else { rest.starts_with(name) };
        IN_GIT_FOLDER.iter().find(|(name, _)| matches(name)).map(|(_, why)| *why)
    })
}

/// The protection that goes by a name at any depth, outside scratch space.
#[derive(Clone, Debug, Default)]
pub struct ByName {
    /// The root of the workspace's repository.
    pub repository: Option<PathBuf>,
    /// That repository's own folders, which need not be called `.git`.
    pub git_folders: Vec<PathBuf>,
    pub case: CaseProbe,
}

impl ByName {
    /// Why `path` is protected, if it is. Taking another repository away leaves nothing to run, so it `removes` freely.
    pub fn reason(&self, workspace: &Path, path: &Path, removes: bool) -> Option<&'static str> {
        let exact = self.spelt(workspace, path, removes, |path| path.into());
        exact.or_else(|| {
            let is_other_git = |name: &OsStr| name != GIT && fold(name.as_ref()).as_os_str() == GIT;
            // Whatever reads the run's changes knows git's folder by its true name only.
            let folded = match path.iter().any(is_other_git) {
                true => in_any_folder(GIT.as_ref()),
                false => self.spelt(workspace, path, removes, fold),
            };
            folded.filter(|_| self.case.ignores_case(path))
        })
    }

    pub fn is_in_git_folder(&self, workspace: &Path, path: &Path) -> bool {
        let inside = path.strip_prefix(workspace).ok();
        inside.unwrap_or(path).iter().any(|name| fold(name.as_ref()).as_os_str() == GIT)
            || self
                .git_folders
                .iter()
                .any(|git| path.starts_with(git) && (inside.is_none() || !workspace.starts_with(git)))
    }

    /// The outermost git folder that holds `path`, or is it.
    pub fn git_folder_of<'a>(&self, workspace: &Path, path: &'a Path) -> Option<&'a Path> {
        let folders = || path.ancestors().filter(|it| !(workspace.starts_with(it) && path.starts_with(workspace)));
        let own = folders().filter(|folder| self.git_folders.iter().any(|git| git == folder)).last();
        own.or_else(|| folders().filter(|folder| folder.ends_with(GIT)).last())
    }

    fn spelt(&self, workspace: &Path, path: &Path, removes: bool, spell: Spelling) -> Option<&'static str> {
        let path = spell(path);
        let below = |folder: &Path| path.strip_prefix(spell(folder)).ok();
        let in_tree = below(workspace).or_else(|| below(self.repository.as_ref()?));
        // A bare repository may hold its worktrees, so the nearest folder decides.
        let in_own_git = self.git_folders.iter().filter_map(|git| below(git)).min_by_key(|rest| rest.as_os_str().len());
        if let Some(inside) =
            in_own_git.filter(|inside| in_tree.is_none_or(|tree| tree.as_os_str().len() > inside.as_os_str().len()))
        {
            return in_git_folder(inside);
        }
        let mut names = in_tree.unwrap_or(&path).iter();
        while let Some(name) = names.next() {
            match (name == GIT, names.as_path().as_os_str().is_empty()) {
                (true, _) if removes => return None,
                (true, true) => return in_any_folder(name),
                (true, false) => return in_git_folder(names.as_path()),
                (false, _) => {}
            }
            if let Some(why) = in_tree.and_then(|_| in_any_folder(name)) {
                return Some(why);
            }
        }
        None
    }
}

type Spelling = fn(&Path) -> std::borrow::Cow<'_, Path>;

/// A name that a tool would act on as soon as it appears in a protected folder: settings and
/// workflows by their extension, git hooks by their lower-case words.
pub(super) fn is_live_name(path: &Path) -> bool {
    let settings = fold(path).extension().is_some_and(|extension| {
        ["json", "jsonc", "toml", "yml", "yaml", "xml", "md"].iter().any(|known| extension == *known)
    });
    let hook = |name: &OsStr| {
        name.as_encoded_bytes().iter().all(|byte| byte.is_ascii_lowercase() || *byte == b'-')
            && !name.as_encoded_bytes().starts_with(b"sed")
    };
    settings || path.file_name().is_some_and(hook)
}
