//! A folder that plans run in, with its repository, its configuration and its stored state.

mod places;

pub use places::{linked_paths, scopes_of};

use crate::error::{Context, Error, Result, exit, read_input};
use crate::git::Repository;
use crate::paths::real;
use crate::state::{Store, make_private, names_in, user_folder, write_atomically};
use crate::trust::Trust;
use policy::config::{Config, FILE_NAME};
use policy::plan::{Document, MAX_BYTES};
use sandbox_profiles::profile::Catalog;
use std::fs;
use std::path::{Path, PathBuf};

const MAX_PROFILE_BYTES: usize = 1 << 20;

/// A folder that plans run in.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) home: PathBuf,
    pub(crate) repository: Option<Repository>,
    pub(crate) store: Store,
    pub(crate) trust: Trust,
    pub(crate) signing_keys: Vec<PathBuf>,
}

/// What a commit's `planlock.toml` and the user's own profiles say.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub config: Config,
    pub catalog: Catalog,
}

/// A plan and the file that it came from.
#[derive(Clone, Debug)]
pub struct PlanFile {
    pub document: Document,
    /// Absolute; approvals are kept by this.
    pub path: PathBuf,
    /// As the user typed it.
    pub shown: String,
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        let document = Document::parse(&read_input(path, MAX_BYTES)?).map_err(|error| error.in_file(path.display()))?;
        Ok(Self {
            document,
            path: real(&std::path::absolute(path).at("find", path)?),
            shown: path.display().to_string(),
        })
    }

    pub fn amend_command(&self) -> String {
        format!("planlock approve {} --amend REASON", quoted(&self.shown))
    }
}

/// A word as a shell would take it.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}

/// Who approves or answers.
pub fn person() -> String {
    let uid = nix::unistd::getuid();
    nix::unistd::User::from_uid(uid).ok().flatten().map_or_else(|| format!("uid {uid}"), |user| user.name)
}

impl Workspace {
    /// Finds the folder's repository and stored state. Nothing is written.
    pub fn open(folder: &Path) -> Result<Self> {
        let root = folder.canonicalize().ok().filter(|root| root.is_dir() && root.to_str().is_some());
        let root = root.ok_or_else(|| {
            Error::usage(
                format!("the workspace {} is not a folder with a UTF-8 name", folder.display()),
                "give an existing folder with --workspace",
            )
        })?;
        let home = std::env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| Error::usage("there is no home folder", "set HOME"))?;
        let home = real(&home);
        let store = Store::new(&root, &home);
        if root.starts_with(&store.root) {
            return Err(Error::usage("the workspace is inside planlock's own state", "work in another folder"));
        }
        let repository = Repository::containing(&root);
        Ok(Self { repository, store, home, root, trust: Trust::default(), signing_keys: Vec::new() })
    }

    /// The repository's root, or the workspace's outside one.
    pub(crate) fn top(&self) -> &Path {
        self.repository.as_ref().map_or(&self.root, |repository| &repository.root)
    }

    pub(crate) fn git_program(&self) -> Result<PathBuf> {
        self.repository.as_ref().map_or_else(|| crate::git::program(&self.root), |own| own.program.clone())
    }

    pub(crate) fn head(&self) -> Result<Option<String>> {
        self.repository.as_ref().map_or(Ok(None), Repository::head)
    }

    pub(crate) fn profiles_folder(&self) -> PathBuf {
        user_folder("XDG_CONFIG_HOME", &self.home, ".config").join("profiles")
    }

    /// `planlock.toml` comes from the trusted base if one is named or detected, else from `commit`. It never comes
    /// from the working tree, which a step may have changed.
    pub(crate) fn settings(&self, commit: Option<&str>) -> Result<Settings> {
        self.require_whole_repository()?;
        let base = self.named_base()?;
        let commit = base.as_deref().or(commit);
        let mut settings = Settings::default();
        if let Some((repository, commit)) = self.repository.as_ref().zip(commit) {
            let place = |error: policy::error::InputError| error.in_file(format!("{FILE_NAME} in commit {commit:.12}"));
            settings.config = Config::parse(&self.committed_config(repository, commit)?).map_err(place)?;
            settings
                .config
                .profiles
                .iter()
                .try_for_each(|(name, table)| settings.catalog.add_table(name, table))
                .map_err(place)?;
        }
        for file in self.own_profiles()? {
            if let Some(name) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml")) {
                settings
                    .catalog
                    .add_file(name, &read_input(&file, MAX_PROFILE_BYTES)?)
                    .map_err(|error| error.in_file(file.display()))?;
            }
        }
        Ok(settings)
    }

    /// A repository that cannot be read must not pass for none, and so shed its ceiling.
    fn require_whole_repository(&self) -> Result<()> {
        let top = self.repository.as_ref().map(|repository| repository.root.as_path());
        let holds = |folder: &Path, name: &str| folder.join(name).symlink_metadata().is_ok();
        let mut passed_over = self.root.ancestors().take_while(|folder| Some(*folder) != top);
        passed_over.find(|folder| holds(folder, ".git") && holds(folder, FILE_NAME)).map_or(Ok(()), |folder| {
            Err(Error::usage(
                format!(
                    "{} is no repository that can be read, so its {FILE_NAME} cannot be",
                    folder.join(".git").display()
                ),
                "mend it until `git status` works there; if it is a leftover, remove it",
            ))
        })
    }

    /// A container's user often has a home folder that it cannot enter, and so no profiles.
    fn own_profiles(&self) -> Result<Vec<PathBuf>> {
        let folder = self.profiles_folder();
        let names = if folder.is_dir() { names_in(&folder)? } else { Vec::new() };
        Ok(names.into_iter().map(|name| folder.join(name)).collect())
    }

    /// The last commit's copy is kept, to keep git out of start-up.
    fn committed_config(&self, repository: &Repository, commit: &str) -> Result<Vec<u8>> {
        let (kept, heading) = (self.store.folder.join("committed-config"), format!("{commit}\n"));
        if let Some(bytes) =
            fs::read(&kept).ok().and_then(|bytes| bytes.strip_prefix(heading.as_bytes()).map(<[u8]>::to_vec))
        {
            return Ok(bytes);
        }
        let bytes = repository.file_in(commit, FILE_NAME)?.unwrap_or_default();
        // Only speed is lost if it cannot be kept.
        let _ =
            make_private(&self.store.folder).map(|()| write_atomically(&kept, &[heading.as_bytes(), &bytes].concat()));
        Ok(bytes)
    }

    /// Fails with 78 unless `baseCommit`, if given, is `head`.
    pub(crate) fn require_fresh(&self, file: &PlanFile, head: Option<&str>) -> Result<()> {
        let is_fresh = |base: String| {
            head.map_or(Ok(false), |head| {
                if head.starts_with(&base) { Ok(true) } else { self.only_adds_signed_plan(file, &base, head) }
            })
        };
        match &file.document.plan.base_commit {
            Some(base) if !is_fresh(base.to_lowercase())? => {
                let now = head.map_or("the workspace has no commit".to_owned(), |head| format!("HEAD is {head:.12}"));
                Err(Error::new(
                    exit::NOT_APPROVED,
                    format!("the plan is stale: it was made for commit {base}, but {now}"),
                    "check out that commit, or update baseCommit and approve the plan again",
                ))
            }
            _ => Ok(()),
        }
    }
}
