//! Ids, capabilities, terminals, and calls that would blind the witness.

use super::attributes::Subject;
use super::call::Call;
use super::entries::DONE;
use super::{Outcome, Witness};
use crate::sys::Reply;
use nix::errno::Errno;
use nix::unistd::{getgid, getgroups, getuid};
use policy::attempt::Operation;
use sandbox_profiles::filter::{ATTRIBUTE_IOCTLS, OWNER_IOCTLS, TERMINAL_IOCTLS};

const GAINS_IDS: &str = "a step cannot gain ids or capabilities";
const NO_CHANGE: &str = "changes nothing";

impl Witness {
    pub(super) fn privilege_call(&mut self, call: &Call, name: &str) -> Option<Outcome> {
        Some(match name {
            "setuid" | "setfsuid" => self.set_ids(call, name, 1, getuid().as_raw()),
            "setreuid" => self.set_ids(call, name, 2, getuid().as_raw()),
            "setresuid" => self.set_ids(call, name, 3, getuid().as_raw()),
            "setgid" | "setfsgid" => self.set_ids(call, name, 1, getgid().as_raw()),
            "setregid" => self.set_ids(call, name, 2, getgid().as_raw()),
            "setresgid" => self.set_ids(call, name, 3, getgid().as_raw()),
            "setgroups" => self.set_groups(call),
            "capset" => self.set_capabilities(call),
            "ioctl" => self.ioctl(call),
            // The witness could no longer read the caller's arguments. ssh-agent and gpg insist on success.
            "prctl" if call.arg(1) == 0 => self
                .noted(
                    call,
                    Operation::Privilege,
                    "prctl(PR_SET_DUMPABLE, 0)",
                    "ignored, so that the witness can see",
                    Errno::EPERM,
                )
                .or(DONE),
            "prctl" => Ok(Reply::Continue),
            "seccomp" => self.noted(
                call,
                Operation::Privilege,
                "seccomp with a listener",
                "one listener to a process",
                Errno::EBUSY,
            ),
            _ => return None,
        })
    }

    fn set_ids(&self, call: &Call, name: &str, count: usize, own: u32) -> Outcome {
        match (0..count).map(|index| call.int(index) as u32).find(|id| *id != own && *id != u32::MAX) {
            Some(id) => self.forbid(call, Operation::Privilege, format!("{name}({id})"), GAINS_IDS),
            None => self.noted(call, Operation::Privilege, name, NO_CHANGE, Errno::EPERM).or(Ok(Reply::Continue)),
        }
    }

    fn set_groups(&self, call: &Call) -> Outcome {
        let own: Vec<u32> = getgroups()?.into_iter().chain([getgid()]).map(|group| group.as_raw()).collect();
        let wanted = call.bytes(call.arg(1), call.int(0).clamp(0, 65536) as usize * 4)?;
        match wanted.as_chunks::<4>().0.iter().map(|id| u32::from_ne_bytes(*id)).find(|id| !own.contains(id)) {
            Some(id) => self.forbid(call, Operation::Privilege, format!("setgroups({id})"), GAINS_IDS),
            None => self.noted(call, Operation::Privilege, "setgroups", "gains no group", Errno::EPERM),
        }
    }

    fn set_capabilities(&self, call: &Call) -> Outcome {
        let first_version = call.int_at(call.arg(0))? == 0x1998_0330;
        if call.bytes(call.arg(1), if first_version { 12 } else { 24 })?.iter().any(|byte| *byte != 0) {
            return self.forbid(call, Operation::Privilege, "capset", GAINS_IDS);
        }
        // The kernel refuses any capability, whatever the memory says by then.
        self.noted(call, Operation::Privilege, "capset", NO_CHANGE, Errno::EPERM).or(Ok(Reply::Continue))
    }

    fn ioctl(&mut self, call: &Call) -> Outcome {
        let request = call.int(1) as u32;
        if let Some(index) = TERMINAL_IOCTLS.iter().position(|known| *known == request) {
            let name = ["TIOCSTI", "TIOCLINUX", "TIOCCONS", "TIOCSETD"][index];
            return self.forbid(
                call,
                Operation::Privilege,
                format!("ioctl({name})"),
                "injects input into a terminal, or takes one over",
            );
        }
        if OWNER_IOCTLS.contains(&request) {
            return self.aim_signals(call, call.int_at(call.arg(2)));
        }
        if ATTRIBUTE_IOCTLS.contains(&request) {
            return self.unsupported(call, Subject::descriptor(call), Errno::EOPNOTSUPP);
        }
        Err(Errno::EOPNOTSUPP)
    }
}
