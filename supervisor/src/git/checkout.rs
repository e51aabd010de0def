//! A scratch checkout that borrows a repository's objects.

use super::control_files::Reader;
use super::settings::{self, Setting};
use super::{Git, Repository};
use crate::error::{Context, Error, Result};
use crate::paths::real;
use crate::tool::{self, Wall};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use undo::handle::read_plain;
use undo::remove_tree;

pub const MAX_LIST_BYTES: usize = 16 << 20;
/// The system's programs and what they need to start. The rest of /etc may hold secrets that root can read.
const FOR_PROGRAMS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/ld.so.cache /etc/passwd /etc/group
    /etc/nsswitch.conf /etc/localtime /etc/alternatives /etc/ssl/openssl.cnf";
/// These decide a file's bytes.
const CONVERSIONS: [&str; 2] = ["core.autocrlf", "core.eol"];

/// Makes `root` the top of a repository with no objects and these files in its `.git`.
pub fn make_repository(root: &Path, files: &[(&str, &[u8])], like: &Repository) -> Result<Repository> {
    let git_dir = root.join(".git");
    let write = || -> io::Result<()> {
        ["objects/info", "objects/pack", "refs/heads", "refs/tags", "refs/remotes/origin", "info"]
            .iter()
            .try_for_each(|folder| fs::create_dir_all(git_dir.join(folder)))?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/preview\n")?;
        files.iter().try_for_each(|(name, bytes)| fs::write(git_dir.join(name), bytes))
    };
    write().at("write", &git_dir)?;
    Repository::at(root, &like.program)
        .ok_or_else(|| Error::usage(format!("{} is no repository", root.display()), "try again"))
}

/// Checks `commit` out at `root`, with the references that a clone would have. Returns what git and its filters said.
pub fn make(source: &Repository, root: &Path, commit: &str, home: &Path) -> Result<String> {
    let (program, settings) = (source.program.clone()?, settings::in_force(source)?);
    let own = |name: &str| {
        read_plain(&source.common_dir.join(name), MAX_LIST_BYTES).at("read", &source.common_dir.join(name))
    };
    let (objects, (references, origin_head)) = (source.common_dir.join("objects"), references(source)?);
    let (config, alternates) = (config(source, commit, &settings), [objects.as_os_str().as_bytes(), b"\n"].concat());
    let shallow = own("shallow")?;
    let mut files: Vec<(&str, &[u8])> =
        vec![("config", config.as_bytes()), ("objects/info/alternates", &alternates), ("packed-refs", &references)];
    files.extend(shallow.as_deref().map(|commits| ("shallow", commits)));
    files.extend(origin_head.as_deref().map(|head| ("refs/remotes/origin/HEAD", head.as_bytes())));
    let copy = make_repository(root, &files, source)?;

    let reader = Reader { program: &program, home };
    let setting = |key: &str, folder: &Path| reader.path(settings::last(&settings, key)?, Some(folder));
    let attributes = setting("core.attributesfile", &source.root).unwrap_or_else(|| {
        std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from).join("git/attributes")
    });
    // Git LFS then finds each local object in place, and has no need to copy or fetch one.
    let large_files =
        setting("lfs.storage", &source.common_dir).unwrap_or(source.common_dir.join("lfs")).join("objects");
    let link = copy.git_dir.join("lfs/objects");
    if large_files.is_dir() {
        fs::create_dir(copy.git_dir.join("lfs"))
            .and_then(|()| std::os::unix::fs::symlink(&large_files, &link))
            .at("link", &link)?;
    }

    // git ends a long-running filter that has failed with a signal, and would wait for ever where it may send none.
    let is_replaced =
        |name: &str| !tool::scopes_signals() && settings::last(&settings, &format!("{name}.smudge")).is_some();
    let is_used = |setting: &&Setting| match setting.key.rsplit_once('.') {
        Some((name, "process")) => name.starts_with("filter.") && !is_replaced(name),
        Some((name, "smudge" | "clean")) => name.starts_with("filter."),
        _ => false,
    };
    let filters: Vec<&Setting> = settings.iter().filter(is_used).collect();
    let path = [vec![program.parent().unwrap_or(&program).to_owned()], tool::search_path(&source.root)].concat();
    let mut git = Git::alone(&program, root).inside(&copy.root, &copy.git_dir, &copy.common_dir);
    git.wall = Wall {
        read: FOR_PROGRAMS
            .split_whitespace()
            .map(PathBuf::from)
            .chain(object_stores(source)?)
            .chain([large_files, attributes.clone()])
            .collect(),
        write: Some(root.to_owned()),
        forks: !filters.is_empty(),
        seconds: 3600,
    };
    git.wall.read.extend(installation(&program, home));
    for filter in &filters {
        let first = filter.value.split_whitespace().next().filter(|word| !word.contains('/'));
        let on_path = first.and_then(|name| path.iter().map(|folder| folder.join(name)).find(|file| file.is_file()));
        let named = policy::git::programs_in(&filter.key, &filter.value)
            .into_iter()
            .filter_map(|word| reader.path(&word, None));
        git.wall
            .read
            .extend(named.chain(on_path).filter(|file| file.is_file()).flat_map(|file| installation(&file, home)));
    }
    git.command
        .env("PATH", std::env::join_paths(&path).unwrap_or_default())
        .env("HOME", &copy.git_dir)
        .env("TMPDIR", &copy.git_dir);
    let fixed =
        ["core.hooksPath=/dev/null", "lfs.skipdownloaderrors=true", "lfs.transfer.maxretries=1"].map(str::to_owned);
    let given = filters.iter().map(|filter| format!("{}={}", filter.key, filter.value));
    let all = fixed.into_iter().chain([format!("core.attributesFile={}", attributes.display())]).chain(given);
    let git = git.args(all.flat_map(|setting| ["-c".to_owned(), setting]));
    let said = git.args(["checkout", "--quiet", "--detach", commit]).finish(&[0])?.stderr;

    // A filter could have written anywhere in the checkout, so the files in git's folder are written anew.
    ["lfs", "info", "config"]
        .iter()
        .try_for_each(|name| remove_inside(&copy.git_dir, name))
        .at("tidy", &copy.git_dir)?;
    let excludes = own("info/exclude")?.unwrap_or_default();
    fs::create_dir(copy.git_dir.join("info"))
        .and_then(|()| fs::write(copy.git_dir.join("info/exclude"), excludes))
        .and_then(|()| fs::write(copy.git_dir.join("config"), config))
        .at("write", &copy.git_dir)?;
    Ok(String::from_utf8_lossy(&said).split_whitespace().collect::<Vec<_>>().join(" "))
}

fn remove_inside(git_dir: &Path, name: &str) -> io::Result<()> {
    let is_whole = git_dir.symlink_metadata()?.is_dir() && !git_dir.join("commondir").exists();
    if is_whole { remove_tree(&git_dir.join(name)) } else { Err(io::Error::other("a filter has replaced it")) }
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

/// The repository's objects, and those that it borrows.
fn object_stores(source: &Repository) -> Result<Vec<PathBuf>> {
    let own = source.common_dir.join("objects");
    if !own.join("info/alternates").exists() {
        return Ok(vec![own]);
    }
    let about = source.git(["-c", "core.quotePath=false", "count-objects", "-v"])?.output(&[0])?;
    let about = String::from_utf8_lossy(&about);
    let borrowed =
        about.lines().filter_map(|line| line.strip_prefix("alternate: ")).map(|store| source.root.join(store));
    Ok(borrowed.chain([own]).collect())
}

fn config(source: &Repository, commit: &str, settings: &[Setting]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let format = if commit.len() == 64 { "1\n[extensions]\n\tobjectformat = sha256" } else { "0" };
    let mut text = format!("[core]\n\trepositoryformatversion = {format}\n[core]\n\tfilemode = true\n\tbare = false\n");
    for key in CONVERSIONS {
        text.extend(
            settings::last(settings, key).map(|value| format!("\t{} = {}\n", &key["core.".len()..], quoted(value))),
        );
    }
    let url = quoted(&source.root.to_string_lossy());
    text + &format!("[remote \"origin\"]\n\turl = {url}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n")
}

/// The text of `packed-refs`, and of `origin/HEAD` if a branch is checked out.
fn references(source: &Repository) -> Result<(Vec<u8>, Option<String>)> {
    let rows = source
        .git(["for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", "refs/heads", "refs/tags"])?
        .output(&[0])?;
    let (mut packed, mut origin_head) = (String::new(), None);
    for row in String::from_utf8_lossy(&rows).lines() {
        let (mark, row) = row.split_at(1);
        packed += &format!("{}\n", row.replacen(" refs/heads/", " refs/remotes/origin/", 1));
        if let Some((_, branch)) = row.split_once(" refs/heads/").filter(|_| mark == "*") {
            packed += &format!("{row}\n");
            origin_head = Some(format!("ref: refs/remotes/origin/{branch}\n"));
        }
    }
    Ok((packed.into_bytes(), origin_head))
}
