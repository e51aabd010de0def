//! A scratch checkout that borrows a repository's objects.

use super::Repository;
use super::filters::Filters;
use super::settings;
use crate::error::{Context, Error, Result};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use undo::handle::read_plain;
use undo::remove_tree;

pub const MAX_LIST_BYTES: usize = 16 << 20;
/// What a copy takes from the source's settings: those that decide a file's bytes, and who commits.
const KEPT_SETTINGS: [(&str, &str); 4] = [("core", "autocrlf"), ("core", "eol"), ("user", "name"), ("user", "email")];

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

/// Makes `root` a repository with no files that borrows the source's objects, and converts files as it does.
pub fn borrow(filters: &Filters<'_>, root: &Path, commit: &str) -> Result<Repository> {
    let source = filters.source;
    let alternates = [source.common_dir.join("objects").as_os_str().as_bytes(), b"\n"].concat();
    let copy = make_repository(root, &[("objects/info/alternates", &alternates)], source)?;
    configure(filters, &copy, commit).map(|()| copy)
}

fn configure(filters: &Filters<'_>, copy: &Repository, commit: &str) -> Result<()> {
    let write = |name: &str, bytes: &[u8]| fs::write(copy.git_dir.join(name), bytes).at("write", &copy.git_dir);
    fs::create_dir_all(copy.git_dir.join("info")).at("write", &copy.git_dir)?;
    write("info/exclude", b"")?;
    for name in ["shallow", "info/exclude", "info/attributes"] {
        let file = filters.source.common_dir.join(name);
        read_plain(&file, MAX_LIST_BYTES).at("read", &file)?.map_or(Ok(()), |bytes| write(name, &bytes))?;
    }
    write("config", config(filters, commit).as_bytes())
}

/// Checks `commit` out at `root`, with the references that a clone would have. Returns what git and its filters said.
pub fn make(filters: &Filters<'_>, root: &Path, commit: &str) -> Result<String> {
    let (copy, (references, origin_head)) = (borrow(filters, root, commit)?, references(filters.source)?);
    let origin_head = origin_head.iter().map(|head| ("refs/remotes/origin/HEAD", head.as_bytes()));
    origin_head
        .chain([("packed-refs", &references[..])])
        .try_for_each(|(name, bytes)| fs::write(copy.git_dir.join(name), bytes))
        .at("write", &copy.git_dir)?;
    // Git LFS then finds each local object in place, and has no need to copy or fetch one.
    let link = copy.git_dir.join("lfs/objects");
    if filters.large_files.is_dir() {
        fs::create_dir(copy.git_dir.join("lfs"))
            .and_then(|()| std::os::unix::fs::symlink(&filters.large_files, &link))
            .at("link", &link)?;
    }
    let said = filters.git(&copy, root)?.args(["checkout", "--quiet", "--detach", commit]).finish(&[0])?.stderr;

    // A filter could have written anywhere in the checkout, so the files in git's folder are written anew.
    ["lfs", "info", "config", "shallow"]
        .iter()
        .try_for_each(|name| remove_inside(&copy.git_dir, name))
        .at("tidy", &copy.git_dir)?;
    configure(filters, &copy, commit)?;
    Ok(String::from_utf8_lossy(&said).split_whitespace().collect::<Vec<_>>().join(" "))
}

fn remove_inside(git_dir: &Path, name: &str) -> io::Result<()> {
    let is_whole = git_dir.symlink_metadata()?.is_dir() && !git_dir.join("commondir").exists();
    if is_whole { remove_tree(&git_dir.join(name)) } else { Err(io::Error::other("a filter has replaced it")) }
}

fn config(filters: &Filters<'_>, commit: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let format = if commit.len() == 64 { "1\n[extensions]\n\tobjectformat = sha256" } else { "0" };
    let mut text = format!("[core]\n\trepositoryformatversion = {format}\n[core]\n\tfilemode = true\n\tbare = false\n");
    for (section, name) in KEPT_SETTINGS {
        let value = settings::last(&filters.settings, &format!("{section}.{name}"));
        text.extend(value.map(|value| format!("[{section}]\n\t{name} = {}\n", quoted(value))));
    }
    let url = quoted(&filters.source.root.to_string_lossy());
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
