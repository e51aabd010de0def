//! Executing files, and the interpreters that scripts name.

use super::call::Call;
use super::resolve::Named;
use super::{Outcome, Witness};
use crate::handle::{Handle, errno, if_reachable};
use crate::sys::Reply;
use nix::errno::Errno;
use policy::attempt::Operation;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

impl Witness {
    pub(super) fn execute(&mut self, call: &Call, named: Named) -> Outcome {
        self.masks.forget();
        self.network.last_caller.forget();
        let mut next = Some(named);
        // The kernel follows a chain of this many interpreters.
        for _ in 0..5 {
            let Some(named) = next.take() else { break };
            let place = self.locate(call, Operation::Execute, &named, true)?;
            let Some(found) = &place.found else {
                return self.harmless(call, Operation::Execute, &place.path, Errno::ENOENT);
            };
            if place.is_anonymous() || !place.is(libc::S_IFREG) {
                break;
            }
            self.permit_read(call, Operation::Execute, &place)?;
            if found.stat.st_mode & libc::S_ISUID != 0 && found.stat.st_uid != nix::unistd::getuid().as_raw() {
                return self.forbid(call, Operation::Execute, place.path.display(), "a set-uid program would gain ids");
            }
            self.referee.executed(&named.path, &place.path);
            next = interpreter(found)?.map(|path| Named::new(libc::AT_FDCWD, path));
        }
        Ok(Reply::Continue)
    }
}

fn interpreter(script: &Handle) -> nix::Result<Option<PathBuf>> {
    let mut start = [0; 256];
    let read = File::open(script.pinned_path()).and_then(|mut file| file.read(&mut start));
    let length = if_reachable(read.map_err(errno))?.unwrap_or(0);
    let line = start[..length].strip_prefix(b"#!").map(<[u8]>::trim_ascii_start);
    let word = line.and_then(|line| line.split(|byte| byte.is_ascii_whitespace() || *byte == 0).next());
    Ok(word.map(|word| OsStr::from_bytes(word).into()))
}
