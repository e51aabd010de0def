//! Ids, capabilities, and calls that would blind the witness.

use crate::call::{Call, PrivilegeCall};
use crate::enforcer::Enforcer;
use crate::reply::{CallResult, Reply, SUCCESS, Safe};
use nix::unistd::{getgid, getgroups, getuid};
use policy::privilege::{Request, judge};

pub fn serve(enforcer: &Enforcer, call: &Call, request: PrivilegeCall) -> CallResult {
    let request = match request {
        PrivilegeCall::SetUser { call, wanted } => Request::Ids { call, wanted, own: getuid().as_raw() },
        PrivilegeCall::SetGroup { call, wanted } => Request::Ids { call, wanted, own: getgid().as_raw() },
        PrivilegeCall::SetGroups(wanted) => {
            let own = getgroups()?.into_iter().chain([getgid()]).map(|group| group.as_raw()).collect();
            Request::Groups { wanted, own }
        }
        PrivilegeCall::StayDumpable => return Ok(Reply::Continue(Safe::OwnStateOnly)),
        PrivilegeCall::Other(request) => request,
    };
    match request {
        Request::Ids { .. } | Request::Capabilities { .. } => {
            enforcer.enforce_quietly(call, judge(request))?;
            Ok(Reply::Continue(Safe::NoCapabilities))
        }
        // ssh-agent and gpg insist on success.
        Request::Undumpable => enforcer.enforce_quietly(call, judge(request)).and(SUCCESS),
        _ => enforcer.refuse(call, judge(request)),
    }
}
