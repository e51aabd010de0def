//! Length, mode, owner, times and attributes. The wall does not cover these, so none is ever continued.

use super::call::Call;
use super::entries::DONE;
use super::resolve::{Named, Place};
use super::{Outcome, Witness};
use crate::sys;
use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, chown, truncate};
use policy::attempt::Operation;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAX_ATTRIBUTE_BYTES: u64 = 64 << 10;

/// A file as one of these calls names it, with its `AT_` flags.
pub struct Subject(Named, i32);

impl Subject {
    pub fn descriptor(call: &Call) -> nix::Result<Self> {
        if call.int(0) < 0 { Err(Errno::EBADF) } else { Ok(Self(Named::descriptor(call.int(0)), libc::AT_EMPTY_PATH)) }
    }
}

#[derive(Clone, Copy)]
enum TimeFormat {
    Seconds,
    Microseconds,
    Nanoseconds,
}

impl Witness {
    pub(super) fn attribute_call(&mut self, call: &Call, name: &str) -> Option<Outcome> {
        let path = || Ok(Subject(Named::from_cwd(call, 0)?, 0));
        let link = || Ok(Subject(Named::from_cwd(call, 0)?, libc::AT_SYMLINK_NOFOLLOW));
        let fd = || Subject::descriptor(call);
        let at = |flags: i32| if call.arg(1) == 0 { fd() } else { Ok(Subject(Named::at(call, 0, 1)?, flags)) };
        Some(match name {
            "truncate" => self.truncate(call, path()),
            "chmod" => self.set_mode(call, path(), 1),
            "fchmod" => self.set_mode(call, fd(), 1),
            "fchmodat" => self.set_mode(call, at(0), 2),
            "fchmodat2" => self.set_mode(call, at(call.int(3)), 2),
            "chown" => self.set_owner(call, path(), 1),
            "lchown" => self.set_owner(call, link(), 1),
            "fchown" => self.set_owner(call, fd(), 1),
            "fchownat" => self.set_owner(call, at(call.int(4)), 2),
            "utime" => self.set_times(call, path(), 1, TimeFormat::Seconds),
            "utimes" => self.set_times(call, path(), 1, TimeFormat::Microseconds),
            "futimesat" => self.set_times(call, at(0), 2, TimeFormat::Microseconds),
            "utimensat" => self.set_times(call, at(call.int(3)), 2, TimeFormat::Nanoseconds),
            "setxattr" | "removexattr" => self.set_attribute(call, path(), name),
            "lsetxattr" | "lremovexattr" => self.set_attribute(call, link(), name),
            "fsetxattr" | "fremovexattr" => self.set_attribute(call, fd(), name),
            "setxattrat" | "removexattrat" => self.unsupported(call, at(call.int(2)), Errno::ENOSYS),
            "file_setattr" => self.unsupported(call, at(call.int(4)), Errno::ENOSYS),
            _ => return None,
        })
    }

    fn subject(&self, call: &Call, operation: Operation, subject: nix::Result<Subject>) -> nix::Result<Place> {
        let Subject(named, flags) = subject?;
        if flags & !(libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH) != 0 {
            return Err(Errno::EINVAL);
        }
        let locate = if flags & libc::AT_EMPTY_PATH == 0 { Self::locate_name } else { Self::locate };
        let place = locate(self, call, operation, &named, flags & libc::AT_SYMLINK_NOFOLLOW == 0)?;
        if place.found.is_some() { Ok(place) } else { self.harmless(call, operation, &place.path, Errno::ENOENT) }
    }

    /// Applies `change` to a path that leads to the judged file and no other.
    fn apply(
        &mut self,
        call: &Call,
        operation: Operation,
        place: &Place,
        change: impl FnOnce(&Path) -> nix::Result<()>,
    ) -> Outcome {
        let found = place.found.as_ref().ok_or(Errno::ENOENT)?;
        if found.kind() == libc::S_IFCHR && (self.reach.opens(found, true) || self.terminals.contains_key(&place.path))
        {
            // `touch /dev/null` and `cp -p` to a terminal mean no harm, and must not change the device.
            return self
                .noted(call, operation, place.path.display(), "a device keeps its attributes", Errno::EPERM)
                .or(DONE);
        }
        let nameless = found.stat.st_nlink == 0 && self.referee.rules().files.may_read(&place.path);
        if !place.is_anonymous() && !nameless {
            self.permit(call, self.change(operation, place))?;
        }
        change(&found.pinned_path()).and(DONE)
    }

    fn truncate(&mut self, call: &Call, subject: nix::Result<Subject>) -> Outcome {
        let (place, length) = (self.subject(call, Operation::Truncate, subject)?, call.arg(1) as i64);
        let limit = self.referee.rules().limits.file_mb.map_or(u64::MAX, |limit| limit.get().saturating_mul(1 << 20));
        self.apply(call, Operation::Truncate, &place, |path| {
            if length > 0 && length as u64 > limit { Err(Errno::EFBIG) } else { truncate(path, length) }
        })
    }

    fn set_mode(&mut self, call: &Call, subject: nix::Result<Subject>, index: usize) -> Outcome {
        let (place, mode) = (self.subject(call, Operation::Chmod, subject)?, call.int(index) as u32);
        // On a folder, set-gid only passes a group on to new files.
        self.check_set_id(call, &place.path, if place.is_folder() { 0 } else { mode })?;
        if place.is(libc::S_IFLNK) {
            return Err(Errno::EOPNOTSUPP);
        }
        self.apply(call, Operation::Chmod, &place, |path| {
            fchmodat(AT_FDCWD, path, Mode::from_bits_truncate(mode), FchmodatFlags::FollowSymlink)
        })
    }

    fn set_owner(&mut self, call: &Call, subject: nix::Result<Subject>, index: usize) -> Outcome {
        let place = self.subject(call, Operation::Chown, subject)?;
        let id = |index: usize| Some(call.int(index) as u32).filter(|id| *id != u32::MAX);
        self.apply(call, Operation::Chown, &place, |path| {
            chown(path, id(index).map(Uid::from_raw), id(index + 1).map(Gid::from_raw))
        })
    }

    fn set_times(&mut self, call: &Call, subject: nix::Result<Subject>, index: usize, format: TimeFormat) -> Outcome {
        let place = self.subject(call, Operation::SetTimes, subject)?;
        let time = |seconds: u64, nanoseconds: u64| TimeSpec::new(seconds as i64, nanoseconds as i64);
        let (accessed, modified) = match (call.arg(index), format) {
            (0, _) => (TimeSpec::UTIME_NOW, TimeSpec::UTIME_NOW),
            (at, TimeFormat::Seconds) => call.words(at).map(|[a, m]| (time(a, 0), time(m, 0)))?,
            (at, TimeFormat::Microseconds) => call
                .words(at)
                .map(|[a, au, m, mu]| (time(a, au.saturating_mul(1000)), time(m, mu.saturating_mul(1000))))?,
            (at, TimeFormat::Nanoseconds) => call.words(at).map(|[a, an, m, mn]| (time(a, an), time(m, mn)))?,
        };
        self.apply(call, Operation::SetTimes, &place, |path| {
            utimensat(AT_FDCWD, path, &accessed, &modified, UtimensatFlags::FollowSymlink)
        })
    }

    fn set_attribute(&mut self, call: &Call, subject: nix::Result<Subject>, name: &str) -> Outcome {
        let (place, key) = (self.subject(call, Operation::SetAttributes, subject)?, call.path(1)?);
        let sets = name.ends_with("setxattr");
        if sets && key == Path::new("security.capability") {
            return self.forbid(
                call,
                Operation::SetAttributes,
                place.path.display(),
                "file capabilities are out of every scope",
            );
        }
        if sets && call.arg(3) > MAX_ATTRIBUTE_BYTES {
            return Err(Errno::E2BIG);
        }
        let value = sets.then(|| call.bytes(call.arg(2), call.arg(3) as usize)).transpose()?;
        let text = |path: &Path| CString::new(path.as_os_str().as_bytes()).map_err(|_| Errno::EINVAL);
        self.apply(call, Operation::SetAttributes, &place, |path| {
            sys::set_attribute(&text(path)?, &text(&key)?, value.as_deref(), call.int(4))
        })
    }

    /// Judged like any change, then failed as on a file system without the feature.
    pub(super) fn unsupported(&mut self, call: &Call, subject: nix::Result<Subject>, errno: Errno) -> Outcome {
        let place = self.subject(call, Operation::SetAttributes, subject)?;
        self.apply(call, Operation::SetAttributes, &place, |_| Ok(()))?;
        self.noted(call, Operation::SetAttributes, place.path.display(), "the broker does not set inode flags", errno)
    }
}
