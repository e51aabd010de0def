//! The run's private folders, and what profiles put in them and in planlock's cache.

use crate::error::{Context, Result};
use crate::paths::real;
use crate::sandbox::wall::existing;
use crate::undo::remove_tree;
use policy::pattern::Pattern;
use sandbox_profiles::profile::{Machine, Profile, Seed};
use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Holds `home`, `tmp` and a link to planlock. It is near the top of the tree, since socket paths must be short.
pub struct Private {
    pub root: PathBuf,
}

impl Private {
    pub fn new(helper: Option<&Path>) -> Result<Self> {
        let parent = std::env::temp_dir();
        let made = tempfile::Builder::new()
            .prefix("planlock-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(&parent)
            .at("make a folder in", &parent)?;
        let private = Self { root: real(&made.keep()) };
        [private.home(), private.tmp()].iter().try_for_each(fs::create_dir).at("fill", &private.root)?;
        helper.map_or(Ok(()), |program| symlink(program, private.root.join("planlock"))).at("fill", &private.root)?;
        Ok(private)
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        let _ = remove_tree(&self.root);
    }
}

/// Copies settings and seeds caches. Returns each settings file's real path with the text that stands in for it.
/// No step is running, but an earlier one may have left links in the cache, so none is followed.
pub fn furnish(profile: &Profile, machine: &Machine, roots: &[&Path]) -> Result<HashMap<PathBuf, String>> {
    let own = |entry: &str| {
        machine
            .paths(entry)
            .into_iter()
            .find(|path| roots.iter().any(|root| path.starts_with(root)) && !path.iter().any(|part| part == ".."))
    };
    for seed in &profile.seed {
        if let Some((from, to)) = machine.paths(&seed.from).first().zip(own(&seed.to)) {
            fill(seed, from, &to).at("fill the cache", &to)?;
        }
    }
    let (mut stand_ins, mut copies) = (HashMap::new(), HashMap::<PathBuf, String>::new());
    for config in &profile.config {
        let to = config.to.as_deref().and_then(own);
        to.iter().try_for_each(|to| {
            make_folders(to.parent().unwrap_or(to)).and_then(|()| remove_tree(to)).at("replace", to)
        })?;
        for (from, bytes) in
            machine.paths(&config.from).into_iter().filter_map(|from| Some((real(&from), fs::read(&from).ok()?)))
        {
            let text = config.sanitize(&bytes);
            to.iter().for_each(|to| copies.entry(to.clone()).or_default().push_str(&text));
            stand_ins.insert(from, text);
        }
    }
    copies.iter().try_for_each(|(to, text)| fs::write(to, text).at("write", to))?;
    Ok(stand_ins)
}

fn fill(seed: &Seed, from: &Path, to: &Path) -> io::Result<()> {
    let matching = |globs: &[String]| {
        globs.iter().flat_map(|glob| existing(&Pattern::parse(glob, from, from))).collect::<Vec<_>>()
    };
    let mut ready = PathBuf::new();
    let mut place_for = |shared: &Path| -> io::Result<PathBuf> {
        let own = to.join(shared.strip_prefix(from).map_err(io::Error::other)?);
        if let Some(folder) = own.parent().filter(|folder| *folder != ready) {
            make_folders(folder)?;
            folder.clone_into(&mut ready);
        }
        Ok(own)
    };
    for shared in matching(&seed.link) {
        let own = place_for(&shared)?;
        if own.symlink_metadata().is_err() {
            symlink(&shared, &own)?;
        }
    }
    let files = matching(&seed.copy)
        .into_iter()
        .flat_map(walkdir::WalkDir::new)
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    for shared in files.map(walkdir::DirEntry::into_path) {
        let (own, modified) =
            (place_for(&shared)?, |path: &Path| path.symlink_metadata().and_then(|about| about.modified()).ok());
        if modified(&own) < modified(&shared) {
            remove_tree(&own)?;
            fs::copy(&shared, &own)?;
        }
    }
    Ok(())
}

/// Like `mkdir -p`, but replaces whatever is not a real folder.
fn make_folders(folder: &Path) -> io::Result<()> {
    if crate::handle::Handle::exact(folder).is_ok_and(|found| found.is_folder()) {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), make_folders)?;
    if folder.symlink_metadata().is_ok_and(|about| about.is_dir()) {
        Ok(())
    } else {
        remove_tree(folder).and_then(|()| fs::create_dir(folder))
    }
}
