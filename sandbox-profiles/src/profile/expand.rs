//! `${...}` in a profile's entries.
//!
//! `${NAME}` and `${NAME:-default}` are variables of planlock's environment. Lower-case names are places of
//! the run. `${prefix:PROGRAM}` is where a program on `PATH` is installed, `${program:PROGRAM}` its file, and
//! `${package:PROGRAM}` the npm package that holds it. `${above:FILE}` and `${below:FILE}` are the folders of the
//! projects around the workspace that have such a file.

use policy::pattern::Pattern;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub environment: BTreeMap<String, String>,
    /// The user's real home.
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// `home`, `tmp`, `cache`, `repository`, `git_dir` and `git_common`.
    pub places: BTreeMap<&'static str, PathBuf>,
    /// Found before any step runs: `program_folders`, `installed`, `members`, `member_folders`, and the projects' `markers`.
    pub lists: BTreeMap<&'static str, Vec<PathBuf>>,
    /// Besides the workspace, the folders in which a step could have left a link.
    pub written_by_steps: Vec<PathBuf>,
    /// The placeholders of the run's secrets, and `${NAME}` for each. Settings that hold one are kept.
    pub stand_ins: Vec<String>,
}

pub(super) fn check(entry: &str) -> Result<(), &'static str> {
    let mut rest = entry;
    while let Some((_, tail)) = rest.split_once("${") {
        rest = tail.split_once('}').ok_or("has a \"${\" that is never closed")?.1;
    }
    Pattern::check(&format!("x{rest}"))
}

impl Machine {
    /// What an entry stands for here: nothing if it names something unset, several paths for `${above}`.
    pub fn patterns(&self, entry: &str) -> Vec<Pattern> {
        self.expand(entry, Pattern::escape)
            .iter()
            .map(|text| Pattern::parse(text, &self.workspace, &self.home))
            .collect()
    }

    /// An entry that names single paths.
    pub fn paths(&self, entry: &str) -> Vec<PathBuf> {
        self.expand(entry, str::to_owned).iter().map(|text| self.workspace.join(self.with_home(text))).collect()
    }

    /// The value of a variable that a profile sets.
    pub fn text(&self, entry: &str) -> Option<String> {
        self.expand(entry, str::to_owned).first().map(|text| self.with_home(text))
    }

    /// Each executable of this name on `PATH`, in order.
    pub fn find_program<'a>(&'a self, name: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        self.path_folders().map(move |folder| folder.join(name)).filter(|file| is_executable(file))
    }

    /// The real folders on `PATH` that no step could have had a say in, each once.
    pub fn program_folders(&self) -> Cow<'_, [PathBuf]> {
        if let Some(known) = self.lists.get("program_folders") {
            return known.into();
        }
        let mut folders: Vec<PathBuf> = Vec::new();
        for folder in self.path_folders().filter_map(|folder| self.trusted_target(folder)) {
            folders.extend((!folders.contains(&folder)).then_some(folder));
        }
        folders.into()
    }

    pub fn steps_may_write(&self, path: &Path) -> bool {
        self.written_by_steps.iter().chain([&self.workspace]).any(|folder| path.starts_with(folder))
    }

    /// Whether a folder on `PATH`, or the real file of a program there, is in this folder.
    pub(super) fn path_leads_into(&self, folder: &Path) -> bool {
        folder.exists().then(|| self.trusted_target(folder)).flatten().is_some_and(|real| {
            self.path_folders().any(|on_path| on_path.starts_with(folder))
                || self.list("installed").any(|path| path.starts_with(&real))
        })
    }

    /// The real path, unless a step could have had a say in it by a link in a folder such as `.venv/bin`.
    fn trusted_target(&self, path: &Path) -> Option<PathBuf> {
        let real: PathBuf = self.target_from_real_folder(path)?;
        let mut folders = path.ancestors().skip(1).filter_map(|folder| folder.canonicalize().ok());
        (real == path || !folders.any(|folder| self.steps_may_write(&folder))).then_some(real)
    }

    /// The same for a name in a real folder.
    pub(super) fn target_from_real_folder(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok().filter(|real| !self.steps_may_write(real) && !self.steps_may_write(path))
    }

    /// The real file of each program of this name on `PATH`.
    fn real_programs(&self, name: &str) -> Vec<PathBuf> {
        let folders: Cow<'_, [PathBuf]> = self.program_folders();
        let files = folders.iter().map(|folder| folder.join(name)).filter(|file| is_executable(file));
        files.filter_map(|file| self.target_from_real_folder(&file)).collect()
    }

    /// Whether a folder holds much besides software, as the home folder does.
    pub(super) fn is_shared(&self, folder: &Path) -> bool {
        self.home.starts_with(folder)
            || self.workspace.starts_with(folder)
            || folder.ends_with(".local")
            || folder.ends_with(".cargo")
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &Path> {
        self.lists.get(name).into_iter().flatten().map(PathBuf::as_path)
    }

    fn path_folders(&self) -> impl Iterator<Item = &Path> {
        let folders = self.environment.get("PATH").into_iter().flat_map(|path| path.split(':'));
        folders.map(Path::new).filter(|folder| folder.is_absolute())
    }

    fn with_home(&self, text: &str) -> String {
        text.strip_prefix("~/").map_or_else(|| text.to_owned(), |rest| self.home.join(rest).display().to_string())
    }

    fn expand<'a>(&self, entry: &'a str, quote: fn(&str) -> String) -> Vec<Cow<'a, str>> {
        let Some((before, (name, after))) =
            entry.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        else {
            return vec![entry.into()];
        };
        let (values, tails) = (self.values(name), self.expand(after, quote));
        let joined = |value: &String, tail: &Cow<'_, str>| [before, &quote(value), tail].concat().into();
        values.iter().flat_map(|value| tails.iter().map(move |tail| joined(value, tail))).collect()
    }

    fn values(&self, name: &str) -> Vec<String> {
        let shown = |path: &Path| path.display().to_string();
        let real_files = |program| self.real_programs(program).into_iter();
        let holding = |file| self.list("markers").filter(move |path| path.ends_with(file)).filter_map(Path::parent);
        match name.split_once(':') {
            Some(("program", program)) => real_files(program).map(|file| shown(&file)).collect(),
            Some(("prefix", program)) => {
                real_files(program).filter_map(|file| self.prefix_of(&file).map(shown)).collect()
            }
            Some(("package", program)) => real_files(program).filter_map(|file| package_of(&file).map(shown)).collect(),
            Some(("leading_to", inner)) => {
                let above = |end: &String| Vec::from_iter(Path::new(end).ancestors().skip(1).map(shown));
                self.values(inner).iter().flat_map(above).collect()
            }
            Some(("above", file)) => holding(file).filter(|at| !at.starts_with(&self.workspace)).map(shown).collect(),
            Some(("below", file)) => holding(file).filter(|at| !self.workspace.starts_with(at)).map(shown).collect(),
            Some((variable, default)) => {
                vec![self.variable(variable).unwrap_or_else(|| default.trim_start_matches('-').to_owned())]
            }
            None if name == "above" => self.workspace.ancestors().skip(1).map(shown).collect(),
            None if name == "path" => self.path_folders().map(shown).collect(),
            None if name == "workspace" => vec![shown(&self.workspace)],
            None if self.lists.contains_key(name) => self.list(name).map(shown).collect(),
            None => self.places.get(name).map(|path| shown(path)).or_else(|| self.variable(name)).into_iter().collect(),
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.environment.get(name).filter(|value| !value.is_empty()).cloned()
    }

    /// The folder above `bin`, unless that is a place that holds much else, such as the home folder.
    fn prefix_of<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        file.parent().filter(|folder| folder.ends_with("bin"))?.parent().filter(|prefix| !self.is_shared(prefix))
    }
}

pub(super) fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
}

/// The outermost `node_modules/NAME` or `node_modules/@SCOPE/NAME` above a file.
fn package_of(file: &Path) -> Option<&Path> {
    let depth = file.iter().position(|name| name == "node_modules")?;
    let scoped = file.iter().nth(depth + 1)?.as_encoded_bytes().starts_with(b"@");
    file.ancestors().find(|folder| folder.iter().count() == depth + 2 + usize::from(scoped))
}
