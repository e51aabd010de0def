//! git's settings: the files that they come from, and the files that they have git run.

use super::{Git, Repository};
use crate::error::Result;
use crate::handle::read_plain;
use crate::paths::real;
use policy::git::{is_include, programs_in};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const LIST: [&str; 4] = ["config", "--list", "--show-origin", "-z"];
const MAX_CONFIG_BYTES: usize = 4 << 20;

const SETTINGS: Reason = Reason::Fixed("git reads settings from it, and runs the programs that they name");
const HOOKS: Reason = Reason::Fixed("git runs the hooks in it");

pub struct Setting {
    /// The file, unless it came from a variable.
    origin: Option<PathBuf>,
    /// In lower case, but for a subsection.
    pub key: String,
    pub value: String,
}

/// The paths that decide what git runs, each with its reason.
pub type Steering = Vec<(PathBuf, Reason)>;

#[derive(Clone)]
pub enum Reason {
    Fixed(&'static str),
    /// The setting that names it as a program.
    RunBy(String),
}

impl std::fmt::Display for Reason {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fixed(why) => formatter.write_str(why),
            Self::RunBy(key) => write!(formatter, "git's setting {key} runs it"),
        }
    }
}

fn parse(output: &[u8], folder: &Path) -> Vec<Setting> {
    let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
    let setting = |[origin, entry]: &[&[u8]; 2]| {
        let entry = String::from_utf8_lossy(entry);
        let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
        let origin = origin.strip_prefix(b"file:").map(|file| folder.join(OsStr::from_bytes(file)));
        Setting { origin, key: key.to_owned(), value: value.to_owned() }
    };
    fields.as_chunks().0.iter().map(setting).collect()
}

/// The settings in one file, with no include followed. `None` if git cannot parse it.
pub fn in_file(program: &Path, file: &Path) -> Result<Option<Vec<Setting>>> {
    let git = Git::alone(program, "/".as_ref()).args(LIST).args(["--file".as_ref(), file]);
    git.finish(&[0, 128]).map(|output| output.status.success().then(|| parse(&output.stdout, "/".as_ref())))
}

/// Those that apply in a repository, from every file and variable.
pub fn in_force(repository: &Repository) -> Result<Vec<Setting>> {
    let git = Git::alone(&repository.program.clone()?, &repository.root).with_users_settings().inside(repository);
    Ok(parse(&git.args(LIST).output(&[0])?, &repository.root))
}

pub fn last<'a>(settings: &'a [Setting], key: &str) -> Option<&'a str> {
    settings.iter().rev().find(|setting| setting.key == key).map(|setting| setting.value.as_str())
}

/// Reads settings for the paths in them.
pub struct Reader<'a> {
    pub program: &'a Path,
    pub home: &'a Path,
}

impl Reader<'_> {
    /// For the user's own files and, if there is one, a repository with its submodules.
    pub fn steering(&self, repository: Option<&Repository>) -> Result<Steering> {
        let mut found: Steering = self.users_files().into_iter().map(|file| (file, SETTINGS)).collect();
        let Some(repository) = repository else {
            let listed = Git::alone(self.program, "/".as_ref()).with_users_settings().args(LIST).output(&[0, 128])?;
            found.extend(self.named_by(parse(&listed, "/".as_ref()), None)?);
            return Ok(found);
        };
        found.extend(self.with_own_files(in_force(repository)?, repository)?);
        let mut pending = self.submodules(repository)?;
        while let Some(submodule) = pending.pop() {
            // What lies in a submodule's own tree is judged if the run changes it, which spares a process for each.
            let reaches_out = |name: &str| {
                let text =
                    read_plain(&real(&submodule.git_dir.join(name)), MAX_CONFIG_BYTES).map(Option::unwrap_or_default);
                text.map_or(true, |text| {
                    let text = String::from_utf8_lossy(&text).to_lowercase();
                    text.lines().any(|line| {
                        line.contains("include")
                            || line.contains("hookspath")
                            || (line.contains("../") && !line.contains("worktree"))
                    })
                })
            };
            if ["config", "config.worktree"].into_iter().any(reaches_out) {
                found.extend(self.of_repository(&submodule)?);
            }
            found.push((submodule.common_dir.join("hooks"), HOOKS));
            pending.extend(self.submodules(&submodule)?);
        }
        Ok(found)
    }

    /// For a repository's own files, without the user's.
    pub fn of_repository(&self, repository: &Repository) -> Result<Steering> {
        self.with_own_files(Vec::new(), repository)
    }

    /// They are named even if git has listed them: one that is too old for a repository lists none of its settings.
    fn with_own_files(&self, mut settings: Vec<Setting>, repository: &Repository) -> Result<Steering> {
        for file in [repository.common_dir.join("config"), repository.git_dir.join("config.worktree")] {
            settings.push(Setting {
                origin: None,
                key: "include.path".to_owned(),
                value: file.to_string_lossy().into_owned(),
            });
        }
        let mut found = self.named_by(settings, Some(&repository.root))?;
        found.push((repository.common_dir.join("hooks"), HOOKS));
        Ok(found)
    }

    /// An included file counts whether or not it exists, and whether or not its condition holds today.
    fn named_by(&self, mut pending: Vec<Setting>, work_tree: Option<&Path>) -> Result<Steering> {
        let mut read: HashSet<PathBuf> = pending.iter().filter_map(|setting| setting.origin.clone()).collect();
        let (mut found, mut parsed): (Steering, HashSet<(PathBuf, PathBuf)>) =
            (read.iter().map(|file| (file.clone(), SETTINGS)).collect(), HashSet::new());
        while let Some(Setting { origin, key, value }) = pending.pop() {
            let in_work_tree = |text: &str| self.path(text, work_tree);
            if is_include(&key) {
                let Some(file) = self.path(&value, origin.as_deref().and_then(Path::parent)) else { continue };
                // By real paths too, or a file that includes itself through `..` would never end.
                let place = (real(&file), real(file.parent().unwrap_or(&file)));
                if read.insert(file.clone()) && parsed.insert(place) && file.is_file() {
                    pending.extend(in_file(self.program, &file)?.into_iter().flatten());
                }
                found.push((file, SETTINGS));
            }
            match key.as_str() {
                "core.hookspath" => found.extend(in_work_tree(&value).map(|folder| {
                    // husky's hooks are in `_`, and run their namesakes in the folder above.
                    let above = folder.parent().filter(|above| folder.ends_with("_") && Some(*above) != work_tree);
                    (above.map_or(folder.clone(), Path::to_owned), HOOKS)
                })),
                "init.templatedir" => found.extend(self.path(&value, None).map(|folder| (folder, HOOKS))),
                "core.excludesfile" => {
                    found.extend(in_work_tree(&value).map(|file| (file, Reason::Fixed("it chooses what git ignores"))))
                }
                _ => found.extend(
                    programs_in(&key, &value)
                        .iter()
                        .filter_map(|word| in_work_tree(word))
                        .filter(|file| !file.is_dir())
                        .map(|file| (file, Reason::RunBy(key.clone()))),
                ),
            }
        }
        Ok(found)
    }

    /// A path as git, or the shell that it starts, expands it.
    pub fn path(&self, text: &str, folder: Option<&Path>) -> Option<PathBuf> {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let start = match first {
            _ if text.is_empty() => return None,
            "" => "/".into(),
            "~" | "$HOME" | "${HOME}" => self.home.to_owned(),
            "%(prefix)" => self.program.parent()?.parent()?.to_owned(),
            _ if first.starts_with('~') => nix::unistd::User::from_name(&first[1..]).ok()??.dir,
            _ => folder?.join(first),
        };
        Some(start.join(rest).components().collect())
    }

    /// Where git looks, whether or not a file is there.
    fn users_files(&self) -> Vec<PathBuf> {
        let named = |name: &str| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = named("XDG_CONFIG_HOME").unwrap_or_else(|| self.home.join(".config")).join("git");
        let usual =
            [self.home.join(".gitconfig"), folder.join("config"), folder.join("ignore"), "/etc/gitconfig".into()];
        let others =
            [named("GIT_CONFIG_GLOBAL"), named("GIT_CONFIG_SYSTEM"), self.path("%(prefix)/etc/gitconfig", None)];
        usual.into_iter().chain(others.into_iter().flatten()).collect()
    }

    fn submodules(&self, repository: &Repository) -> Result<Vec<Repository>> {
        let file = repository.root.join(".gitmodules");
        let listed = if file.is_file() { in_file(self.program, &file)?.unwrap_or_default() } else { Vec::new() };
        let roots = listed
            .iter()
            .filter(|setting| setting.key.ends_with(".path"))
            .map(|setting| real(&repository.root.join(&setting.value)));
        let roots: HashSet<PathBuf> =
            roots.filter(|root| root.starts_with(&repository.root) && *root != repository.root).collect();
        Ok(roots.iter().filter_map(|root| Repository::at(root, &repository.program)).collect())
    }
}
