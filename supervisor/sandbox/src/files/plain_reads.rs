//! Settles the usual read without the broker's lock, so that several threads can do so at once. It never opens the
//! file, and the wall checks the call again.

use super::cache::{EveryName, FolderCache};
use super::spelling::{Speller, Spelling};
use super::starts::Starts;
use super::state::Files;
use super::substitute;
use crate::call::{Call, ReadOnlyOpen};
use crate::enforcer::Enforcer;
use crate::fast_path::FastPath;
use crate::reply::{CallResult, Reply, Safe};
use crate::rules::Rules;
use crate::wall::Granted;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use policy::attempt::Operation;
use policy::files::calls::{self, Failure};
use policy::pathset::is_within;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// One thread's own. Its buffers are used again, so that an allowed read allocates nothing.
#[derive(Clone)]
pub struct PlainReads {
    enforcer: Arc<Enforcer>,
    granted: Arc<Granted>,
    cache: FolderCache,
    looks_up: bool,
    speller: Speller,
    real: PathBuf,
}

impl PlainReads {
    pub fn beside(files: &Files) -> Self {
        Self {
            enforcer: files.enforcer.clone(),
            granted: files.coverage.granted.clone(),
            cache: files.cache.clone(),
            looks_up: files.fast_paths.has(FastPath::PlainReads),
            speller: Speller::default(),
            real: PathBuf::new(),
        }
    }

    /// `None` leaves the call to the broker.
    pub fn settle(&mut self, call: &Call, starts: &mut Starts) -> Option<CallResult> {
        let Self { enforcer, granted, cache, looks_up, speller, real } = self;
        let (open, rules): (ReadOnlyOpen, Arc<Rules>) = (ReadOnlyOpen::of(call)?, enforcer.rules());
        let (written, spelling): (&Path, Spelling<'_>) = speller.spell(call, open, starts)?;
        let log_path = || _ = tracing::Span::current().record("path", tracing::field::display(written.display()));
        let catch_up = |path: &Path, cache: &FolderCache| {
            if is_within(path, &rules.files.places.workspace) && granted.lose_replaced() {
                cache.clear();
            }
        };
        let is_walled = |path: &Path| granted.reads(path) && !is_within(path, "/proc".as_ref());
        let is_readable = |path: &Path| is_walled(path) && !rules.files.is_hole(path);
        catch_up(&spelling.normal, cache);
        let mut in_readable_folder =
            || cache.holds(&rules, &spelling, EveryName::Readable, |it| is_walled(it) && !rules.files.has_hole_in(it));
        let follow: bool = !open.flags.contains(OFlag::O_NOFOLLOW);
        let path: &Path = match (!follow && in_readable_folder(), *looks_up) {
            (true, _) => &spelling.normal,
            (false, false) => return None,
            (false, true) => match exists(&spelling, follow, &mut in_readable_folder) {
                Ok(()) => Some(&*spelling.normal).filter(|path| in_readable_folder() || is_readable(path))?,
                Err(Errno::ELOOP) => {
                    spelling.through_links(follow, real).ok()?;
                    catch_up(real, cache);
                    Some(real.as_path()).filter(|path| is_readable(path))?
                }
                // Someone may have moved the folder that it starts in, so only the kernel or the broker can tell.
                Err(Errno::ENOENT | Errno::ENOTDIR) if written.is_relative() => {
                    log_path();
                    return is_readable(&spelling.normal).then_some(Ok(Reply::Continue(Safe::WallChecksRead)));
                }
                Err(errno @ (Errno::ENOENT | Errno::ENOTDIR)) => {
                    let verdict = calls::failure(&rules.files, Operation::Read, &spelling.normal, Failure::Missing);
                    log_path();
                    let _ = enforcer.enforce(call, verdict);
                    return Some(Err(errno));
                }
                Err(_) => return None,
            },
        };
        log_path();
        Some(substitute::allowed(&rules, call, path, open.flags).unwrap_or(Ok(Reply::Continue(Safe::WallChecksRead))))
    }
}

/// A file in a folder that is known to exist is found with one call.
fn exists(spelling: &Spelling<'_>, follow: bool, in_known_folder: impl FnOnce() -> bool) -> nix::Result<()> {
    match spelling.is_folder(follow) {
        Err(Errno::ENOTDIR) if in_known_folder() => Ok(()),
        Err(Errno::ENOTDIR) => spelling.exists(follow),
        other => other,
    }
}
