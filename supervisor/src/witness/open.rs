//! Opening files.

use super::call::Call;
use super::folders::EveryName;
use super::glance::split;
use super::permit::FOREIGN_PROCESS;
use super::resolve::{Named, Place, process_of};
use super::{Outcome, Witness};
use crate::handle::{Handle, errno, pinned_path};
use crate::process::if_alive;
use crate::sys::{self, Reply};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, FcntlArg, OFlag, OpenHow, ResolveFlag, fcntl, open, openat, openat2};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::Mode;
use policy::attempt::Operation;
use policy::files::protected::is_protected_name;
use sandbox_profiles::filter::WRITING_FLAGS;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// No such file exists: opening it inside a step gives a line to the supervisor.
pub const CHANNEL: &str = "/dev/planlock";

/// Files under `/proc/N` that show a process's secrets, and those that a process commonly sets for itself.
const PRIVATE_TO_PROCESS: &[&str] =
    &["environ", "mem", "maps", "smaps", "auxv", "pagemap", "stack", "syscall", "map_files"];
const OWN_SETTINGS: &[&str] =
    &["comm", "oom_score_adj", "oom_adj", "coredump_filter", "clear_refs", "timerslack_ns", "mem"];

impl Witness {
    pub(super) fn open(&mut self, call: &Call, named: Named, flags: i32, mode: u32) -> Outcome {
        let flags = OFlag::from_bits_retain(flags);
        if flags.contains(OFlag::O_PATH) {
            // The wall ignores such a handle, and it reads nothing, but other calls can start from it.
            let inside = self
                .glances
                .at(call, &named)
                .is_ok_and(|glance| glance.exists(true) != Err(Errno::ELOOP) && self.is_plainly_readable(&glance.path));
            self.open_folders_are_readable &= inside;
            return Ok(Reply::Continue);
        }
        if flags.bits() as u32 & WRITING_FLAGS == 0 {
            self.open_to_read(call, &named, flags)
        } else {
            self.open_to_write(call, &named, flags, mode)
        }
    }

    /// `openat2` keeps its flags in memory, where they can change after the check.
    pub(super) fn open_with_structure(&mut self, call: &Call, named: Named) -> Outcome {
        let [flags, mode, resolve] = call.words(call.arg(2))?;
        self.open_folders_are_readable = false;
        let writes = flags as u32 & WRITING_FLAGS != 0;
        if resolve & libc::RESOLVE_IN_ROOT != 0 {
            return Err(Errno::ENOSYS);
        }
        let meant = (resolve != 0).then(|| named.pin_restricted(call, flags as i32, resolve)).transpose()?.flatten();
        if resolve != 0 && writes {
            // The broker could not create a file under these flags. Callers fall back to `openat`, once this is judged.
            if !self.wall_writes(call, &named, true) {
                let place = self.locate_name(call, Operation::Write, &named, true)?;
                self.permit(call, self.change(Operation::Write, &place))?;
            }
            return Err(Errno::ENOSYS);
        }
        let is_meant = |fd: &OwnedFd| {
            duplicate(fd).map(|opened| meant.as_ref().is_some_and(|meant| meant.identity() == opened.identity()))
        };
        match self.open(call, named, flags as i32, mode as u32)? {
            // The wall would let a changed mode through, set-uid bit and all. Callers fall back to `openat`.
            Reply::Continue => Err(Errno::ENOSYS),
            Reply::Descriptor { fd, .. } if resolve != 0 && !is_meant(&fd)? => Err(Errno::ENOSYS),
            reply => Ok(reply),
        }
    }

    fn is_plainly_readable(&self, path: &Path) -> bool {
        self.reach.reads(path) && !path.starts_with("/proc") && !self.referee.rules().files.is_hole(path)
    }

    fn open_to_read(&mut self, call: &Call, named: &Named, flags: OFlag) -> Outcome {
        let follow = !flags.contains(OFlag::O_NOFOLLOW);
        if self.open_folders_are_readable && !follow && named.is_child_of_descriptor() {
            return Ok(Reply::Continue);
        }
        let glance = match self.glances.at(call, named) {
            // It starts in a folder whose own path is too long to tell, and may lead anywhere.
            Err(Errno::ENAMETOOLONG) => return self.judge_read(call, named, flags),
            glance => glance?,
        };
        if !follow && self.in_folder_of(&glance, EveryName::Readable) {
            return Ok(Reply::Continue);
        }
        let linked_to_readable =
            || self.glances.through_links(&glance, follow).is_ok_and(|path| self.is_plainly_readable(&path));
        match glance.exists(follow) {
            Ok(()) if self.is_plainly_readable(&glance.path) => return Ok(Reply::Continue),
            Err(Errno::ELOOP) if linked_to_readable() => return Ok(Reply::Continue),
            Err(errno @ (Errno::ENOENT | Errno::ENOTDIR)) if glance.path.is_absolute() => {
                return self.harmless(call, Operation::Read, &glance.path, errno);
            }
            _ => {}
        }
        self.judge_read(call, named, flags)
    }

    fn judge_read(&mut self, call: &Call, named: &Named, flags: OFlag) -> Outcome {
        let place = self.locate_name(call, Operation::Read, named, !flags.contains(OFlag::O_NOFOLLOW))?;
        let Some(found) = &place.found else { return self.harmless(call, Operation::Read, &place.path, Errno::ENOENT) };
        if place.is_anonymous() || place.is(libc::S_IFLNK) || self.reach.opens(found, false) {
            return Ok(Reply::Continue);
        }
        if let Some(reply) = self.own_terminal(&place, flags).or_else(|| self.stand_in(&place, flags)) {
            return reply;
        }
        self.permit_read(call, if place.is_folder() { Operation::List } else { Operation::Read }, &place)?;
        self.open_folders_are_readable &= !place.is_folder() || self.is_plainly_readable(&place.path);
        if self.reach.reads(&place.path) || place.path.starts_with("/proc") {
            Ok(Reply::Continue)
        } else {
            reopen(call, found, flags)
        }
    }

    pub(super) fn permit_read(&mut self, call: &Call, operation: Operation, place: &Place) -> nix::Result<()> {
        if let Some((pid, file)) = process_of(&place.path)
            && PRIVATE_TO_PROCESS.iter().any(|private| file == *private)
            && if_alive(self.tree.holds(pid))? == Some(false)
        {
            return match crate::process::program(call.thread()).ends_with("/ps") {
                true => self.noted(call, operation, place.path.display(), "ps tries every process", Errno::EACCES),
                false => self.forbid(call, operation, place.path.display(), FOREIGN_PROCESS),
            };
        }
        let verdict = self.referee.rules().files.read(operation, &place.path);
        match verdict {
            Err(refusal) if !self.claims_shared_memory(&place.path, false) => {
                self.refuse(call, operation, &place.path, refusal)
            }
            _ => Ok(()),
        }
    }

    fn open_to_write(&mut self, call: &Call, named: &Named, flags: OFlag, mode: u32) -> Outcome {
        let unnamed = flags.contains(OFlag::O_TMPFILE);
        let creates = flags.contains(OFlag::O_CREAT);
        let exclusive = creates && flags.contains(OFlag::O_EXCL);
        if creates || unnamed {
            self.check_set_id(call, &named.path, mode)?;
        }
        if named.path == Path::new(CHANNEL) {
            return Ok(descriptor(self.referee.open_channel(call.caller())?, flags));
        }
        let follow = !exclusive && !flags.contains(OFlag::O_NOFOLLOW);
        let (access, truncates) = (flags & OFlag::O_ACCMODE, flags.contains(OFlag::O_TRUNC));
        let wall_checks = match access {
            // Before ABI 3 the wall lets O_TRUNC through wherever it allows reading.
            OFlag::O_RDONLY => self.reach.abi >= 3 || !truncates,
            // With both bits set, a file is opened for ioctls alone, and the wall asks for no right.
            _ => access != OFlag::O_ACCMODE,
        };
        if creates && let Some(file) = self.create_in_new_folder(call, named, flags, mode) {
            return Ok(descriptor(file, flags));
        }
        if wall_checks && self.wall_writes(call, named, follow) {
            return Ok(Reply::Continue);
        }
        let place = self.locate_name(call, Operation::Write, named, follow)?;
        match &place.found {
            Some(_) if unnamed => self.open_unnamed(call, &place, flags, mode),
            Some(_) if exclusive => self.harmless(call, Operation::Create, &place.path, Errno::EEXIST),
            Some(_) if place.is_folder() => Err(Errno::EISDIR),
            Some(_) if place.is(libc::S_IFLNK) => Err(Errno::ELOOP),
            Some(found) if wall_checks && (place.is_anonymous() || self.reach.opens(found, true)) => {
                Ok(Reply::Continue)
            }
            Some(found) if place.is(libc::S_IFCHR) && [true, false].iter().all(|way| self.reach.opens(found, *way)) => {
                reopen(call, found, flags)
            }
            // As flock(1) opens its file: there is nothing to create, and nothing can be written.
            Some(_) if access == OFlag::O_RDONLY && !truncates => {
                self.open_to_read(call, named, flags - OFlag::O_CREAT)
            }
            Some(found) => self.open_existing(call, &place, found, flags),
            None if !creates => self.harmless(call, Operation::Write, &place.path, Errno::ENOENT),
            None if named.ends_in_slash() => Err(Errno::EISDIR),
            None => {
                self.permit(call, self.change(Operation::Create, &place))?;
                let (folder, name) = place.entry.as_ref().ok_or(Errno::ENOENT)?;
                let ours = flags | OFlag::O_EXCL | OFlag::O_CLOEXEC;
                match self.masks.create(call, mode, |mode| openat(folder, name.as_os_str(), ours, mode), duplicate) {
                    Err(Errno::EEXIST) if !exclusive => self.open_to_write(call, named, flags - OFlag::O_CREAT, mode),
                    result => Ok(descriptor(result?, flags)),
                }
            }
        }
    }

    /// Unpacking and copying do little else, so it takes one call. Any failure is left to the full check.
    fn create_in_new_folder(&mut self, call: &Call, named: &Named, flags: OFlag, mode: u32) -> Option<OwnedFd> {
        let glance = self.glances.at(call, named).ok()?;
        if !self.in_folder_of(&glance, EveryName::NewAndGranted) || is_protected_name(split(glance.spelling)?.1) {
            return None;
        }
        call.confirm().ok()?;
        // With no link in the way, the spelling is the path that was judged.
        let how =
            OpenHow::new().flags(flags | OFlag::O_EXCL | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        self.masks.create(call, mode, |mode| openat2(AT_FDCWD, glance.spelling, how.mode(mode)), duplicate).ok()
    }

    fn open_existing(&mut self, call: &Call, place: &Place, found: &Handle, flags: OFlag) -> Outcome {
        if let Some(reply) = self.own_terminal(place, flags) {
            return reply;
        }
        if place.path == Path::new("/dev/ptmx") || place.path == Path::new("/dev/pts/ptmx") {
            let master =
                open(&place.path, (flags - OFlag::O_CREAT) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC, Mode::empty())?;
            let path = PathBuf::from(format!("/dev/pts/{}", sys::terminal_number(master.as_fd())?));
            self.terminals.insert(path.clone(), Handle::exact(&path)?.fd);
            return Ok(descriptor(master, flags));
        }
        if place.path.starts_with("/proc") {
            let setting = process_of(&place.path).filter(|(_, file)| OWN_SETTINGS.iter().any(|own| file == own));
            return if setting.map_or(Ok(false), |(pid, _)| self.tree.holds(pid))? {
                reopen(call, found, flags)
            } else {
                self.forbid(
                    call,
                    Operation::Write,
                    place.path.display(),
                    "kernel settings and other processes are out of every scope",
                )
            };
        }
        self.permit(call, self.change(Operation::Write, place))?;
        reopen(call, found, flags)
    }

    /// A file with no name changes nothing until it is linked. `tmpfile()` always asks for one in `/tmp`.
    fn open_unnamed(&mut self, call: &Call, place: &Place, flags: OFlag, mode: u32) -> Outcome {
        let rules = self.referee.rules();
        let in_scope = place.path.starts_with(&rules.files.places.workspace)
            || rules.files.scratch.contains(&place.path)
            || rules.files.granted.contains(&place.path);
        let private = Handle::exact(&rules.private_tmp)?;
        let folder = place.found.as_ref().filter(|_| in_scope || !place.is_folder()).unwrap_or(&private);
        let file =
            self.masks.create(call, mode, |mode| openat(&folder.fd, ".", flags | OFlag::O_CLOEXEC, mode), duplicate)?;
        Ok(descriptor(file, flags))
    }

    fn own_terminal(&self, place: &Place, flags: OFlag) -> Option<Outcome> {
        let pinned = pinned_path(self.terminals.get(&place.path)?);
        let ours = (flags - OFlag::O_NOFOLLOW - OFlag::O_CREAT) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        Some(open(&pinned, ours, Mode::empty()).map(|fd| descriptor(fd, flags)))
    }

    /// A user's settings file, less its secrets.
    fn stand_in(&self, place: &Place, flags: OFlag) -> Option<Outcome> {
        let rules = self.referee.rules();
        let text = rules
            .stand_ins
            .get(&place.path)
            .filter(|_| !rules.files.may_read(&place.path) && !rules.files.is_hole(&place.path))?;
        let serve = || {
            let file = File::from(memfd_create("settings", MFdFlags::MFD_CLOEXEC)?);
            file.write_all_at(text.as_bytes(), 0).map_err(errno)?;
            Ok(descriptor(file.into(), flags))
        };
        Some(serve())
    }
}

fn descriptor(fd: OwnedFd, flags: OFlag) -> Reply {
    Reply::Descriptor { fd, close_on_exec: flags.contains(OFlag::O_CLOEXEC) }
}

fn duplicate(fd: &OwnedFd) -> nix::Result<Handle> {
    Handle::new(fd.try_clone().map_err(errno)?)
}

/// Opens the very file that was judged, and never waits on this thread.
fn reopen(call: &Call, found: &Handle, flags: OFlag) -> Outcome {
    // In the broker, /dev/tty would be the supervisor's terminal.
    if found.kind() == libc::S_IFCHR && found.stat.st_rdev == libc::makedev(5, 0) {
        return Err(Errno::ENXIO);
    }
    let ours = (flags - OFlag::O_CREAT - OFlag::O_EXCL - OFlag::O_NOFOLLOW) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let at_once = move |path: &Path| {
        let fd = open(path, ours | OFlag::O_NONBLOCK, Mode::empty())?;
        fcntl(&fd, FcntlArg::F_SETFL(flags)).map(|_| descriptor(fd, flags))
    };
    if found.kind() != libc::S_IFIFO || flags.intersects(OFlag::O_NONBLOCK | OFlag::O_RDWR) {
        return at_once(&found.pinned_path());
    }
    let (call, fifo) = (call.clone(), duplicate(&found.fd)?);
    let wait_for_other_end = move || match flags.contains(OFlag::O_WRONLY) {
        true => loop {
            match at_once(&fifo.pinned_path()) {
                Err(Errno::ENXIO) if call.is_interrupted() => return call.answer(Ok(Reply::Interrupted)),
                Err(Errno::ENXIO) => std::thread::sleep(Duration::from_millis(2)),
                result => return call.answer(result),
            }
        },
        false => call.answer(open(&fifo.pinned_path(), ours, Mode::empty()).map(|fd| descriptor(fd, flags))),
    };
    std::thread::Builder::new().spawn(wait_for_other_end).map(|_| Reply::Later).map_err(|_| Errno::ENOMEM)
}
