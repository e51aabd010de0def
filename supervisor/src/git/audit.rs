//! Whether a repository that a step may have written could run a program.

use super::settings;
use crate::error::{Context, Result};
use policy::files::vetting::{Content, MOST_BYTES};
use policy::git::folder::is_large_file_hook;
use policy::git::is_harmless;
use std::path::{Path, PathBuf};
use undo::handle::read_plain;
use undo::stored::or_absent;

/// The file by which a git folder could run a program, unless it is `excused`, and how.
pub fn runs_something(
    program: &Path,
    git_dir: &Path,
    excused: &dyn Fn(&Path) -> bool,
) -> Result<Option<(PathBuf, String)>> {
    let kind_of = |name: &str| {
        let path = git_dir.join(name);
        let about = or_absent(path.symlink_metadata()).at("read", &path)?;
        Ok::<_, crate::Error>(about.filter(|_| !excused(&path)).map(|about| (path, about.file_type())))
    };
    for name in ["commondir", "config.worktree"] {
        if let Some((path, _)) = kind_of(name)? {
            return Ok(Some((path, format!("its {name} brings other settings"))));
        }
    }
    if let Some((path, kind)) = kind_of("config")? {
        let listed = if kind.is_file() { settings::in_file(program, &path)? } else { None };
        let Some(listed) = listed else {
            return Ok(Some((path, "its config is not a plain file of settings".to_owned())));
        };
        if let Some(setting) = listed.iter().find(|setting| !is_harmless(&setting.key, &setting.value)) {
            return Ok(Some((path, format!("its setting {} is not known to be harmless", setting.key))));
        }
    }
    let Some((hooks, kind)) = kind_of("hooks")?.filter(|(_, kind)| !kind.is_file()) else { return Ok(None) };
    if !kind.is_dir() {
        return Ok(Some((hooks, "its hooks are elsewhere".to_owned())));
    }
    for entry in std::fs::read_dir(&hooks).at("read", &hooks)? {
        let hook = entry.at("read", &hooks)?.path();
        if hook.extension().is_none_or(|ending| ending != "sample") && !excused(&hook) && !only_starts_lfs(&hook) {
            return Ok(Some((hook, "it has a hook".to_owned())));
        }
    }
    Ok(None)
}

fn only_starts_lfs(hook: &Path) -> bool {
    let bytes = read_plain(hook, MOST_BYTES).ok().flatten().unwrap_or_default();
    let name = hook.file_name().unwrap_or_default().to_string_lossy();
    is_large_file_hook(&name, &Content::File { bytes, is_executable: true })
}
