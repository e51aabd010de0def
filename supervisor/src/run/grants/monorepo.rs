//! The projects around a workspace: the monorepo that it is a member of, and those in its subfolders.

use crate::cache::Listings;
use crate::error::Result;
use crate::git::Repository;
use crate::git::untracked::Untracked;
use crate::project::Project;
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use policy::secret::looks_secret;
use sandbox_profiles::profile::{Kind, Lister, Listing, Profile};
use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use undo::handle::read_plain;

/// Outside a repository, a file with this text in it marks the top of a monorepo.
const TOPS: [(&str, &str); 9] = [
    ("Cargo.toml", "[workspace"),
    ("package.json", "\"workspaces\""),
    ("pnpm-workspace.yaml", ""),
    ("deno.json", "\"workspace\""),
    ("go.work", ""),
    ("pyproject.toml", "workspace]"),
    ("pom.xml", "<modules>"),
    ("settings.gradle", "include"),
    ("settings.gradle.kts", "include"),
];
/// What git ignores and another member's build needs: packages, output, lock files and generated code.
const BUILT: &str = "node_modules vendor dist build target lib out gen generated .venv venv __pycache__ .gradle .turbo
    .nx .yarn .pnp.* .*_cache *.egg-info *.lock *-lock.* go.work* *.{tsbuildinfo,d.ts,map,py,pyc,go,rs,so,a,o,h}";
/// These hold other people's projects, or none.
const UNSEARCHED: [&str; 6] = ["node_modules", "vendor", "target", "build", "dist", "venv"];
/// As in `packages/app/package.json`.
const DEEPEST_MARKER: usize = 3;
const MOST_SEARCHED: usize = 20_000;
const MOST_MARKER_BYTES: usize = 1 << 20;

/// The folders above the workspace that belong to its monorepo, nearest first.
fn folders_above(workdir: &Project) -> Vec<&Path> {
    // The home folder may be a repository of dotfiles, and anyone can leave a file in /tmp.
    let is_own = |folder: &&Path| {
        !workdir.home.starts_with(folder) && folder.metadata().is_ok_and(|about| about.mode() & libc::S_ISVTX == 0)
    };
    let mut above: Vec<&Path> = workdir.root.ancestors().skip(1).take_while(is_own).collect();
    let in_repository = repository_of(workdir).map(|repository| &repository.root);
    let is_top = |folder: &&Path| match in_repository {
        Some(root) => folder == root,
        None => TOPS.iter().any(|(name, text)| holds(&folder.join(name), text)),
    };
    above.truncate(above.iter().position(is_top).map_or(0, |top| top + 1));
    above
}

fn repository_of(workdir: &Project) -> Option<&Repository> {
    workdir.repository.as_ref().filter(|repository| !workdir.home.starts_with(&repository.root))
}

fn holds(file: &Path, text: &str) -> bool {
    read_plain(file, MOST_MARKER_BYTES)
        .ok()
        .flatten()
        .is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

fn is_searched(folder: &OsStr) -> bool {
    !folder.as_encoded_bytes().starts_with(b".") && !UNSEARCHED.iter().any(|name| folder == *name)
}

/// Gives each entry of a folder's first levels to `visit` with its own folder, the nearest first. No link is followed.
fn near_top_of(top: &Path, depth: usize, lister: &mut dyn Lister, mut visit: impl FnMut(&Path, &OsStr, Kind<'_>)) {
    let (mut pending, mut room) = (VecDeque::from([(top.to_owned(), 1)]), MOST_SEARCHED);
    while let Some((folder, level)) = pending.pop_front().filter(|_| room > 0) {
        let listing: Listing = lister.list(&folder).unwrap_or_default();
        for (name, kind) in listing.entries().take(room) {
            room -= 1;
            visit(&folder, name, kind);
            if kind == Kind::Folder && level < depth && is_searched(name) {
                pending.push_back((folder.join(name), level + 1));
            }
        }
    }
}

/// The files in, above and just below the workspace that mark a project, each with the name of its profile.
pub fn markers<'a>(workdir: &Project, profiles: &'a [Profile]) -> Vec<(PathBuf, &'a str)> {
    let (mut found, mut listings) =
        (Vec::new(), Listings::open(workdir.store.folder.join("listed-projects"), MOST_SEARCHED));
    let above = folders_above(workdir).into_iter().map(|folder| (folder, 1));
    for (top, depth) in above.chain([(workdir.root.as_path(), DEEPEST_MARKER)]) {
        near_top_of(top, depth, &mut listings, |folder, name, kind| {
            let text = name.to_string_lossy();
            let is_marked = |profile: &&Profile| profile.is_marked_by(&text, |it| holds(&folder.join(name), it));
            let marked = profiles.iter().filter(|_| kind != Kind::Folder).filter(is_marked);
            found.extend(marked.map(|profile| (folder.join(name), profile.name.as_str())));
        });
    }
    listings.save();
    found
}

/// What a member may read of its monorepo.
#[derive(Default)]
pub struct Members {
    pub readable: Vec<PathBuf>,
    /// The folders with a closed file beneath them, which are granted entry by entry.
    pub listable: Vec<PathBuf>,
}

impl Members {
    pub fn around(workdir: &Project) -> Result<Self> {
        let Some(top) = folders_above(workdir).pop() else { return Ok(Self::default()) };
        let mut closed: BTreeSet<PathBuf> = match repository_of(workdir) {
            Some(repository) => private_files(repository, &workdir.root)?,
            None => secrets_in(top, workdir),
        };
        closed.retain(|path| !path.starts_with(&workdir.root));
        let split: BTreeSet<&Path> =
            closed.iter().flat_map(|path| path.ancestors().skip(1)).filter(|above| above.starts_with(top)).collect();
        let searched = split.iter().filter(|folder| !folder.ancestors().any(|above| closed.contains(above)));
        let listable: Vec<PathBuf> = searched.map(|folder| folder.to_path_buf()).collect();
        let entries = listable.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let open = entries.filter(|path| !closed.contains(path) && !split.contains(path.as_path()));
        Ok(Self { readable: open.chain(closed.is_empty().then(|| top.to_owned())).collect(), listable })
    }
}

/// A step can read every tracked file in the history anyway. The others are one person's own.
fn private_files(repository: &Repository, workspace: &Path) -> Result<BTreeSet<PathBuf>> {
    let (root, Untracked { ignored, new }) = (&repository.root, Untracked::outside(repository, workspace)?);
    let built: PathSet =
        BUILT.split_whitespace().map(|name| Pattern::parse(&format!("**/{name}/"), root, root)).collect();
    let private = ignored.into_iter().filter(|path| is_secret(path) || !built.contains(&root.join(path)));
    Ok(private.chain(new.into_iter().filter(|path| is_secret(path))).map(|path| root.join(path)).collect())
}

fn secrets_in(top: &Path, workdir: &Project) -> BTreeSet<PathBuf> {
    let (mut folders, mut listings) =
        (vec![top.to_owned()], Listings::open(workdir.store.folder.join("listed-members"), MOST_SEARCHED));
    near_top_of(top, DEEPEST_MARKER, &mut listings, |folder, name, kind| {
        folders.extend((kind == Kind::Folder && is_searched(name)).then(|| folder.join(name)));
    });
    listings.save();
    let entries = folders.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    entries.filter(|entry| is_secret(entry.file_name().as_ref())).map(|entry| entry.path()).collect()
}

fn is_secret(path: &Path) -> bool {
    looks_secret(path) || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env."))
}
