//! For an audit: notes each use of a file, to be judged when the command has ended. It changes nothing.

use super::execute::{MOST_INTERPRETERS, interpreter};
use super::refused_anyway;
use super::resolve::{self, Resolved, Unresolved};
use super::spelling::Name;
use crate::call::{Attribute, Call, FileCall, Open, PathArg};
use crate::enforcer::Enforcer;
use crate::process::{Identity, Tree, if_alive};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::unistd::getuid;
use policy::attempt::{Caller, Operation};
use policy::audit::Access;
use policy::files::{Change, Entry, calls};
use policy::process::{follow_foreign, private_to, read_foreign, write_proc};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MOST_ACCESSES: usize = 1_000_000;
/// Every step may use these, and those beneath `/dev/pts`.
const DEVICES: [&str; 8] = ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts"];

pub struct FileObserver<'a> {
    pub accesses: Vec<Access>,
    pub programs: BTreeSet<PathBuf>,
    enforcer: Arc<Enforcer>,
    tree: Tree,
    before_change: &'a (dyn Fn(&Path) + Sync),
    /// Each path with whether it was only read, and whether it was removed.
    known: HashSet<(PathBuf, bool, bool)>,
    made: HashSet<PathBuf>,
    /// By thread, until any program is executed.
    callers: HashMap<i32, Arc<Caller>>,
}

impl<'a> FileObserver<'a> {
    pub fn new(enforcer: Arc<Enforcer>, tree: Tree, before_change: &'a (dyn Fn(&Path) + Sync)) -> Self {
        let (accesses, programs, known, made, callers) = Default::default();
        Self { accesses, programs, enforcer, tree, before_change, known, made, callers }
    }

    pub fn is_full(&self) -> bool {
        self.accesses.len() >= MOST_ACCESSES
    }

    pub fn has_made(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.made.contains(above))
    }

    /// An error says only that the call fails by itself, or names nothing.
    pub fn note(&mut self, call: &Call, request: FileCall) -> nix::Result<()> {
        match request {
            FileCall::Open(open) | FileCall::OpenHow { open, .. } => self.open(call, open),
            FileCall::Execute(at) => self.execute(call, at),
            FileCall::MakeFolder { at, .. } => self.create(call, Operation::Create, at, true),
            FileCall::MakeNode { at, mode } if matches!(mode & libc::S_IFMT, libc::S_IFCHR | libc::S_IFBLK) => {
                self.enforcer.enforce(call, calls::make_device(&self.locate(call, at, false)?.path))
            }
            FileCall::MakeNode { at, .. } => self.create(call, Operation::Create, at, false),
            FileCall::MakeSymlink { at, .. } => self.create(call, Operation::Link, at, false),
            // Where a step may not link, tools copy, and that takes a read.
            FileCall::Link { from, to, flags } => {
                let source: Resolved = self.existing(call, from, flags & libc::AT_SYMLINK_FOLLOW != 0)?;
                if !is_nameless(&source) {
                    self.read(call, Operation::Read, &source)?;
                }
                self.create(call, Operation::Link, to, false)
            }
            FileCall::Remove { at, flags } => {
                let place: Resolved = self.existing(call, at, false)?;
                let is_full = || std::fs::read_dir(&place.path).is_ok_and(|mut names| names.next().is_some());
                if place.is_folder() == (flags != 0) && !(place.is_folder() && is_full()) {
                    self.change(call, Operation::Delete, &place, place.is_folder(), true);
                }
                Ok(())
            }
            FileCall::Rename { from, to, .. } => {
                let (source, target) = (self.existing(call, from, false)?, self.locate(call, to, false)?);
                self.change(call, Operation::Rename, &source, source.is_folder(), true);
                self.change(call, Operation::Rename, &target, source.is_folder(), false);
                Ok(())
            }
            FileCall::SetAttribute { at, flags, attribute } => self.set(call, at, flags, &attribute),
            FileCall::SetUmask | FileCall::MoveStart => Ok(()),
        }
    }

    pub fn create(&mut self, call: &Call, operation: Operation, at: PathArg, is_folder: bool) -> nix::Result<()> {
        let place: Resolved =
            Some(self.locate(call, at, false)?).filter(|it| it.found.is_none()).ok_or(Errno::EEXIST)?;
        self.change(call, operation, &place, is_folder, false);
        Ok(())
    }

    /// The real path of a socket file.
    pub fn socket_at(&self, call: &Call, path: PathBuf) -> nix::Result<PathBuf> {
        let place: Resolved = self.existing(call, PathArg::from_cwd(path), true)?;
        place.is(libc::S_IFSOCK).then_some(place.path).ok_or(Errno::ECONNREFUSED)
    }

    fn open(&mut self, call: &Call, Open { at, flags, mode }: Open) -> nix::Result<()> {
        let (creates, writes) = (flags.contains(OFlag::O_CREAT), flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC));
        let is_exclusive: bool = creates && flags.contains(OFlag::O_EXCL);
        let follow: bool = !is_exclusive && !flags.contains(OFlag::O_NOFOLLOW);
        if flags.contains(OFlag::O_PATH)
            || flags.contains(OFlag::O_TMPFILE)
            || (!creates && !writes && self.is_plain(call, &at, follow))
        {
            return Ok(());
        }
        let is_own_descriptor: bool =
            ["/dev/std", "/dev/fd/", "/proc/self/fd/"].iter().any(|it| at.path.to_string_lossy().starts_with(it));
        let place: Resolved = self.locate(call, at, follow)?;
        match &place.found {
            _ if is_own_descriptor || is_nameless(&place) => {}
            None if creates => {
                let _ = self.enforcer.enforce(call, calls::mode(&place.path, mode, false));
                self.change(call, Operation::Create, &place, false, false);
            }
            None => {}
            Some(_) if is_exclusive || place.is(libc::S_IFLNK) || (writes && place.is_folder()) => {}
            Some(_) if writes && place.path.starts_with("/proc") => {
                self.enforcer.enforce(call, write_proc(&place.path, |pid| self.tree.holds(pid))?)?;
            }
            Some(_) if writes => self.change(call, Operation::Write, &place, false, false),
            Some(_) => self.read(call, if place.is_folder() { Operation::List } else { Operation::Read }, &place)?,
        }
        Ok(())
    }

    /// Whether a read is of nothing, or of what the rules allow, with no link in the way.
    fn is_plain(&self, call: &Call, at: &PathArg, follow: bool) -> bool {
        Name::new(call, at.clone()).spelling().is_ok_and(|spelling| match spelling.exists(follow) {
            Ok(()) => !spelling.normal.starts_with("/proc") && self.enforcer.rules().files.may_read(&spelling.normal),
            Err(errno) => matches!(errno, Errno::ENOENT | Errno::ENOTDIR),
        })
    }

    fn execute(&mut self, call: &Call, mut at: PathArg) -> nix::Result<()> {
        for _ in 0..MOST_INTERPRETERS {
            let (named, place) = (at.path.clone(), self.existing(call, at, true)?);
            let found = place
                .found
                .as_ref()
                .filter(|_| place.is(libc::S_IFREG) && !place.is_anonymous())
                .ok_or(Errno::EACCES)?;
            self.read(call, Operation::Execute, &place)?;
            let _ = self
                .enforcer
                .enforce(call, calls::execute(&place.path, found.stat.st_mode, found.stat.st_uid == getuid().as_raw()));
            self.programs.extend([named, place.path.clone()]);
            self.callers.clear();
            let Some(next) = interpreter(found)? else { break };
            at = PathArg::from_cwd(next);
        }
        Ok(())
    }

    fn set(&mut self, call: &Call, at: PathArg, flags: i32, attribute: &Attribute) -> nix::Result<()> {
        let place: Resolved = self.existing(call, at, flags & libc::AT_SYMLINK_NOFOLLOW == 0)?;
        if let (Attribute::Mode(mode), Some(found)) = (attribute, &place.found) {
            if (found.stat.st_mode ^ mode) & 0o7777 == 0 {
                return Ok(());
            }
            let _ = self.enforcer.enforce(call, calls::mode(&place.path, *mode, place.is_folder()));
        }
        if !is_nameless(&place) {
            self.change(call, super::attributes::operation_of(attribute), &place, place.is_folder(), false);
        }
        Ok(())
    }

    fn read(&mut self, call: &Call, operation: Operation, place: &Resolved) -> nix::Result<()> {
        match private_to(&place.path) {
            Some(pid) if if_alive(self.tree.holds(pid))? == Some(false) => {
                return self.enforcer.enforce(call, read_foreign(operation, &place.path, call.program().as_ref()));
            }
            _ if self.enforcer.rules().files.may_read(&place.path) || self.has_made(&place.path) => {}
            _ => self.keep(call, operation, place, [place.is_folder(), false, false]),
        }
        Ok(())
    }

    fn change(&mut self, call: &Call, operation: Operation, place: &Resolved, is_folder: bool, removes: bool) {
        let (path, is_new) = (place.path.as_path(), place.found.is_none());
        let change = Change { operation, path, is_folder, is_new, removes, in_provisional: false };
        let fails: bool = refused_anyway::error_for(change).is_some();
        if is_new && !fails && !self.has_made(path) {
            self.made.insert(path.to_owned());
        } else if place.is(libc::S_IFREG) && !self.has_made(path) {
            (self.before_change)(path);
        }
        self.keep(call, operation, place, [is_folder, removes, fails]);
    }

    fn keep(&mut self, call: &Call, operation: Operation, place: &Resolved, [is_folder, removes, fails]: [bool; 3]) {
        if self.is_full() || !self.known.insert((place.path.clone(), operation.only_reads(), removes)) {
            return;
        }
        let found: Entry = match place.found.as_ref().map(|found| found.kind()) {
            None => Entry::Absent,
            Some(libc::S_IFDIR) => Entry::Folder,
            Some(libc::S_IFLNK) => Entry::Link,
            Some(libc::S_IFIFO | libc::S_IFSOCK) => Entry::Special,
            Some(_) => Entry::File,
        };
        let caller: Arc<Caller> = self.callers.entry(call.thread()).or_insert_with(|| call.caller().into()).clone();
        self.accesses.push(Access { operation, path: place.path.clone(), found, is_folder, removes, fails, caller });
    }

    fn existing(&self, call: &Call, at: PathArg, follow: bool) -> nix::Result<Resolved> {
        Some(self.locate(call, at, follow)?).filter(|place| place.found.is_some()).ok_or(Errno::ENOENT)
    }

    fn locate(&self, call: &Call, at: PathArg, follow: bool) -> nix::Result<Resolved> {
        match resolve::locate(&Name::new(call, at), self.tree, follow) {
            Ok(place) => Ok(place),
            Err(Unresolved::Failed(errno)) => Err(errno),
            Err(Unresolved::Foreign(link)) => self.enforcer.refuse(call, follow_foreign(Operation::Read, &link)),
        }
    }
}

/// No scope applies to it.
fn is_nameless(place: &Resolved) -> bool {
    let is_device: bool = DEVICES.iter().any(|name| place.path.starts_with(Path::new("/dev").join(name)));
    is_device || place.is_anonymous() || place.found.as_ref().is_some_and(|found| found.stat.st_nlink == 0)
}
