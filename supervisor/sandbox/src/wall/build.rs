//! A step's rules as Landlock grants.

use super::coverage::Coverage;
use crate::spares::{BESIDE_HOLES, Count, FOR_MISSING_SCRATCH, FOR_TMP, FOR_TMP_UNWATCHED};
use crate::spec::Spec;
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use nix::sys::statfs::fstatfs;
use nix::unistd::{AccessFlags, access, geteuid};
use policy::files::FileRules;
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use policy::scope::Reads;
use sandbox_profiles::ruleset::{Access, Rules};
use std::collections::HashMap;
use std::error::Error;
use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use undo::handle::{Handle, errno, if_reachable};

/// `/dev/tty` is the step's own terminal, since it has a session of its own.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Rules for all of /etc would cost a millisecond at every start, so the broker opens most of it. It cannot
/// execute a file, so folders that hold scripts keep their rules, as do the files that most programs read.
const WALLED_IN_ETC: &str =
    "ld.so.cache locale.alias init.d ca-certificates X11 cron.hourly cron.daily cron.weekly cron.monthly cron.yearly";

/// `V9FS_MAGIC` and `FUSE_SUPER_MAGIC`: WSL's and Docker Desktop's shares.
const UNSTABLE_INODES: [u32; 2] = [0x0102_1997, 0x6573_5546];

struct Builder {
    rules: Rules,
    coverage: Coverage,
    holes: PathSet,
    workspace: PathBuf,
    reads_are_watched: bool,
    /// By device: whether its file system is one of `UNSTABLE_INODES`.
    unstable: HashMap<u64, bool>,
}

/// What is closed to this user for good needs no hole, which spares splitting /etc. An owner can open it again.
fn needs_hole(path: &Path) -> bool {
    let is_own = |at: &Path| at.symlink_metadata().ok().map(|about| about.uid() == geteuid().as_raw());
    match access(path, AccessFlags::R_OK) {
        Err(Errno::ENOENT | Errno::ENOTDIR) => false,
        Err(Errno::EACCES) => {
            access(path, AccessFlags::X_OK).is_ok() || path.ancestors().find_map(is_own) != Some(false)
        }
        _ => true,
    }
}

/// Fills `rules`. `stdio` is what the step gets as descriptors 0 to 2, which it may open again as `/dev/stdout` and the like.
pub fn build(
    spec: &Spec<'_>,
    files: &FileRules,
    stdio: [BorrowedFd<'_>; 3],
    rules: Rules,
) -> Result<Coverage, Box<dyn Error>> {
    let abi: u8 = spec.abi;
    let literal = (files.holes().into_iter().chain([&files.unsearched]))
        .flat_map(PathSet::patterns)
        .filter(|pattern| !pattern.is_glob());
    let holes = PathSet::denying(files.by_name.case).with(literal.filter(|pattern| needs_hole(&pattern.base)).cloned());
    let mut wall = Builder {
        rules,
        coverage: Coverage { abi, ..Coverage::default() },
        holes,
        workspace: files.places.workspace.clone(),
        reads_are_watched: files.reads != Reads::Block,
        unstable: HashMap::new(),
    };

    for root in files.scratch.patterns().into_iter().filter(|pattern| !pattern.is_glob()).map(|pattern| &pattern.base) {
        let found = if_reachable(Handle::exact(root))?;
        if let Some(folder) = found.filter(|found| found.is_folder() && !files.is_hole(root) && !files.shelters(root)) {
            wall.allow(&folder, Access::Scratch)?;
            wall.coverage.granted.add_scratch(root);
        }
    }
    for pattern in [&files.readable, &files.granted, &files.scratch].into_iter().flat_map(PathSet::patterns) {
        // The workspace's own grant takes in whatever lies inside it.
        if pattern.base == files.places.workspace && pattern.is_glob()
            || pattern.base.parent().is_some_and(|folder| folder.starts_with(&files.places.workspace))
            || wall.coverage.granted.reads(&pattern.base)
        {
            continue;
        }
        for path in existing(pattern) {
            if let Some(found) = if_reachable(Handle::exact(&path))? {
                wall.allow_reading(&path, &found)?;
            }
        }
    }
    // A grant would cover all folders beneath, so the broker opens those above the workspace.
    let listable = files.listable.iter().filter(|folder| !files.places.workspace.starts_with(folder));
    let listable: Vec<&PathBuf> = listable.filter(|folder| !wall.coverage.granted.reads(folder)).collect();
    for folder in listable.into_iter().filter_map(|folder| Handle::exact(folder).ok()) {
        wall.allow(&folder, Access::List)?;
    }
    for device in DEVICES
        .iter()
        .filter_map(|path| Handle::exact(path.as_ref()).ok())
        .filter(|found| found.kind() == libc::S_IFCHR)
    {
        wall.allow_file(&device, Access::Device)?;
    }
    for (number, fd) in stdio.into_iter().enumerate() {
        let found = Handle::new(fd.try_clone_to_owned()?)?;
        let access = match found.kind() {
            libc::S_IFCHR if nix::unistd::isatty(fd) == Ok(true) => Access::Device,
            _ if number == 0 => Access::Read,
            _ => Access::WriteOnly,
        };
        // Pipes and sockets take no rule, and need none.
        let _ = (!found.is_folder()).then(|| wall.allow_file(&found, access));
    }

    let uncovered = |pattern: &&Pattern| {
        !wall.coverage.granted.reads(&pattern.base)
            || wall.coverage.granted.has_own_rule(&pattern.base) && pattern.base.is_file()
    };
    wall.coverage.watches_reads = wall.reads_are_watched
        || files.granted.patterns().iter().any(uncovered)
        || !files.unsearched.is_empty()
        || !files.masked.is_empty()
        || !wall.coverage.granted.reads(&files.places.workspace)
        || spec.rules.has_sanitized_file_above();
    wall.allow_temporary_names(spec, files)?;
    wall.allow_spares(spec, files)?;
    Ok(wall.coverage)
}

impl Builder {
    /// What earlier steps made in `/tmp`.
    fn allow_temporary_names(&mut self, spec: &Spec<'_>, files: &FileRules) -> Result<(), Box<dyn Error>> {
        let names = spec.temporary_names.lock().map_err(|error| error.to_string())?;
        for path in names.iter().filter(|path| !files.is_hole(path) && !files.shelters(path)) {
            let found = Handle::exact(path)?;
            if found.is_folder() {
                self.allow(&found, Access::Scratch)?;
                self.coverage.granted.add_scratch(path);
            } else {
                self.allow_reading(path, &found)?;
            }
        }
        Ok(())
    }

    /// Without spares, as on a full disk, the broker still serves all but the execution of a new program.
    fn allow_spares(&mut self, spec: &Spec<'_>, files: &FileRules) -> Result<(), Box<dyn Error>> {
        if spec.wider_wall.is_some() {
            return Ok(());
        }
        let (mut spares, private) = (spec.spares.take(), spec.rules.private_folder());
        let count: Count = if self.coverage.watches_reads { FOR_TMP } else { FOR_TMP_UNWATCHED };
        for folder in files.temporary_folders.iter().filter(|folder| !self.coverage.granted.writes(folder)) {
            let _ = spares.provide(folder, &[private, folder], count);
        }
        let workspace: &Path = &files.places.workspace;
        let others = spec.rules.homes_for_spares.iter().map(PathBuf::as_path);
        let homes: Vec<&Path> = [private].into_iter().chain(others).collect();
        if !self.coverage.granted.reads(workspace) {
            let _ = spares.provide(workspace, &homes, BESIDE_HOLES);
        }
        if files
            .scratch
            .patterns()
            .iter()
            .any(|it| it.base.starts_with(workspace) && !self.coverage.granted.writes(&it.base))
        {
            let _ = spares.provide(workspace, &homes, FOR_MISSING_SCRATCH);
        }
        for spare in spares.all() {
            self.allow(spare, if spare.is_folder() { Access::Scratch } else { Access::Read })?;
        }
        let mut names = spec.temporary_names.lock().map_err(|error| error.to_string())?;
        for home in spares.homes().filter(|home| !home.starts_with(private)) {
            let _ = names.note_for_crash(home);
        }
        self.coverage.spares = spares;
        Ok(())
    }

    /// Landlock cannot take a path out of a grant, so a folder with a hole is granted entry by entry.
    fn allow_reading(&mut self, path: &Path, found: &Handle) -> Result<(), Box<dyn Error>> {
        if self.holes.contains(path) || self.coverage.granted.reads(path) || found.kind() == libc::S_IFLNK {
            return Ok(());
        }
        if !self.holes.has_base_below(path) {
            self.coverage.granted.add_readable(path);
            return self.allow(found, Access::Read);
        }
        self.allow(found, Access::List)?;
        let names: Vec<OsString> = if path == Path::new("/etc") && self.reads_are_watched {
            WALLED_IN_ETC.split_whitespace().map(OsString::from).collect()
        } else {
            let entries = if_reachable(std::fs::read_dir(path).map_err(errno))?.into_iter().flatten();
            entries.map(|entry| entry.map(|entry| entry.file_name())).collect::<Result<_, _>>()?
        };
        for name in names {
            let pin = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
            if let Some(child) =
                if_reachable(openat(&found.fd, name.as_os_str(), pin, Mode::empty()).and_then(Handle::new))?
            {
                let entry: PathBuf = path.join(name);
                self.allow_reading(&entry, &child)?;
                if path.starts_with(&self.workspace) {
                    self.coverage.granted.add_entry(path, entry, child.identity());
                }
            }
        }
        Ok(())
    }

    fn allow(&mut self, found: &Handle, access: Access) -> Result<(), Box<dyn Error>> {
        self.rules.allow(found.fd.as_fd(), found.is_folder(), access)?;
        // A rule belongs to an inode, and these file systems make a new one for a name that nobody holds open.
        let is_unstable =
            || fstatfs(&found.fd).is_ok_and(|about| UNSTABLE_INODES.contains(&(about.filesystem_type().0 as u32)));
        if *self.unstable.entry(found.stat.st_dev).or_insert_with(is_unstable) {
            self.coverage.pins.push(found.fd.try_clone()?);
        }
        Ok(())
    }

    fn allow_file(&mut self, file: &Handle, access: Access) -> Result<(), Box<dyn Error>> {
        self.rules.allow(file.fd.as_fd(), false, access)?;
        let ways = [(access != Access::WriteOnly, false), (access != Access::Read, true)];
        self.coverage
            .files
            .extend(ways.into_iter().filter(|(open, _)| *open).map(|(_, to_write)| (file.identity(), to_write)));
        Ok(())
    }
}

/// The paths that a pattern matches now, without what lies beneath them.
pub fn existing(pattern: &Pattern) -> Vec<PathBuf> {
    if !pattern.is_glob() {
        return vec![pattern.base.clone()];
    }
    let (mut found, mut walk) = (Vec::new(), walkdir::WalkDir::new(&pattern.base).min_depth(1).into_iter());
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let matches = pattern.matches(entry.path());
        if entry.file_type().is_dir() && (matches || !pattern.reaches_into(entry.path())) {
            walk.skip_current_dir();
        }
        found.extend(matches.then(|| entry.into_path()));
    }
    found
}
