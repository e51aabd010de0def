//! All that the witness's lock guards: the brokers, and what they keep between calls.

use crate::call::{Attribute, Call, FileCall, IpcCall, SocketCall, Syscall, decode};
use crate::enforcer::Enforcer;
use crate::files::{self, Files, Starts};
use crate::process::{self, Tree};
use crate::processes::{IpcBroker, ProcessBroker, privileges};
use crate::reply::{CallResult, Reply};
use crate::sockets::SocketBroker;
use crate::spec::Spec;
use crate::sys::Notification;
use crate::wall::Coverage;
use egress::Egress;
use nix::errno::Errno;
use std::collections::HashMap;
use std::sync::Arc;
use tracing::{Span, field};

pub struct Brokers {
    pub files: Files,
    pub sockets: SocketBroker,
    enforcer: Arc<Enforcer>,
    processes: ProcessBroker,
    ipc: IpcBroker,
    /// Brokered results whose callers were interrupted and will ask again. Kernels before 5.19 allow that, for want
    /// of `SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV`.
    undelivered: HashMap<i32, (Notification, Reply)>,
}

impl Brokers {
    pub fn new(spec: &Spec<'_>, (enforcer, egress): (&Arc<Enforcer>, &Egress), tree: Tree, coverage: Coverage) -> Self {
        Self {
            processes: ProcessBroker::new(enforcer.clone(), tree, coverage.abi),
            files: Files::new(spec, enforcer.clone(), tree, coverage),
            sockets: SocketBroker::new(enforcer.clone(), egress.clone(), tree),
            ipc: IpcBroker::new(enforcer.clone()),
            enforcer: enforcer.clone(),
            undelivered: HashMap::new(),
        }
    }

    pub fn serve(&mut self, call: &Call, starts: &mut Starts) -> CallResult {
        if self.enforcer.is_new_run() {
            self.files.begin_run();
        }
        files::settle(&mut self.files, false);
        if self.enforcer.is_over() {
            return Ok(Reply::Later);
        }
        self.undelivered_reply(call.notification).map_or_else(|| self.broker(call, decode(call)?, starts), Ok)
    }

    pub fn keep_undelivered(&mut self, notification: Notification, reply: Reply) {
        // Killed callers never come back.
        self.undelivered.retain(|thread, _| process::status(*thread).is_ok());
        self.undelivered.insert(notification.thread, (notification, reply));
    }

    fn broker(&mut self, call: &Call, syscall: Syscall, starts: &mut Starts) -> CallResult {
        let allocates = allocates_for_step(&syscall);
        let outcome = match syscall {
            Syscall::File(request) => {
                request.path().inspect(|at| _ = Span::current().record("path", field::display(at.path.display())));
                files::serve(&mut self.files, call, request, starts)
            }
            Syscall::Socket(request) => self.sockets.serve(&mut self.files, call, request),
            Syscall::Process(request) => self.processes.serve(call, request),
            Syscall::Privilege(request) => privileges::serve(&self.enforcer, call, request),
            Syscall::Ipc(request) => self.ipc.serve(call, request),
        };
        self.files.permits.end_call(outcome.is_ok(), matches!(outcome, Ok(Reply::Descriptor { .. })));
        if allocates && matches!(outcome, Err(Errno::ENOMEM)) { Ok(Reply::Error(Errno::ENOMEM)) } else { outcome }
    }

    fn undelivered_reply(&mut self, now: Notification) -> Option<Reply> {
        let (before, _) = self.undelivered.get(&now.thread)?;
        let is_repeated = Notification { id: now.id, ..*before } == now;
        is_repeated.then(|| self.undelivered.remove(&now.thread))?.map(|(_, reply)| reply)
    }
}

/// These ask for the kernel's memory once they are judged, so their `ENOMEM` is the step's and not the witness's.
fn allocates_for_step(syscall: &Syscall) -> bool {
    matches!(
        syscall,
        Syscall::Ipc(IpcCall::Get { .. })
            | Syscall::Socket(SocketCall::SetOption { .. })
            | Syscall::File(FileCall::SetAttribute { attribute: Attribute::Extended { .. }, .. })
    )
}
