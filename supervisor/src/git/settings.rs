//! git's settings, as git itself reads them.

use super::{Git, Repository};
use crate::error::Result;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const LIST: [&str; 4] = ["config", "--list", "--show-origin", "-z"];

pub struct Setting {
    /// The file, unless it came from a variable.
    pub origin: Option<PathBuf>,
    /// In lower case, but for a subsection.
    pub key: String,
    pub value: String,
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

/// The same for a file's bytes.
pub fn in_text(program: &Path, text: &[u8]) -> Result<Option<Vec<Setting>>> {
    let git = Git::alone(program, "/".as_ref()).args(LIST).args(["--no-includes", "--file", "-"]).input(text.to_vec());
    git.finish(&[0, 128]).map(|output| output.status.success().then(|| parse(&output.stdout, "/".as_ref())))
}

/// Those that apply in a repository, from every file and variable.
pub fn in_force(repository: &Repository) -> Result<Vec<Setting>> {
    let git = Git::alone(&repository.program.clone()?, &repository.root).with_users_settings().inside(
        &repository.root,
        &repository.git_dir,
        &repository.common_dir,
    );
    Ok(parse(&git.args(LIST).output(&[0])?, &repository.root))
}

/// Those that apply outside any repository.
pub fn of_user(program: &Path) -> Result<Vec<Setting>> {
    let listed = Git::alone(program, "/".as_ref()).with_users_settings().args(LIST).output(&[0, 128])?;
    Ok(parse(&listed, "/".as_ref()))
}

pub fn last<'a>(settings: &'a [Setting], key: &str) -> Option<&'a str> {
    settings.iter().rev().find(|setting| setting.key == key).map(|setting| setting.value.as_str())
}
