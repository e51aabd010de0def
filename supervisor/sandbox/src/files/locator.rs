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
use std::path::Path;
use std::sync::Arc;

pub struct Locator {
    enforcer: Arc<Enforcer>,
    tree: Tree,
}

impl Locator {
    pub(super) fn new(enforcer: Arc<Enforcer>, tree: Tree) -> Self {
        Self { enforcer, tree }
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
            Ok(place) => {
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
