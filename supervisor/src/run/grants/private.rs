//! The run's private folders, and what profiles put in them and in planlock's cache.

use super::certificates::{Authority, named_in};
use super::seeds::{fill, fill_if_changed};
use crate::error::{Context, Result};
use crate::git::settings::{with_includes, with_includes_in};
use crate::paths::real;
use crate::project::Project;
use crate::state::make_folders;
use crate::terminal::say;
use egress::Keyring;
use sandbox::EarlySpares;
use sandbox_profiles::profile::{ConfigFile, ConfigFormat, Machine, Profile};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use undo::handle::{errno, if_reachable};
use undo::remove_tree;

/// A socket's path has 107 bytes, and programs count on a `TMPDIR` that leaves them 40 or more.
const LONGEST_PARENT: usize = 44;

/// Holds `home`, `tmp` and a link to planlock. It is near the top of the tree, since socket paths must be short.
pub struct Private {
    pub root: PathBuf,
    pub spares: Arc<EarlySpares>,
    /// It is a CI job's, whose steps share it.
    is_kept: bool,
}

impl Private {
    pub fn new(helper: Option<&Path>) -> Result<Self> {
        let is_long = |folder: &PathBuf| folder.as_os_str().len() > LONGEST_PARENT;
        let is_open = |folder: &&str| nix::unistd::access(*folder, nix::unistd::AccessFlags::W_OK).is_ok();
        let parent: PathBuf = match (std::env::temp_dir(), Some("/tmp").filter(is_open)) {
            (own, Some(short)) if is_long(&own) => short.into(),
            (own, _) => own,
        };
        let made = tempfile::Builder::new()
            .prefix("planlock-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(&parent)
            .at("make a folder in", &parent)?;
        let private = Self { root: real(&made.keep()), spares: Arc::default(), is_kept: false };
        [private.home(), private.tmp()].iter().try_for_each(fs::create_dir).at("fill", &private.root)?;
        helper.map_or(Ok(()), |program| symlink(program, private.root.join("planlock"))).at("fill", &private.root)?;
        Ok(private)
    }

    /// Leaves the folder for a job's steps.
    pub fn keep(mut self) -> PathBuf {
        self.is_kept = true;
        self.root.clone()
    }

    pub fn of_job(root: &Path) -> Self {
        Self { root: root.to_owned(), spares: Arc::default(), is_kept: true }
    }

    /// Puts planlock's copy of some settings in place, unless an earlier step of the job has written its own there.
    pub fn put_settings(&self, file: &Path, text: Option<&str>) -> Result<()> {
        let is_a_steps = || file.symlink_metadata().is_ok_and(|about| about.modified().ok() != Some(UNIX_EPOCH));
        if self.is_kept && file.starts_with(self.home()) && is_a_steps() {
            return Ok(());
        }
        make_folders(file.parent().unwrap_or(file)).and_then(|()| remove_tree(file)).at("replace", file)?;
        let Some(text) = text else { return Ok(()) };
        let mut copy = File::create_new(file).at("write", file)?;
        copy.write_all(text.as_bytes())
            .and_then(|()| if self.is_kept { copy.set_modified(UNIX_EPOCH) } else { Ok(()) })
            .at("write", file)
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
        // Or another thread might yet make them.
        drop(self.spares.take());
        if !self.is_kept {
            let _ = remove_tree(&self.root).at("remove", &self.root).inspect_err(|error| say(&error.problem));
        }
    }
}

/// Copies settings and seeds caches. Returns each settings file's real path with the text that stands in for it.
/// No step is running, but an earlier one may have left links in the cache, so none is followed.
pub fn populate(
    profile: &Profile,
    (machine, keyring): (&Machine, &Keyring),
    workdir: &Project,
    (private, cache): (&Private, &Path),
) -> Result<HashMap<PathBuf, String>> {
    let roots: [&Path; 3] = [&private.home(), &private.tmp(), cache];
    let own = |entry: &str| {
        machine
            .paths(entry)
            .into_iter()
            .find(|path| roots.iter().any(|root| path.starts_with(root)) && !path.iter().any(|part| part == ".."))
    };
    for (number, seed) in profile.seed.iter().enumerate() {
        if let Some((from, to)) = machine.paths(&seed.from).first().zip(own(&seed.to)) {
            let record: PathBuf = workdir.store.folder.join(format!("seeded-{}-{number}", hex::encode(&profile.name)));
            let lasts: bool = !to.starts_with(&private.root);
            let filled =
                if lasts { fill_if_changed(seed, machine, (from, &to), &record) } else { fill(seed, from, &to) };
            filled.at("fill the cache", &to)?;
        }
    }
    let mut sanitized_files = HashMap::new();
    for config in &profile.config {
        let found = config.from.iter().flat_map(|entry| machine.paths(entry)).filter(|file| file.is_file());
        let found = found.filter(|file| !machine.steps_may_write(file) || real(file) == *file);
        let (mut files, mut texts) = (Vec::new(), Vec::new());
        for file in found {
            if let Some(bytes) = read(config, &file, workdir)? {
                files.push(real(&file));
                texts.push(config.sanitize_but(&keyring.conceal(&bytes), &machine.stand_ins));
            }
        }
        for Authority { file, in_home, text } in texts.iter().flat_map(|it| named_in(it, &workdir.root, &workdir.home))
        {
            if let Some(to) = in_home.and_then(|rest| own(&format!("${{home}}/{}", rest.display()))) {
                make_folders(to.parent().unwrap_or(&to)).and_then(|()| remove_tree(&to)).at("replace", &to)?;
                fs::write(&to, &text).at("write", &to)?;
            }
            sanitized_files.insert(file, text);
        }
        let Some(to) = config.to.as_deref().and_then(own) else {
            sanitized_files.extend(files.into_iter().zip(texts));
            continue;
        };
        // A search of parent folders may meet the original too, and cargo would apply its lists twice.
        sanitized_files.extend(files.into_iter().map(|file| (file, String::new())));
        // Only git's format allows a section to come twice.
        if config.format != ConfigFormat::Git {
            texts.truncate(1);
        }
        texts.extend(config.add.as_deref().and_then(|text| machine.text(text)).map(|text| text + "\n"));
        private.put_settings(&to, (!texts.is_empty()).then(|| texts.concat()).as_deref())?;
    }
    Ok(sanitized_files)
}

/// `None` for a file that the user's own tools could not read either.
fn read(config: &ConfigFile, file: &Path, workdir: &Project) -> Result<Option<Vec<u8>>> {
    let bytes = if_reachable(fs::read(file).map_err(errno)).at("read", file)?;
    if config.format != ConfigFormat::Git || bytes.is_none() {
        return Ok(bytes);
    }
    match (&workdir.repository, workdir.git_program()) {
        // There git can tell which conditional includes apply.
        (Some(repository), _) => with_includes(repository, file).map(Some),
        (None, Ok(program)) => with_includes_in(&program, &workdir.root, file).map(Some),
        (None, Err(_)) => Ok(None),
    }
}
