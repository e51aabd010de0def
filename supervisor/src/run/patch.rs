//! A run's change as a patch for the reviewer and, for a preview, as the files that `merge` puts in place.

use super::agreement::Agreement;
use super::recorder::Recorder;
use crate::error::{Context, Error, Result};
use crate::git::{self, Git};
use crate::paths::is_within;
use crate::project::Project;
use crate::state::RunFolder;
use policy::files::target_path;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use undo::stored::{Versioned, or_absent};
use undo::{Changed, State, remove_tree};

/// In place, the patch is only for reading, so it is kept small.
const MOST_FILES_IN_PLACE: usize = 200;
const MOST_BYTES_IN_PLACE: u64 = 1 << 20;

/// A run's stored change.
pub struct Patch<'a> {
    run: &'a RunFolder,
}

impl<'a> Patch<'a> {
    pub fn of(run: &'a RunFolder) -> Self {
        Self { run }
    }

    fn staging(&self) -> PathBuf {
        self.run.path.join("change")
    }

    /// A preview's changes, with paths relative to the repository.
    pub fn previewed_changes(&self) -> Result<Vec<Changed>> {
        let file = self.staging().join("list.json");
        Versioned::read(&file).and_then(|list| list.ok_or(io::ErrorKind::NotFound.into())).at("read", &file)
    }

    pub fn previewed_content(&self, relative: &Path) -> PathBuf {
        self.staging().join("b").join(relative)
    }

    /// The patch for a report, which holds no value of a passed-in variable.
    pub fn shown(&self) -> Option<String> {
        let bytes = or_absent(fs::read(self.run.patch_file().with_extension("shown")))
            .ok()?
            .or_else(|| fs::read(self.run.patch_file()).ok())?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Copies of the changed files, so that the patch can be made after they are put back.
pub struct Staged {
    whole: bool,
    /// For the reviewer, if some paths are left out.
    note: Option<String>,
}

pub fn missing(error: Error) -> Option<String> {
    Some(format!("there is no patch: {}", error.problem))
}

impl Staged {
    /// Unless `whole`, large files and those past the limit are left out.
    pub fn new(changes: &[&Changed], whole: bool, agreement: &Agreement, recorder: &Recorder) -> Result<Self> {
        let (workdir, staging) = (agreement.workdir(), Patch::of(&recorder.folder).staging());
        let top = workdir.top();
        let mut inside: Vec<&Changed> = changes.iter().copied().filter(|change| is_within(&change.path, top)).collect();
        if let Some(repository) = workdir.repository.as_ref().filter(|_| whole) {
            let planned: HashSet<PathBuf> = agreement
                .plan()
                .file_steps()
                .flat_map(|step| {
                    target_path(&workdir.root, &step.target).ancestors().map(Path::to_owned).collect::<Vec<_>>()
                })
                .collect();
            let ignored =
                git::ignore::ignored(repository, &inside.iter().map(|change| change.path.clone()).collect::<Vec<_>>())?;
            inside.retain(|change| !ignored.contains(&change.path) || planned.contains(&change.path));
        }
        let size = |path: &Path| path.symlink_metadata().map_or(0, |about| about.len());
        let is_small = |change: &&&Changed| {
            size(&change.path).max(recorder.undo().before.old_content(&change.path).map_or(0, |old| size(&old)))
                <= MOST_BYTES_IN_PLACE
        };
        let shown: Vec<&Changed> = if whole {
            inside.clone()
        } else {
            inside.iter().filter(is_small).take(MOST_FILES_IN_PLACE).copied().collect()
        };
        let relative = |change: &Changed| change.path.strip_prefix(top).unwrap_or(&change.path).to_owned();

        let stage_all = || -> io::Result<()> {
            remove_tree(&staging)?;
            ["a", "b"].iter().try_for_each(|side| fs::create_dir_all(staging.join(side)))?;
            for change in &shown {
                stage_file(
                    &staging.join("a").join(relative(change)),
                    &change.before,
                    recorder.undo().before.old_content(&change.path).map(File::open).transpose()?,
                )?;
                stage_file(&staging.join("b").join(relative(change)), &change.after, change.new_content()?)?;
            }
            let list: Vec<Changed> =
                shown.iter().map(|change| Changed { path: relative(change), ..(*change).clone() }).collect();
            Versioned::new(list).write(&staging.join("list.json"))
        };
        stage_all().inspect_err(|_| drop(remove_tree(&staging))).at("write", &staging)?;
        let note = (shown.len() < inside.len())
            .then(|| format!("the patch shows {} of {} changed paths", shown.len(), inside.len()));
        Ok(Self { whole, note })
    }

    /// Returns a line for the reviewer if the patch is not whole.
    pub fn write(self, workdir: &Project, recorder: &Recorder) -> Result<Option<String>> {
        let staging = Patch::of(&recorder.folder).staging();
        let options = "diff --no-index --binary --no-prefix --no-renames --no-color --no-ext-diff --no-textconv a b";
        let patch = workdir
            .git_program()
            .and_then(|program| Git::alone(&program, &staging).args(options.split(' ')).output(&[0, 1]));
        let _ = remove_tree(&if self.whole { staging.join("a") } else { staging });
        let (patch, file) = (patch?, recorder.folder.patch_file());
        let exact = String::from_utf8_lossy(&patch);
        let mut redacted = exact.clone().into_owned();
        recorder.journal.redact(&mut redacted);
        let shown = file.with_extension("shown");
        let kept = if redacted == exact { remove_tree(&shown) } else { fs::write(shown, redacted) };
        kept.and_then(|()| fs::write(&file, &patch)).at("write", &file).map(|()| self.note)
    }
}

fn stage_file(to: &Path, state: &State, content: Option<File>) -> io::Result<()> {
    let folder = || fs::create_dir_all(to.parent().unwrap_or(to));
    match (state, content) {
        (State::Link { target }, _) => folder().and_then(|()| symlink(target, to)),
        (State::File { mode, .. }, Some(mut content)) => {
            folder()?;
            io::copy(
                &mut content,
                &mut File::options().write(true).create_new(true).mode(0o600 | (mode & 0o100)).open(to)?,
            )
            .map(drop)
        }
        _ => Ok(()),
    }
}
