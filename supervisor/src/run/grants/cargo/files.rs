//! cargo's lock files and settings files.

use sandbox_profiles::profile::Machine;
use std::path::{Path, PathBuf};
use undo::handle::read_plain;

const MOST_LOCK_BYTES: usize = 16 << 20;
const MOST_SETTINGS_BYTES: usize = 1 << 20;

/// A `Cargo.lock`. It may be long, and cargo always writes it in one way, so it is not parsed as TOML.
pub struct Lock {
    pub file: PathBuf,
    pub text: String,
}

impl Lock {
    pub fn beside(manifest: &Path) -> Option<Self> {
        let file: PathBuf = manifest.with_file_name("Cargo.lock");
        file.exists().then(|| Self { text: text_of(&file), file })
    }

    /// Each package that has a source, with that source.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &str)> {
        let packages = self.text.split("[[package]]").skip(1);
        packages.filter_map(|package| Some((package, package.split_once("\nsource = \"")?.1.split_once('"')?.0)))
    }

    /// `NAME-VERSION` for each package of a registry. Those two keys come first.
    pub fn crates(&self) -> impl Iterator<Item = String> {
        let packages = self.sources().filter(|(_, source)| !source.starts_with("git+"));
        packages.map(|(package, _)| Vec::from_iter(package.split('"').skip(1).step_by(2).take(2)).join("-"))
    }

    /// The commit of each source in git. cargo also reads those of patches that no package uses.
    pub fn commits(&self) -> impl Iterator<Item = &str> {
        let sources = self.text.lines().filter_map(|line| line.strip_prefix("source = \"git+"));
        sources.filter_map(|source| source.trim_end_matches('"').rsplit('#').next())
    }

    pub fn was_built_since(&self) -> bool {
        let modified = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
        let is_newer = |output: &&str| modified(&self.file.with_file_name(output)) >= modified(&self.file);
        ["target/debug/deps", "target/release/deps"].iter().any(is_newer)
    }
}

/// Of a lock file or a manifest.
pub fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&read_plain(file, MOST_LOCK_BYTES).ok().flatten().unwrap_or_default()).into_owned()
}

pub fn settings_in(folder: &Path) -> [PathBuf; 2] {
    ["config.toml", "config"].map(|name| folder.join(name))
}

/// Where cargo looks for settings: in and above the workspace, and in these folders of its own.
pub fn settings_around(machine: &Machine, homes: &[&Path]) -> Vec<PathBuf> {
    let above = machine.workspace.ancestors().map(|folder| folder.join(".cargo"));
    above.chain(homes.iter().map(PathBuf::from)).flat_map(|folder| settings_in(&folder)).collect()
}

pub fn settings_text(file: &Path) -> Option<String> {
    String::from_utf8(read_plain(&file.canonicalize().ok()?, MOST_SETTINGS_BYTES).ok()??).ok()
}
