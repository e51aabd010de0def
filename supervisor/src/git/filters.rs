//! git with the user's filters, such as Git LFS. A filter may be a script that a step wrote, so the wall is a narrow one.

use super::control_files::Reader;
use super::settings::{self, Setting};
use super::{Git, Repository};
use crate::error::Result;
use crate::paths::real;
use crate::tool::{self, Wall};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The system's programs and what they need to start. The rest of /etc may hold secrets that root can read.
const FOR_PROGRAMS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/ld.so.cache /etc/passwd /etc/group
    /etc/nsswitch.conf /etc/localtime /etc/alternatives /etc/ssl/openssl.cnf";

pub struct Filters<'a> {
    pub source: &'a Repository,
    pub settings: Vec<Setting>,
    /// Where Git LFS keeps the source's objects.
    pub large_files: PathBuf,
    attributes: PathBuf,
    home: &'a Path,
}

impl<'a> Filters<'a> {
    pub fn of(source: &'a Repository, home: &'a Path) -> Result<Self> {
        let (program, settings) = (source.program.clone()?, settings::in_force(source)?);
        let reader = Reader { program: &program, home };
        let setting = |key: &str, folder: &Path| reader.path(settings::last(&settings, key)?, Some(folder));
        let attributes = setting("core.attributesfile", &source.root).unwrap_or_else(|| {
            std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from).join("git/attributes")
        });
        let large_files =
            setting("lfs.storage", &source.common_dir).unwrap_or(source.common_dir.join("lfs")).join("objects");
        Ok(Self { source, settings, large_files, attributes, home })
    }

    /// git for `copy`, which borrows the source's objects. It may read `work_tree`, and write only in `copy`.
    pub fn git(&self, copy: &Repository, work_tree: &Path) -> Result<Git> {
        let (program, filters) = (self.source.program.clone()?, self.in_use());
        let reader = Reader { program: &program, home: self.home };
        let path =
            [vec![program.parent().unwrap_or(&program).to_owned()], tool::search_path(&self.source.root)].concat();
        let mut read: Vec<PathBuf> = FOR_PROGRAMS.split_whitespace().map(PathBuf::from).collect();
        read.extend(self.source.object_stores()?);
        read.extend([self.large_files.clone(), self.attributes.clone(), work_tree.to_owned()]);
        read.extend(installation(&program, self.home));
        for filter in &filters {
            let first = filter.value.split_whitespace().next().filter(|word| !word.contains('/'));
            let on_path =
                first.and_then(|name| path.iter().map(|folder| folder.join(name)).find(|file| file.is_file()));
            let named = policy::git::programs_in(&filter.key, &filter.value)
                .into_iter()
                .filter_map(|word| reader.path(&word, None));
            let files = named.chain(on_path).filter(|file| file.is_file());
            read.extend(files.flat_map(|file| installation(&file, self.home)));
        }
        let mut git = Git::alone(&program, work_tree).inside(work_tree, &copy.git_dir, &copy.common_dir).streaming();
        git.wall = Wall { read, write: Some(copy.root.clone()), forks: !filters.is_empty(), seconds: 3600 };
        git.command
            .env("PATH", std::env::join_paths(&path).unwrap_or_default())
            .env("HOME", &copy.git_dir)
            .env("TMPDIR", &copy.git_dir);
        Ok(git
            .settings(["core.hooksPath=/dev/null", "lfs.skipdownloaderrors=true", "lfs.transfer.maxretries=1"])
            .settings([format!("core.attributesFile={}", self.attributes.display())])
            .settings(filters.iter().map(|filter| format!("{}={}", filter.key, filter.value))))
    }

    /// Settings by which a clean filter that fails is an error. git would store the file as it is.
    pub fn required(&self) -> BTreeSet<String> {
        let names = self.in_use().into_iter().filter_map(|filter| filter.key.rsplit_once('.'));
        names.filter(|(_, key)| *key != "smudge").map(|(name, _)| format!("{name}.required=true")).collect()
    }

    /// Settings by which git starts no filter.
    pub fn disabled(&self) -> BTreeSet<String> {
        let names = self.in_use().into_iter().filter_map(|filter| filter.key.rsplit_once('.'));
        names
            .flat_map(|(name, _)| ["clean=", "process=", "required=false"].map(|end| format!("{name}.{end}")))
            .collect()
    }

    fn in_use(&self) -> Vec<&Setting> {
        // git ends a long-running filter that has failed with a signal, and would wait for ever where it may send none.
        let is_replaced =
            |name: &str| !tool::scopes_signals() && settings::last(&self.settings, &format!("{name}.smudge")).is_some();
        let is_used = |setting: &&Setting| match setting.key.rsplit_once('.') {
            Some((name, "process")) => name.starts_with("filter.") && !is_replaced(name),
            Some((name, "smudge" | "clean")) => name.starts_with("filter."),
            _ => false,
        };
        self.settings.iter().filter(is_used).collect()
    }
}

/// A program, and the libraries beside its `bin` unless that folder is one of the home folder's own.
fn installation(program: &Path, home: &Path) -> Vec<PathBuf> {
    let program = real(program);
    let prefix = program.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let prefix = prefix.filter(|prefix| *prefix != home && *prefix != home.join(".local"));
    // Homebrew keeps each package's libraries, and the loader, under one prefix.
    let shared = program.ancestors().find(|above| above.ends_with("Cellar"));
    let beside = prefix.into_iter().flat_map(|prefix| ["bin", "lib", "libexec"].map(|name| prefix.join(name)));
    beside.chain(shared.map(Path::to_owned)).chain([program.clone()]).collect()
}
