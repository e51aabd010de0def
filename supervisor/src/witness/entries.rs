//! Making and removing names.

use super::call::Call;
use super::resolve::{Named, Place};
use super::{Outcome, Witness};
use crate::handle::{Handle, without_links};
use crate::sys::Reply;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::{SFlag, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};
use policy::attempt::Operation;
use policy::files::Change;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;

pub const DONE: Outcome = Ok(Reply::Value(0));

impl Witness {
    /// Finds a name that does not exist yet.
    pub(super) fn vacancy(&self, call: &Call, operation: Operation, named: &Named) -> nix::Result<Place> {
        match self.locate_name(call, operation, named, false) {
            Ok(place) if place.found.is_some() => self.harmless(call, operation, &place.path, Errno::EEXIST),
            result => result,
        }
    }

    pub(super) fn make_folder(&mut self, call: &Call, named: Named, mode: u32) -> Outcome {
        if self.wall_writes(call, &named, false) {
            return Ok(Reply::Continue);
        }
        let place = self.vacancy(call, Operation::Create, &named)?;
        self.permit(call, Change { is_folder: true, ..self.change(Operation::Create, &place) })?;
        let entry = place.entry.as_ref().ok_or(Errno::EEXIST)?;
        self.masks.create(call, mode, |mode| mkdirat(&entry.0, entry.1.as_os_str(), mode), |()| pin(entry)).and(DONE)
    }

    pub(super) fn make_node(&mut self, call: &Call, named: Named, mode: u32) -> Outcome {
        if matches!(mode & libc::S_IFMT, libc::S_IFCHR | libc::S_IFBLK) {
            return self.forbid(
                call,
                Operation::Create,
                self.glances.at(call, &named)?.path.display(),
                "device files are out of every scope",
            );
        }
        self.check_set_id(call, &named.path, mode)?;
        let place = self.vacancy(call, Operation::Create, &named)?;
        self.permit(call, self.change(Operation::Create, &place))?;
        let (entry, kind) = (place.entry.as_ref().ok_or(Errno::EEXIST)?, SFlag::from_bits_retain(mode & libc::S_IFMT));
        self.masks
            .create(call, mode, |mode| mknodat(&entry.0, entry.1.as_os_str(), kind, mode, 0), |()| pin(entry))
            .and(DONE)
    }

    pub(super) fn make_symlink(&mut self, call: &Call, named: Named) -> Outcome {
        let by_the_wall = self.wall_writes(call, &named, false);
        self.folders.forget();
        if by_the_wall {
            return Ok(Reply::Continue);
        }
        let (target, place) = (call.path(0)?, self.vacancy(call, Operation::Link, &named)?);
        self.check_shelter(call, Operation::Link, &place.path)?;
        self.permit(call, self.change(Operation::Link, &place))?;
        let (folder, name) = place.entry.as_ref().ok_or(Errno::EEXIST)?;
        symlinkat(&target, folder, name.as_os_str()).and(DONE)
    }

    pub(super) fn remove(&mut self, call: &Call, named: Named, flags: i32) -> Outcome {
        if self.wall_writes(call, &named, false) {
            return Ok(Reply::Continue);
        }
        let place = self.locate_name(call, Operation::Delete, &named, false)?;
        let Some(found) = &place.found else {
            return self.harmless(call, Operation::Delete, &place.path, Errno::ENOENT);
        };
        let how = match (flags, place.is_folder()) {
            (0, false) => UnlinkatFlags::NoRemoveDir,
            (0, true) => return Err(Errno::EISDIR),
            (libc::AT_REMOVEDIR, true) => UnlinkatFlags::RemoveDir,
            (libc::AT_REMOVEDIR, false) => return Err(Errno::ENOTDIR),
            _ => return Err(Errno::EINVAL),
        };
        let (folder, name) = place.entry.as_ref().ok_or(Errno::EINVAL)?;
        if place.is_folder() && std::fs::read_dir(found.pinned_path()).is_ok_and(|mut names| names.next().is_some()) {
            return self.harmless(call, Operation::Delete, &place.path, Errno::ENOTEMPTY);
        }
        self.permit(call, Change { removes: true, ..self.change(Operation::Delete, &place) })?;
        unlinkat(folder, name.as_os_str(), how)?;
        self.forget(&place.path, place.is_folder());
        DONE
    }

    /// The wall's grants and the step's claims belong to a file, not to its name.
    pub(super) fn forget(&mut self, path: &Path, was_folder: bool) {
        self.reach.lose(path);
        if was_folder {
            self.folders.forget();
        }
        self.shared_memory.remove(path);
        self.provisional.remove(path);
        self.open_folders_are_readable &= !was_folder || path.parent().is_some_and(|folder| self.reach.reads(folder));
    }

    pub(super) fn check_shelter(&self, call: &Call, operation: Operation, path: &Path) -> nix::Result<()> {
        match self.referee.rules().files.shelters(path) {
            true => self.forbid(call, operation, path.display(), "a protected or hidden path lies beneath it"),
            false => Ok(()),
        }
    }

    pub(super) fn check_set_id(&self, call: &Call, path: &Path, mode: u32) -> nix::Result<()> {
        match mode & (libc::S_ISUID | libc::S_ISGID) {
            0 => Ok(()),
            _ => self.forbid(call, Operation::Chmod, path.display(), "set-uid and set-gid bits are out of every scope"),
        }
    }
}

pub fn pin((folder, name): &(OwnedFd, OsString)) -> nix::Result<Handle> {
    Handle::new(without_links(folder, name.as_ref(), OFlag::empty())?)
}
