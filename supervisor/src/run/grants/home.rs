//! Makes the private home stand in for the real one.

use crate::error::{Context, Result};
use nix::unistd::{User, getuid};
use policy::pattern::Pattern;
use policy::scope::{Scope, entries};
use policy::widening::Places;
use sandbox::ReadObserver;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use undo::handle::Handle;

/// Every program keeps a folder of its own in these, so what they hold is linked one by one.
const SHARED_BY_PROGRAMS: [&str; 5] = [".cache", ".config", ".local", ".local/share", ".local/state"];

/// `/etc/passwd` with the private home as the user's, for ssh, Java and others that do not go by `HOME`.
#[derive(Debug)]
pub struct Passwd {
    pub home: PathBuf,
}

impl ReadObserver for Passwd {
    fn note(&self, _: &Path) {}

    fn substitute(&self, path: &Path) -> Option<Vec<u8>> {
        let (text, uid, home) = (fs::read(path).ok()?, getuid().to_string(), self.home.as_os_str().as_bytes());
        let (mut served, mut is_listed) = (Vec::new(), false);
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            let mut fields: Vec<&[u8]> = line.split(|byte| *byte == b':').collect();
            if fields.len() == 7 && fields[2] == uid.as_bytes() {
                (fields[5], is_listed) = (home, true);
            }
            served.extend(fields.join(&b':'));
        }
        if is_listed {
            return Some(served);
        }
        // A directory service knows this user, and a step cannot reach it.
        let User { name, gid, gecos, shell, .. } = User::from_uid(getuid()).ok()??;
        let (gecos, home, shell) = (gecos.to_string_lossy(), self.home.display(), shell.display());
        Some([format!("{name}:x:{uid}:{gid}:{gecos}:{home}:{shell}\n").into_bytes(), served].concat())
    }
}

/// Links what a scope grants in the real home, so that a program finds it under `HOME`. No step may be running.
pub fn link_granted(scope: &Scope, places: &Places, private: &Path) -> Result<()> {
    let granted = entries(&scope.read).iter().chain(entries(&scope.write));
    let spelt = granted.map(|entry| Pattern::parse(entry, &places.workspace, &places.home).base);
    for path in spelt.filter(|path| !path.starts_with(&places.workspace) && *path != places.home) {
        link(&path, &places.home, private).at("link to", &path)?;
    }
    Ok(())
}

fn link(path: &Path, home: &Path, private: &Path) -> std::io::Result<()> {
    let Some(inside) = path.strip_prefix(home).ok().filter(|_| path.exists()) else { return Ok(()) };
    let own: PathBuf = private.join(inside);
    // An earlier step may have left a link on the way.
    let is_folder = |path: &Path| Handle::exact(path).is_ok_and(|found| found.is_folder());
    if is_folder(&own) || SHARED_BY_PROGRAMS.iter().any(|shared| inside == Path::new(shared)) {
        let mut names = fs::read_dir(path).into_iter().flatten().flatten();
        return names.try_for_each(|entry| link(&entry.path(), home, private));
    }
    let missing: Vec<&Path> = own.ancestors().take_while(|above| above.symlink_metadata().is_err()).collect();
    if !missing.last().and_then(|first| first.parent()).is_some_and(is_folder) {
        return Ok(());
    }
    missing.iter().skip(1).rev().try_for_each(fs::create_dir)?;
    std::os::unix::fs::symlink(path, own)
}
