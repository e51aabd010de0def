//! Finds the place that a call names, and has a call that finds none judged too.

use super::resolve::{self, Resolved, Unresolved};
use super::spelling::Name;
use crate::call::Call;
use crate::case::has_short_name;
use crate::enforcer::Enforcer;
use crate::process::Tree;
use nix::errno::Errno;
use policy::attempt::Operation;
use policy::files::calls::{self, Failure};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use undo::handle::Handle;

pub struct Locator {
    enforcer: Arc<Enforcer>,
    tree: Tree,
    /// Files that had no name when the step opened them. The kernel still gives such a descriptor none.
    named_later: HashMap<(u64, u64), PathBuf>,
}

impl Locator {
    pub(super) fn new(enforcer: Arc<Enforcer>, tree: Tree) -> Self {
        Self { enforcer, tree, named_later: HashMap::new() }
    }

    /// From now on, a call through a descriptor of this file is judged as one on `path`.
    pub(super) fn name_unnamed(&mut self, file: &Handle, path: &Path) {
        self.named_later.insert(file.identity(), path.to_owned());
    }

    fn later_name(&self, place: &Resolved) -> Option<PathBuf> {
        let found = place.found.as_ref().filter(|found| place.entry.is_none() && found.stat.st_nlink > 0)?;
        let seems_unnamed = place.path.as_os_str().as_encoded_bytes().ends_with(b" (deleted)");
        self.named_later.get(&found.identity()).filter(|_| seems_unnamed).cloned()
    }

    /// With `AT_EMPTY_PATH` in `flags`, an empty path means the descriptor itself.
    pub(super) fn locate_with(
        &self,
        flags: i32,
        operation: Operation,
        name: &Name<'_>,
        follow: bool,
    ) -> nix::Result<Resolved> {
        if flags & libc::AT_EMPTY_PATH == 0 && name.at.path.as_os_str().is_empty() {
            return Err(Errno::ENOENT);
        }
        let call = name.call;
        match resolve::locate(name, self.tree, follow) {
            Ok(mut place) => {
                place.path = self.later_name(&place).unwrap_or(place.path);
                let verdict = calls::spelling(operation, &place.path, has_short_name(&place.path));
                self.enforcer.enforce(call, verdict).and(Ok(place))
            }
            Err(Unresolved::Foreign(link)) => {
                self.enforcer.refuse(call, policy::process::follow_foreign(operation, &link))
            }
            Err(Unresolved::Failed(errno @ (Errno::ENOENT | Errno::ENOTDIR))) => {
                self.fails(call, operation, &name.spelling()?.normal, errno)
            }
            Err(Unresolved::Failed(Errno::EACCES)) => {
                let verdict = calls::closed_folder(&self.enforcer.rules().files, operation, &name.spelling()?.normal);
                self.enforcer.enforce(call, verdict).and(Err(Errno::EACCES))
            }
            Err(Unresolved::Failed(Errno::ENAMETOOLONG)) => {
                self.enforcer.refuse(call, calls::too_long(operation, &name.at.path))
            }
            Err(Unresolved::Failed(errno)) => Err(errno),
        }
    }

    pub fn locate_name(&self, operation: Operation, name: &Name<'_>, follow: bool) -> nix::Result<Resolved> {
        self.locate_with(0, operation, name, follow)
    }

    /// Finds a name that does not exist yet.
    pub fn locate_new(&self, operation: Operation, name: &Name<'_>) -> nix::Result<Resolved> {
        match self.locate_name(operation, name, false)? {
            place if place.found.is_some() => self.fails(name.call, operation, &place.path, Errno::EEXIST),
            place => Ok(place),
        }
    }

    /// For a call that fails with this error with no sandbox too.
    pub fn fails<T>(&self, call: &Call, operation: Operation, path: &Path, errno: Errno) -> nix::Result<T> {
        let failure = match errno {
            Errno::EEXIST => Failure::AlreadyExists,
            Errno::ENOTEMPTY => Failure::NotEmpty,
            _ => Failure::Missing,
        };
        let _ = self.enforcer.enforce(call, calls::failure(&self.enforcer.rules().files, operation, path, failure));
        Err(errno)
    }
}
