//! The hooks in a folder that are shell scripts.

use policy::shell::{self, Program};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use undo::handle::{errno, if_reachable};

const MAX_SCRIPT_BYTES: u64 = 1 << 20;

pub struct Hook {
    pub path: PathBuf,
    pub programs: Vec<Program>,
}

pub fn in_folder(folder: &Path) -> io::Result<Vec<Hook>> {
    let mut hooks = Vec::new();
    for entry in if_reachable(fs::read_dir(folder).map_err(errno))?.into_iter().flatten() {
        let path = entry?.path();
        // No hook of git's has a dot in its name, and each sample has one.
        let is_hook = path.file_name().is_some_and(|name| !name.as_encoded_bytes().contains(&b'.')) && path.is_file();
        let Some(file) = if_reachable(is_hook.then(|| File::open(&path)).transpose().map_err(errno))?.flatten() else {
            continue;
        };
        let mut bytes = Vec::new();
        file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        hooks.extend(shell::is_script(&text).then(|| Hook { path, programs: shell::programs_in(&text) }));
    }
    Ok(hooks)
}
