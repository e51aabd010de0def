//! Verdicts on calls that ask for a privilege. No plan grants one, so each is a note or a stop.

use crate::attempt::Operation;
use crate::verdict::{Rule, Target, Verdict};

#[derive(Clone, Debug)]
pub enum Request {
    /// `setuid`, `setgid` and their relatives, with the ids that the call would set and the one that the step has.
    Ids {
        call: &'static str,
        wanted: Vec<u32>,
        own: u32,
    },
    Groups {
        wanted: Vec<u32>,
        own: Vec<u32>,
    },
    Capabilities {
        any: bool,
    },
    Namespace {
        call: &'static str,
    },
    /// An `ioctl` that types into a terminal or redirects one.
    TerminalControl {
        request: &'static str,
    },
    /// `PR_SET_DUMPABLE` to 0, after which the witness could not read the caller's arguments.
    Undumpable,
    SeccompListener,
    /// A 32-bit or x32 call, whose number means something else.
    CompatCall(u32),
    /// The system-call table forbids it.
    Forbidden {
        call: &'static str,
        why: &'static str,
    },
    /// The system-call table says that callers manage without it.
    Unavailable {
        call: &'static str,
        why: &'static str,
    },
    /// A subcommand of planlock that is a person's alone.
    Command(String),
}

pub fn judge(request: Request) -> Verdict {
    let stop = |target: Target, rule: Rule| Verdict::forbid(Operation::Privilege, target, rule);
    let note = |target: Target, rule: Rule| Verdict::note(Operation::Privilege, target, rule);
    match request {
        Request::Ids { call, wanted, own } => match wanted.into_iter().find(|id| *id != own) {
            Some(id) => stop(Target::CallWithId(call, id), Rule::GainsIds),
            None => note(Target::Call(call), Rule::ChangesNothing),
        },
        Request::Groups { wanted, own } => match wanted.into_iter().find(|id| !own.contains(id)) {
            Some(id) => stop(Target::CallWithId("setgroups", id), Rule::GainsIds),
            None => note(Target::Call("setgroups"), Rule::GainsNoGroup),
        },
        Request::Capabilities { any: true } => stop(Target::Call("capset"), Rule::GainsIds),
        Request::Capabilities { any: false } => note(Target::Call("capset"), Rule::ChangesNothing),
        Request::Namespace { call } => stop(Target::CallWithNamespace(call), Rule::NewNamespace),
        Request::TerminalControl { request } => stop(Target::Ioctl(request), Rule::TerminalTakeover),
        Request::Undumpable => note(Target::SetUndumpable, Rule::StaysDumpable),
        Request::SeccompListener => note(Target::SeccompListener, Rule::OneListener),
        Request::CompatCall(number) => stop(Target::CompatCall(number), Rule::NativeCallsOnly),
        Request::Forbidden { call, why } => stop(Target::Call(call), Rule::ForbiddenCall(why)),
        Request::Unavailable { call, why } => note(Target::Call(call), Rule::UnavailableCall(why)),
        Request::Command(name) => stop(Target::Command(name), Rule::PersonOnly),
    }
}
