//! Renames and hard links. The broker always does these itself, so no folder moves between a check and its use.

use super::call::Call;
use super::entries::DONE;
use super::resolve::{Named, Place};
use super::{Outcome, Witness};
use crate::sys;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::linkat;
use policy::attempt::Operation;
use policy::files::{Change, ProbeKind, Writable};
use std::ffi::CString;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use walkdir::WalkDir;

const CROSSES: &str = "would carry scratch space's rights along; tools copy instead";

impl Witness {
    pub(super) fn rename(&mut self, call: &Call, from: Named, to: Named, flags: u32) -> Outcome {
        if flags & !(libc::RENAME_NOREPLACE | libc::RENAME_EXCHANGE) != 0 {
            return Err(Errno::EINVAL);
        }
        let source = self.locate_name(call, Operation::Rename, &from, false)?;
        let target = self.locate_name(call, Operation::Rename, &to, false)?;
        let swaps = flags & libc::RENAME_EXCHANGE != 0;
        if source.found.is_none() || (swaps && target.found.is_none()) {
            return self.harmless(call, Operation::Rename, &source.path, Errno::ENOENT);
        }
        if flags & libc::RENAME_NOREPLACE != 0 && target.found.is_some() {
            return self.harmless(call, Operation::Rename, &target.path, Errno::EEXIST);
        }
        if to.ends_in_slash() && !source.is_folder() {
            return Err(Errno::ENOTDIR);
        }
        let [Some((from_folder, from_name)), Some((to_folder, to_name))] = [&source.entry, &target.entry] else {
            return Err(Errno::EBUSY);
        };
        self.permit_move(call, &source, &target)?;
        if swaps {
            self.permit_move(call, &target, &source)?;
        }
        let text = |name: &std::ffi::OsStr| CString::new(name.as_bytes()).map_err(|_| Errno::EINVAL);
        sys::rename((from_folder.as_fd(), &text(from_name)?), (to_folder.as_fd(), &text(to_name)?), flags)?;
        self.folders.forget();
        self.reach.lose(&target.path);
        if swaps {
            self.reach.lose(&source.path)
        } else {
            self.forget(&source.path, source.is_folder())
        }
        self.open_folders_are_readable &= !source.is_folder() || self.reach.reads(&target.path);
        DONE
    }

    fn permit_move(&mut self, call: &Call, source: &Place, target: &Place) -> nix::Result<()> {
        let is_folder = source.is_folder();
        let left = self.permit(call, Change { removes: true, ..self.change(Operation::Rename, source) })?;
        let arrived = self.permit(call, Change { is_folder, ..self.change(Operation::Rename, target) })?;
        // Nothing can lie beneath a plain file.
        if !source.is(libc::S_IFREG) {
            self.check_shelter(call, Operation::Rename, &source.path)?;
            self.check_shelter(call, Operation::Rename, &target.path)?;
        }
        if !is_folder || (left, arrived) == (Writable::Scratch, Writable::Scratch) {
            return Ok(());
        }
        if self.reach.has_scratch_root_in(&source.path) {
            return self.noted(call, Operation::Rename, source.path.display(), CROSSES, Errno::EXDEV);
        }
        // Moving a folder removes and creates all that it holds.
        for entry in WalkDir::new(&source.path).min_depth(1) {
            let entry = entry.map_err(|error| error.into_io_error().map_or(Errno::ELOOP, crate::handle::errno))?;
            let is_folder = entry.file_type().is_dir();
            let arrival = target.path.join(entry.path().strip_prefix(&source.path).map_err(|_| Errno::EINVAL)?);
            self.permit(
                call,
                Change { removes: true, ..self.change_at(Operation::Rename, entry.path(), true, is_folder) },
            )?;
            self.permit(call, self.change_at(Operation::Rename, &arrival, false, is_folder))?;
        }
        Ok(())
    }

    pub(super) fn link(&mut self, call: &Call, from: Named, to: Named, flags: i32) -> Outcome {
        if flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) != 0 {
            return Err(Errno::EINVAL);
        }
        let locate = if flags & libc::AT_EMPTY_PATH == 0 { Self::locate_name } else { Self::locate };
        let source = locate(self, call, Operation::Link, &from, flags & libc::AT_SYMLINK_FOLLOW != 0)?;
        let Some(found) = &source.found else {
            return self.harmless(call, Operation::Link, &source.path, Errno::ENOENT);
        };
        let target = self.vacancy(call, Operation::Link, &to)?;
        if source.is_folder() {
            return Err(Errno::EPERM);
        }
        let rules = self.referee.rules();
        if let Some(rule) =
            rules.files.probe(ProbeKind::Link, &source.path).filter(|_| !rules.files.scratch.contains(&source.path))
        {
            // Git moves its own new objects into place with links, so a granted pair still goes through.
            if !(rules.files.granted.contains(&source.path) && rules.files.granted.contains(&target.path)) {
                return self.noted(call, Operation::Link, source.path.display(), &rule, Errno::EXDEV);
            }
        }
        // A second name is a way to write the file, so the first must be writable.
        let unnamed = found.stat.st_nlink == 0 && rules.files.may_read(&source.path);
        let left = if unnamed { None } else { Some(self.permit(call, self.change(Operation::Link, &source))?) };
        if !source.is(libc::S_IFREG) {
            self.check_shelter(call, Operation::Link, &target.path)?;
        }
        let arrived = self.permit(call, self.change(Operation::Link, &target))?;
        // A name in scratch space that outlives the run would let later runs write past the broker.
        let crosses = left.is_some_and(|left| (left == Writable::Scratch) != (arrived == Writable::Scratch));
        if crosses
            && ![&source.path, &target.path]
                .iter()
                .any(|path| rules.private_tmp.parent().is_some_and(|private| path.starts_with(private)))
        {
            return self.noted(call, Operation::Link, source.path.display(), CROSSES, Errno::EXDEV);
        }
        // A step may name a protected file, but a later run must not write it by an ordinary name.
        if !unnamed
            && [&source, &target]
                .iter()
                .any(|end| rules.files.is_protected(&end.path, rules.files.scratch.contains(&end.path)))
        {
            return self.noted(
                call,
                Operation::Link,
                source.path.display(),
                "a protected file gets no second name; tools copy instead",
                Errno::EXDEV,
            );
        }
        let (folder, name) = target.entry.as_ref().ok_or(Errno::EEXIST)?;
        self.folders.forget();
        linkat(AT_FDCWD, &found.pinned_path(), folder, name.as_os_str(), AtFlags::AT_SYMLINK_FOLLOW).and(DONE)
    }
}
