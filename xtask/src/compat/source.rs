//! Getting a project's source with its registry's ordinary client.

use super::checkout;
use super::project::Project;
use crate::shell::Result;
use serde::Deserialize;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Registry {
    Crates,
    Pypi,
    Npm,
    /// A Debian source package.
    Debian,
    /// A Debian binary package that holds source.
    Deb,
    /// Comes with the machine's packages.
    Installed,
}

impl Registry {
    /// The versions of Debian's packages, and CPython's tests that are left out, are those of Debian 12.
    pub fn is_available(self) -> bool {
        matches!(self, Self::Crates | Self::Pypi | Self::Npm)
            || fs::read_to_string("/etc/os-release").is_ok_and(|text| text.contains("VERSION_CODENAME=bookworm"))
    }

    /// A script that leaves version `$2` of `$1` in `source`.
    fn download(self) -> &'static str {
        match self {
            Self::Crates => {
                "cargo init -q --vcs none --name download; cargo add -q \"$1@=$2\"; cargo vendor -q
                 mv \"vendor/$1\" source; rm Cargo.toml"
            }
            Self::Pypi => {
                "python3 -m pip download -q --no-deps --no-binary \"$1\" \"$1==$2\"
                 mkdir source; tar -xf *.tar.gz -C source --strip-components 1 --no-same-owner"
            }
            Self::Npm => "npm pack --silent \"$1@$2\"; tar -xf *.tgz --no-same-owner; mv package source",
            // The machine's own mirrors as source lists, kept apart from its settings.
            Self::Debian => {
                "own=$(dirname \"$PWD\")/apt
                 apt=\"apt-get -qq -o Dir::Etc::SourceList=$own/sources.list -o Dir::Etc::SourceParts=/dev/null
                      -o Dir::State::Lists=$own/lists -o Dir::Cache=$own\"
                 if [ ! -e $own/ready ]; then
                   mkdir -p $own/lists/partial
                   apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
                     sort -u > $own/sources.list
                   $apt update; touch $own/ready
                 fi
                 $apt source --download-only \"$1=$2\"; dpkg-source -x *.dsc source"
            }
            Self::Deb => "apt-get -qq download \"$1=$2\"; dpkg-deb -x *.deb source",
            Self::Installed => "mkdir source",
        }
    }
}

/// The project's source with what its tests need, downloaded unless `root` holds it already.
pub fn prepared(project: &Project, root: &Path) -> Result<PathBuf> {
    let ready = root.join(format!("{}-{}", project.name, project.version));
    if !ready.exists() {
        let folder = tempfile::tempdir_in(root)?;
        let source = folder.path().join("source");
        script(folder.path(), project.from.download(), &[&project.name, &project.version])?;
        script(&source, &project.prepare, &[])?;
        if !project.isolated {
            checkout::make(&source, &project.ignored)?;
        }
        fs::rename(source, &ready)?;
    }
    Ok(ready)
}

/// Returns the script's standard output, and shows both streams only if it fails.
pub fn script(folder: &Path, text: &str, arguments: &[&str]) -> Result<String> {
    let mut shell = Command::new("sh");
    shell.env_remove("CI").env_remove("LD_LIBRARY_PATH");
    let output = shell.args(["-ec", text, "sh"]).args(arguments).current_dir(folder).stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(format!("{text}\n{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat())).into())
}
